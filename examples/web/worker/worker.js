// Runs one game, off the page's thread. Each request gets one reply, which holds all that has happened since the last.
import { History } from "./history.js";
import { compare, linesIn } from "./lines.js";
import { afterError, afterListing, afterReload, newPast, textsOf } from "./past.js";
import { startRuntime } from "./runtime.js";

const MOST_NOTES = 100, LONGEST_NOTE = 4000;
const LIST_EVERY_MS = 125, LIST_AT_LEAST_EVERY_MS = 1000;

let host, call, paint, history;
let time = 0, rewound = false, nextListing = 0, reply = emptyReply();
// The game's past is null until a script has compiled. Its life is "unborn", "running", "ended" or "quit".
let past = null, life = "unborn", counts;
// The last text that compiled, which a rewound game is brought up to; and why the editor's is not running, if it is not.
let wanted, syntaxError = null, reloadError = null;
let outcome, savedTexts;

function emptyReply() {
  return { notes: [], dropped: 0, stored: new Map() };
}

function note(kind, text, detail = "") {
  if (reply.notes.length >= MOST_NOTES * (kind === "error" ? 2 : 1)) reply.dropped++;
  else reply.notes.push({ kind, text: `${text}`.slice(0, LONGEST_NOTE), detail: `${detail}`.slice(0, LONGEST_NOTE) });
}

const messages = {
  print: (line) => note("print", line),
  note: (text) => note("note", text),
  error(message, report = "", name = "") {
    note("error", message, report);
    past &&= afterError(past, `${message}`.slice(0, LONGEST_NOTE), report, name);
  },
  reloaded: (text) => (outcome = { text }),
  rejected: (problem) => (outcome = { problem: `${problem}`.slice(0, LONGEST_NOTE) }),
  refused: (reason) => (reply.refused = reason),
  ran: (...names) => (reply.ran = names),
  counts: (tasks, others, hasQuit) => (counts = { tasks, others, hasQuit }),
  store: (key, text) => reply.stored.set(key, text),
  row: (id, depth, kind, name, pausedBy, waitingFor, at, amount, scale) =>
    reply.rows?.push({ id, depth, kind, name, pausedBy, waitingFor, lines: linesIn(at), amount, scale }),
  more: (depth, more) => reply.rows?.push({ id: `more ${reply.rows.length}`, depth, more }),
};

function attempt(...nameAndArguments) {
  outcome = {};
  call(...nameAndArguments);
  return outcome;
}

// A large tree is listed less often, so that looking takes a small share of the time.
function list() {
  const began = performance.now();
  reply.rows = [];
  call("list");
  past &&= afterListing(past, reply.rows);
  nextListing = began + Math.min(Math.max(LIST_EVERY_MS, 50 * (performance.now() - began)), LIST_AT_LEAST_EVERY_MS);
}

// A game with no work may still have a connection, which input can call.
function look(mustList) {
  host._host_count();
  const hasWork = counts.tasks + counts.others > 0;
  if (mustList || !hasWork) list();
  if (counts.hasQuit) life = "quit";
  else if (past) life = hasWork || reply.rows.some(({ kind }) => kind === "connection") ? "running" : "ended";
}

function bringUpToDate() {
  reloadError = null;
  if (wanted === past.source || life === "quit" || (life === "ended" && past.error)) return;
  const { follow } = compare(past.source, wanted), newLines = past.source.split("\n").map((_, i) => follow(i + 1));
  const { text, problem } = attempt("reload", wanted, newLines.some((line, i) => line !== i + 1) ? newLines.join() : "");
  if (text === undefined) return void (reloadError = problem ?? "not enough memory");
  list();
  past = afterReload(past, wanted, text, reply.rows);
  // What the edit starts may fail at once, and only a frame reports that. The page asks for none once a game has ended.
  if (life === "ended") host._host_step(0);
}

const requests = {
  async start({ stored, texts }) {
    ({ host, call, paint } = await startRuntime(messages));
    history = new History(host);
    for (const [key, value] of stored) call("store", key, value);
    for (const text of (savedTexts = texts)) call("old_code", text);
  },

  edit({ text }) {
    syntaxError = attempt("check", text).problem ?? null;
    if (syntaxError) return;
    wanted = text;
    if (past) return bringUpToDate();
    past = newPast(text, savedTexts);
    call("run", text);
    host._host_step(0);
  },

  step({ dt, events }) {
    if (rewound) {
      rewound = false;
      history.forgetAfter(time);
      call("release_input");
    }
    for (const event of events) {
      if (event.type === "blur") call("release_input");
      else call("feed", ...Object.entries(event).flat());
    }
    host._host_step(dt);
    time += dt;
  },

  rewind({ to }) {
    if (!rewound) history.take(time, past);
    const moment = history.nearest(to);
    if (!moment || !host._host_restore(moment.snapshot)) return;
    ({ time, past } = moment);
    reply.refused = "";
    rewound = true;
    look(false);
    bringUpToDate();
  },

  // The tree is not listed in every frame, so a pause asks for it as it now is.
  look() {},

  act({ action, id }) {
    call("act", action, id);
  },
};

onmessage = async ({ data: request }) => {
  const began = performance.now();
  const isStep = request.kind === "step", before = past;
  try {
    await requests[request.kind](request);
    look(!isStep || began >= nextListing);
    Object.assign(reply, { picture: paint(), time, life, rewound, tasks: counts.tasks, moments: history.times() });
    if (reply.stored.size) reply.texts = textsOf(past);
    if (!isStep || past !== before) reply.code = { past, problem: syntaxError ?? reloadError };
  } catch (error) {
    const hasExited = error.name === "ExitStatus";
    reply.ended = hasExited ? `The script exited with status ${error.status}.` : `The runtime failed: ${error.message}.`;
  }
  const { ended, picture } = reply;
  postMessage({ ...reply, ms: performance.now() - began }, picture ? [picture.numbers.buffer] : []);
  reply = emptyReply();
  // After the reply, so that a large snapshot takes the time in which the page paints.
  if (isStep && !ended && history.record(time, past)) reply.refused = "";
};
