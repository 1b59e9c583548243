// What the script has printed, and the reports of its errors.
import { byId, counted, element, inPlainWords } from "./elements.js";

const MOST_LINES = 200;
const output = byId("output");

export function write(notes, dropped) {
  if (dropped) notes = [...notes, { kind: "note", text: `and ${counted(dropped, "more line")}` }];
  if (!notes.length) return;
  output.append(...notes.map(({ kind, text, detail }) =>
    (detail ? element("details", kind, element("summary", "", text), detail)
      : element("div", kind, kind === "note" ? inPlainWords(text) : text))));
  while (output.children.length > MOST_LINES) output.firstChild.remove();
  output.scrollTop = output.scrollHeight;
}

// For errors of a text that has since been edited, or of a future that was rewound.
export function fadeErrors() {
  for (const error of output.querySelectorAll(".error")) error.className = "faded";
}

export const clearOutput = () => output.replaceChildren();
