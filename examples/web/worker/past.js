// What edits and errors have left behind in a game. A past is never changed, so that each snapshot can keep its own.
//
//   source   the text that the game runs
//   edited   whether that has been reloaded
//   unmet    edits that only a new run would show: { line, reason, since }, where `since` is the text before them
//   old      calls and functions that go on in old code: { line, reason, note, since }
//   earlier  the texts that such old code may be from, which a save needs beside it
//   passed   { line, task } if the last edit lies behind a waiting task, and no loop will bring that back to it
//   isInside whether the last edit was to a function, which shows nothing until it runs
//   error    the first error of the latest text that had one: { text, line, source, name }, with its task's name
import { compare, linesIn, placesOf } from "./lines.js";

// A reload gives these their new values at once, wherever their task is.
const CONSTANT = /^\s*local\s+(function\b|[\w\s,]+=(\s*(-?[\d.]+|"[^"]*"|'[^']*'|true|false)\s*,?)+(--.*)?$)/;

// The first are kept, since a call that is stuck in old code has been so from the first edit that it could not follow.
const MOST_EARLIER = 20;

export function newPast(source, earlier) {
  return { source, edited: false, unmet: [], old: [], earlier, passed: null, isInside: false, error: null };
}

// The texts that a save of the game may have calls from.
export const textsOf = ({ earlier, source }) => [...new Set([...earlier.slice(0, MOST_EARLIER), source])];

export function afterError(past, text, report, name) {
  if (past.error?.source === past.source) return past;
  const [line] = linesIn(`${text}\n${report}`), lineOf = (source) => source.split("\n")[line - 1];
  // Old code has its own numbers, and a report does not say which version it means.
  const isSure = past.old.every(({ since }) => lineOf(since) === lineOf(past.source));
  return { ...past, error: { text, line: isSure ? line : undefined, source: past.source, name } };
}

// An error is over once the text has been edited, and the game has started the task that it ended again.
export function afterListing(past, rows) {
  const { error, source } = past;
  return error?.name && error.source !== source && rows.some(({ name }) => name === error.name) ? { ...past, error: null } : past;
}

function findPassed(source, places, changed, rows) {
  const lines = source.split("\n");
  for (const line of changed) {
    const { fn, loop } = places[line];
    const isPast = (wait) => wait >= line && places[wait]?.fn === fn && !(loop && places[wait].loop === loop);
    const row = !CONSTANT.test(lines[line - 1]) && rows.find(({ kind, lines }) => kind === "task" && lines.some(isPast));
    if (row) return { line, task: row.name };
  }
  return null;
}

// `text` is what hot.reload returned, and `rows` is the tree after it.
export function afterReload(past, source, text, rows) {
  const { follow, changed } = compare(past.source, source);
  const unmet = past.unmet.map((edit) => ({ ...edit, line: follow(edit.line) })), old = [];
  for (const note of text.split("\n").filter((note) => note && !note.endsWith("added only now"))) {
    const [number] = linesIn(note), reason = note.replace(/^\S+:\d+: /, "");
    if (reason.includes("in the old code")) {
      const since = past.old.find((known) => known.note === note)?.since ?? past.source;
      old.push({ line: compare(since, source).follow(number), reason, note, since });
    } else {
      // A line that was removed is named by its old number.
      const line = !changed.has(number) && changed.has(follow(number)) ? follow(number) : number;
      const isIndirect = !changed.has(line);
      if (!unmet.some((edit) => edit.line === line)) unmet.push({ line, reason, since: past.source, isIndirect });
    }
  }
  const isUndone = ({ line, since, isIndirect }) => {
    const left = compare(since, source).changed;
    return isIndirect ? left.size === 0 : !left.has(line);
  };
  const places = placesOf(source), next = { ...past, source, edited: true, unmet: unmet.filter((edit) => !isUndone(edit)) };
  // A reload of the same code does not say again what an earlier one could not move.
  if (!changed.size && !old.length) {
    const moved = (each) => ({ ...each, line: follow(each.line) });
    return { ...next, old: past.old.map(moved), passed: past.passed && moved(past.passed) };
  }
  return {
    ...next, old, earlier: old.length ? textsOf(past) : [],
    passed: findPassed(source, places, changed, rows), isInside: [...changed].some((line) => places[line].fn),
  };
}
