// Runs one game, off the page's thread. Each request gets one reply, which holds all that has happened since the last.
import createHost from "host";
import { History } from "./history.js";

const MOST_NOTES = 100, LONGEST_NOTE = 4000;
const LIST_EVERY_MS = 125, LIST_AT_LEAST_EVERY_MS = 1000;

let host, history;
let source, time = 0, rewound = false, nextListing = 0;
let values = [], reply = emptyReply();
const colorAt = new Map();

function emptyReply() {
  return { numbers: [], strings: [], notes: [], dropped: 0, stored: new Map() };
}

function note(kind, text, detail = "") {
  if (reply.notes.length >= MOST_NOTES * (kind === "error" ? 2 : 1)) reply.dropped++;
  else reply.notes.push({ kind, text: `${text}`.slice(0, LONGEST_NOTE), detail: `${detail}`.slice(0, LONGEST_NOTE) });
}

const messages = {
  error: (message, report) => note("error", message, report),
  note: (text) => note("note", text),
  loaded: () => (reply.loaded = true),
  refused: (reason) => (reply.refused = reason),
  ran: (...names) => (reply.ran = names),
  store: (key, text) => reply.stored.set(key, text),
  row: (id, depth, kind, name, status, waitingFor, at, amount, scale) =>
    reply.rows?.push({ id, depth, kind, name, status, waitingFor, at, amount, scale }),
  more: (depth, more) => reply.rows?.push({ id: `more ${reply.rows.length}`, depth, more }),
};

const page = {
  value: (value) => void values.push(value),
  send() {
    const [kind, ...rest] = values;
    values = [];
    if (Object.hasOwn(messages, kind)) messages[kind](...rest);
  },
  shape(kind, heap, at, color, text, decode) {
    const { numbers, strings } = reply;
    let index = colorAt.get(color);
    if (index === undefined) colorAt.set(color, (index = strings.push(decode(color)) - 1));
    const words = text ? strings.push(decode(text, LONGEST_NOTE)) - 1 : 0;
    numbers.push(kind, heap[at], heap[at + 1], heap[at + 2], heap[at + 3], heap[at + 4], index, words);
  },
};

function call(...nameAndArguments) {
  for (const value of nameAndArguments) {
    if (typeof value === "number") {
      host._host_push_number(value);
    } else {
      const bytes = host.stringToNewUTF8(value);
      host._host_push_string(bytes, host.lengthBytesUTF8(value));
      host._free(bytes);
    }
  }
  host._host_call();
}

// A large tree is listed less often, so that looking takes a small share of the time.
function list() {
  const began = performance.now();
  reply.rows = [];
  call("list");
  nextListing = began + Math.min(Math.max(LIST_EVERY_MS, 50 * (performance.now() - began)), LIST_AT_LEAST_EVERY_MS);
}

const requests = {
  async start({ stored }) {
    const print = (line) => note("print", line);
    host = await createHost({ page, print, printErr: print, stdin: () => null });
    if (!host._host_start()) throw new Error(reply.notes[0]?.text);
    history = new History(host);
    for (const [key, value] of stored) call("store", key, value);
  },

  load({ text }) {
    call("load", (source = text));
  },

  step({ dt, events }) {
    if (rewound) {
      rewound = false;
      history.forgetAfter(time);
      call("release_input");
      call("load", source);
    }
    for (const event of events) {
      if (event.type === "blur") call("release_input");
      else call("feed", ...Object.entries(event).flat());
    }
    reply.tasks = host._host_step(dt);
    time += dt;
  },

  rewind({ to }) {
    if (!rewound) history.take(time);
    const moment = history.nearest(to);
    if (!moment) return;
    if (!host._host_restore(moment.snapshot)) return;
    reply.refused = undefined;
    time = moment.time;
    rewound = true;
  },

  act({ action, id }) {
    call("act", action, id);
  },
};

onmessage = async ({ data: request }) => {
  const began = performance.now();
  const isStep = request.kind === "step";
  try {
    await requests[request.kind](request);
    if (!isStep || began >= nextListing) list();
    colorAt.clear();
    call("paint");
  } catch (error) {
    reply.ended = error.name === "ExitStatus" ? `The script exited with status ${error.status}.` : `${error}`;
  }
  const numbers = new Float32Array(reply.numbers);
  postMessage({ ...reply, numbers, time, moments: history?.times() ?? [], ms: performance.now() - began },
    [numbers.buffer]);
  const hasEnded = reply.ended;
  reply = emptyReply();
  // After the reply, so that a large snapshot takes the time in which the page paints.
  if (isStep && !hasEnded && history.record(time)) reply.refused = "";
};
