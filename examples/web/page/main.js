// Joins the parts of the page to one game at a time.
import { Editor } from "./editor.js";
import { byId, counted, element, lineIn, setText } from "./elements.js";
import { Game } from "./game.js";
import { decodeScript, encodeScript, readStored, store } from "./keeping.js";
import { samples } from "./samples.js";
import { listenForInput, paint } from "./stage.js";
import { Timeline } from "./timeline.js";
import { treeView } from "./tree.js";

const RELOAD_AFTER_MS = 400, LONGEST_FRAME = 0.1, MOST_OUTPUT = 200;
const NOTHING = { numbers: [], strings: [], time: 0, moments: [] };

const canvas = byId("canvas"), output = byId("output"), slider = byId("rewind"), picker = byId("samples");
const editor = new Editor(byId("editor"), onEdit);
const timeline = new Timeline(byId("timeline"));
const act = (action, id) => game?.ask({ kind: "act", action, id });
const showTree = treeView(byId("tree"), act, (line) => editor.showLine(line));

let game = null, script, paused = false, hasLoaded = false, reloadTimer;
let events = [], latest = NOTHING, tasks = 0, refusal = "", stale = true, lastStep = null, lastSummary = 0;

function say(text, tone = "") {
  setText(byId("status"), text);
  byId("status").className = tone;
}

function write({ kind, text, detail }) {
  const line = kind === "error" && (lineIn(text) ?? lineIn(detail));
  if (line) editor.addError(line, text.split("\n")[0].replace(/^.*?game\.lua:\d+: /, ""));
  const last = output.lastChild; // a failed load's message comes again, with its traceback
  if (detail && last?.matches("div.error") && last.textContent === text) last.remove();
  output.append(detail
    ? element("details", kind, element("summary", "", text), detail)
    : element("div", kind, text));
  while (output.children.length > MOST_OUTPUT) output.firstChild.remove();
}

function setPaused(value) {
  paused = value;
  lastStep = null;
  events = value ? [] : [{ type: "blur" }];
  setText(byId("pause"), paused ? "Resume" : "Pause");
  if (!paused) slider.value = 0;
}

function stop(notice) {
  game?.stop();
  game = null;
  clearTimeout(reloadTimer);
  setPaused(false);
  showTree([]);
  setText(byId("notice"), notice);
  byId("pause").disabled = slider.disabled = true;
}

function clear(notice) {
  stop(notice);
  editor.clearErrors();
  output.replaceChildren();
  timeline.frames = [];
  [latest, tasks, refusal, hasLoaded, stale] = [NOTHING, 0, "", false, true];
}

function run() {
  clear("");
  say("Starting");
  game = new Game(onReply, (reason) => {
    stop(`${reason} Press Run to start again.`);
    say("Stopped", "bad");
  });
  game.ask({ kind: "start", stored: readStored() });
  game.ask({ kind: "load", text: editor.text });
  byId("pause").disabled = slider.disabled = false;
}

// With no game, as for a script from a link, an edit starts nothing.
function onEdit() {
  script.text = editor.text;
  clearTimeout(reloadTimer);
  reloadTimer = setTimeout(() => game?.ask({ kind: "load", text: editor.text }), RELOAD_AFTER_MS);
}

function onReply(reply, request) {
  if (request.kind === "load") {
    editor.clearErrors();
    if (reply.loaded) say(hasLoaded ? "Reloaded" : "Running", "good");
    else say(hasLoaded ? "Not reloaded: the old code runs on" : "The script has an error", "bad");
    hasLoaded ||= reply.loaded;
  } else if (reply.notes.some(({ kind }) => kind === "error") && byId("status").className !== "bad") {
    say("There was an error", "bad");
  }

  for (const [key, text] of reply.stored) {
    try {
      store(key, text);
    } catch (error) {
      reply.notes.push({ kind: "error", text: `The browser did not store "${key}": ${error.message}` });
    }
  }
  if (reply.dropped) reply.notes.push({ kind: "note", text: `and ${counted(reply.dropped, "more line")}` });
  reply.notes.forEach(write);
  if (reply.notes.length) output.scrollTop = output.scrollHeight;

  if (reply.ended) return;
  if (reply.rows) showTree(reply.rows);
  if (reply.ran) timeline.add({ time: reply.time, dt: request.dt, ms: reply.ms, ran: reply.ran });
  if (request.kind === "rewind") refusal = "";
  refusal = reply.refused ?? refusal;
  tasks = reply.tasks ?? tasks;
  [latest, stale] = [reply, true];
}

function showSummary() {
  setText(byId("clock"), `${latest.time.toFixed(1)} s`);
  slider.ariaValueText = `at ${latest.time.toFixed(1)} seconds`;
  setText(byId("load"), `${counted(tasks, "task")} · ${timeline.meanMs().toFixed(1)} ms a frame`);
  setText(byId("refusal"), refusal);
  timeline.paint(latest.time, latest.moments);
}

function onFrame(now) {
  requestAnimationFrame(onFrame);
  if (game?.idle && !paused && now > lastStep) {
    const dt = lastStep === null ? 1 / 60 : Math.min((now - lastStep) / 1000, LONGEST_FRAME);
    game.ask({ kind: "step", dt, events: events.splice(0) });
    lastStep = now;
  }
  if (!stale) return;
  stale = false;
  paint(canvas, latest);
  if (paused || !game || now - lastSummary > 45) {
    lastSummary = now;
    showSummary();
  }
}

function open(name) {
  script = samples.get(name);
  picker.replaceChildren(...[...samples].map(([value, { title }]) => new Option(title, value)));
  picker.value = name;
  editor.open(script.text);
  if (!script.unread) return run();
  clear("This script came from a link. Read it, then press Run.");
  say("Waiting for Run");
}

function openAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const text = fields.has("code") ? decodeScript(fields.get("code")) : undefined;
  if (typeof text === "string") {
    samples.set("link", { title: "From a link", text, unread: true });
    return open("link");
  }
  open(samples.has(fields.get("sample")) ? fields.get("sample") : "bullets");
  if (text === null) write({ kind: "error", text: "The link is damaged, so here is a sample." });
}

function onRun() {
  script.unread = false;
  run();
}

byId("run").onclick = onRun;
addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && onRun());
byId("pause").onclick = () => setPaused(!paused);

slider.oninput = () => {
  if (!paused) setPaused(true);
  game?.ask({ kind: "rewind", to: timeline.end + slider.valueAsNumber });
};

picker.onchange = () => {
  const hash = picker.value === "link" ? `code=${encodeScript(samples.get("link").text)}` : `sample=${picker.value}`;
  history.replaceState(null, "", `#${hash}`);
  open(picker.value);
};

byId("share").onclick = async () => {
  history.replaceState(null, "", `#code=${encodeScript(editor.text)}`);
  try {
    await navigator.clipboard.writeText(location.href);
    say("Link copied", "good");
  } catch {
    say("The link is in the address bar", "good");
  }
};

listenForInput(canvas, (event) => {
  if (!game || paused) return;
  if (event.type === "move" && events.at(-1)?.type === "move") events.pop();
  events.push(event);
});
new ResizeObserver(() => ([stale, lastSummary] = [true, 0])).observe(canvas);
addEventListener("hashchange", openAddress);
openAddress();
requestAnimationFrame(onFrame);
