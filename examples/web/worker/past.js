// What edits and errors have left behind in a game. A past is never changed, so that each snapshot can keep its own.
//
//   source   the text that the game runs
//   edited   whether that has been reloaded
//   unmet    edits that only a new run would show: { line, reason, since }, where `since` is the text before them
//   old      calls and functions that go on in old code: { line, reason, note, since }
//   passed   { line, task } if the last edit lies behind a waiting task, and so shows only when that line runs again
//   error    the first error of the latest text that had one: { text, line, source }
import { compare, functionsOf, linesIn } from "./lines.js";

// A reload gives these their new values at once, wherever their task is.
const CONSTANT = /^\s*local\s+(function\b|[\w\s,]+=(\s*(-?[\d.]+|"[^"]*"|'[^']*'|true|false)\s*,?)+(--.*)?$)/;

export const newPast = (source) => ({ source, edited: false, unmet: [], old: [], passed: null, error: null });

export function afterError(past, text, report) {
  if (past.error?.source === past.source) return past;
  const [line] = linesIn(`${text}\n${report}`), lineOf = (source) => source.split("\n")[line - 1];
  // Old code has its own numbers, and a report does not say which version it means.
  const isSure = past.old.every(({ since }) => lineOf(since) === lineOf(past.source));
  return { ...past, error: { text, line: isSure ? line : undefined, source: past.source } };
}

function findPassed(source, changed, rows) {
  const owners = functionsOf(source), lines = source.split("\n");
  for (const line of changed) {
    const isPast = (wait) => wait >= line && owners[wait] === owners[line];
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
  const passed = findPassed(source, changed, rows);
  return { ...past, source, edited: true, unmet: unmet.filter((edit) => !isUndone(edit)), old, passed };
}
