// The live tree. A row keeps its element for as long as it lives, so that focus and clicks survive an update.
// Rows come and go faster than Tab could pass them, so the tree is one stop, and the arrows move among its buttons.
import { counted, element, inPlainWords, setText } from "./elements.js";

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { tabIndex: -1, onclick });
}

function makeRow({ id, kind, more }, act, showLine) {
  if (more) return { item: element("li", "more") };
  const parts = {
    name: element("span", "name"),
    wait: element("span", "wait"),
    left: element("span", "left"),
    line: button("line", "", () => showLine(parts.lineNumber)),
    buttons: {},
  };
  for (const action of kind === "scope" ? ["pause", "slow", "skip", "kill"] : []) {
    parts.buttons[action] = button("", action, () => act(action === "pause" && parts.isPaused ? "resume" : action, id));
  }
  const rest = kind === "scope" ? [element("span", "actions", ...Object.values(parts.buttons))] : [parts.left, parts.line];
  parts.item = element("li", kind === "scope" ? "scope" : "work", parts.name, parts.wait, ...rest);
  return parts;
}

// The time that is left has a column of its own, and so has the line of what a task waits for, in that thing's row.
function waitOf({ kind, waitingFor }) {
  if (waitingFor === "ever" && kind !== "task") return "never ends";
  if (/^\S+ more seconds$/.test(waitingFor)) return kind === "task" ? "waits" : "";
  return waitingFor && `waits for ${inPlainWords(waitingFor.replace(/ from game\.lua:\d+/g, ""))}`;
}

// A row's causes of pause begin with its own, and end with its owner's.
function updateScope(parts, row, owner) {
  const name = parts.name.textContent, causes = row.pausedBy === (owner?.pausedBy ?? "") ? "" : row.pausedBy;
  const holder = causes.replace(/^pause\(\) on .*?( and |$)/, "").match(/^(.*?), which holds/)?.[1];
  parts.isPaused = causes.startsWith("pause() on ");
  const words = [holder && `held by ${inPlainWords(holder)}`, counted(row.amount, "item")];
  setText(parts.wait, words.filter(Boolean).join(", ") + (row.scale === 1 ? "" : ` at ×${row.scale}`));
  for (const [action, each] of Object.entries(parts.buttons)) each.ariaLabel = `${action} ${name}`;
  parts.buttons.pause.ariaPressed = parts.isPaused;
  parts.buttons.slow.ariaPressed = row.scale < 1;
}

function updateRow(parts, row, owner) {
  parts.item.style.setProperty("--depth", Math.min(row.depth, 8));
  if (row.more) return setText(parts.item, `and ${row.more.toLocaleString("en")} more`);

  parts.item.classList.toggle("paused", row.pausedBy !== "");
  setText(parts.name, row.name || row.kind);
  if (row.kind === "scope") return updateScope(parts, row, owner);
  parts.lineNumber = row.lines[0];
  setText(parts.wait, (parts.wait.title = waitOf(row)));
  setText(parts.left, Number.isFinite(row.amount) ? `${row.amount.toFixed(1)} s` : "");
  setText(parts.line, `line ${parts.lineNumber}`);
  parts.line.hidden = !parts.lineNumber;
}

function moveFocus(list, event) {
  const buttonsOf = (item) => [...item.querySelectorAll("button:not([hidden])")];
  const grid = [...list.children].map(buttonsOf).filter((buttons) => buttons.length);
  const row = grid.findIndex((buttons) => buttons.includes(event.target)), column = grid[row]?.indexOf(event.target);
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move || event.altKey) return;
  event.preventDefault();
  const buttons = grid[row < 0 ? 0 : row + move[0]];
  buttons?.[row < 0 ? 0 : Math.min(column + move[1], buttons.length - 1)]?.focus();
}

// Returns the function that shows a listing.
export function treeView(list, act, showLine) {
  let shown = new Map();
  list.onkeydown = (event) => moveFocus(list, event);
  return (rows) => {
    const next = new Map(rows.map((row) => [row.id, shown.get(row.id) ?? makeRow(row, act, showLine)])), owners = [];
    for (const [id, { item }] of shown) {
      if (next.has(id)) continue;
      if (item.contains(document.activeElement)) list.focus({ preventScroll: true });
      item.remove();
    }
    rows.forEach((row, i) => {
      const parts = next.get(row.id);
      owners[row.depth] = row;
      updateRow(parts, row, owners[row.depth - 1]);
      if (list.children[i] !== parts.item) list.insertBefore(parts.item, list.children[i] ?? null);
    });
    shown = next;
  };
}
