// Joins the parts of the page.
import { compare } from "../worker/lines.js";
import { Editor } from "./editor.js";
import { byId, setText, warn } from "./elements.js";
import { Library } from "./library.js";
import { clearOutput, fadeErrors, write } from "./output.js";
import { Player } from "./player.js";
import { Saves } from "./saves.js";
import { fitScreen, showPanel } from "./screen.js";
import { treeView } from "./tree.js";
import { statusOf, verdictOf } from "./verdict.js";

const RELOAD_AFTER_MS = 400;

// `code` is the worker's account of the script, and `typed` the last text that it has answered for.
let code = {}, typed, rows = [], saves, hasSaves = false, reloadTimer;

const editor = new Editor(byId("editor"), onEdit);
const library = new Library(onOpen);
const player = new Player(onReply, show);
const showTree = treeView(byId("tree"), (action, id) => player.ask({ kind: "act", action, id }), showLine);

function showLine(line) {
  showPanel("code");
  editor.showLine(line);
}

function showWords(target, { text, tone }) {
  setText(target, text);
  if (target.className !== tone) target.className = tone;
}

// The game's lines are those of the text that it runs, which the editor may be ahead of.
function showMarks(verdict, past) {
  const follow = past && past.source !== editor.text ? compare(past.source, editor.text).follow : (line) => line;
  const tints = past ? [...past.unmet, ...past.old].map(({ line }) => [follow(line), "unmet-line"]) : [];
  if (verdict.tone === "bad" && verdict.line && typed === editor.text) tints.push([verdict.line, "error-line"]);
  editor.tint(tints);
  editor.pointAt([...new Set(rows.flatMap(({ kind, lines }) => (kind === "task" ? lines.map(follow) : [])))]);
}

function show() {
  if (["waiting", "starting", "stopped"].includes(player.state.life)) [code, rows] = [{}, []];
  const state = { ...player.state, ...code, typed, hasSaves, isHeld: Boolean(rows[0]?.pausedBy) }, verdict = verdictOf(state);
  showWords(byId("status"), statusOf(state));
  showWords(byId("verdict"), verdict);
  byId("go-to-line").hidden = !verdict.line;
  byId("go-to-line").onclick = () => showLine(verdict.line);
  byId("start-over").hidden = !hasSaves;
  showTree(state.life === "running" ? rows : []);
  showMarks(verdict, code.past);
}

function store({ stored, texts }) {
  if (saves.areTaken) {
    return player.stop("stopped", "This game has gone on in another tab. Press Run to take it up here, from its latest save.");
  }
  const isKept = saves.write(stored, texts);
  warn("saves", !isKept && "This browser is not keeping what the game saves, since its storage is full or forbidden.");
  hasSaves = !saves.areEmpty;
}

function onReply(reply, request) {
  if (request.kind === "rewind" || (request.kind === "edit" && request.text !== typed)) fadeErrors();
  if (request.kind === "edit") typed = request.text;
  write(reply.notes, reply.dropped);
  code = reply.code ?? code;
  rows = reply.rows ?? rows;
  if (reply.stored.size) store(reply);
  if (reply.code || reply.rows || reply.stored.size) show();
}

function sendText() {
  clearTimeout(reloadTimer);
  player.ask({ kind: "edit", text: editor.text });
}

function onEdit(text) {
  library.change({ text });
  clearTimeout(reloadTimer);
  reloadTimer = setTimeout(sendText, RELOAD_AFTER_MS);
}

function run() {
  library.markRead();
  clearOutput();
  hasSaves = !saves.areEmpty;
  player.start(saves.take());
  sendText();
}

function onOpen(script) {
  editor.open(script.text);
  saves = new Saves(script.origin);
  hasSaves = false;
  warn("saves");
  if (!script.unread) return run();
  clearOutput();
  player.clear("waiting", "This script came from a link. Read it, then press Run.");
}

byId("run").onclick = run;
byId("start-over").onclick = () => {
  if (!confirm("Forget the saved game, and start from the beginning?")) return;
  saves.clear();
  run();
};
addEventListener("keydown", ({ key, ctrlKey, metaKey }) => key === "Enter" && (ctrlKey || metaKey) && run());
fitScreen();
library.openAddress();
