// CodeMirror, with marks on lines. Messages are shown elsewhere, so that the editor holds nothing but the script, and
// nothing moves under the caret. Tab is left to move the focus.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, indentOnInput, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { EditorState, RangeSet, StateEffect, StateField } from "@codemirror/state";
import {
  Decoration, EditorView, gutterLineClass, GutterMarker, highlightActiveLine, keymap, lineNumbers,
} from "@codemirror/view";
import { tags } from "@lezer/highlight";

function markField(provide) {
  const set = StateEffect.define();
  const update = (old, { effects, changes }) => effects.find((effect) => effect.is(set))?.value ?? old.map(changes);
  return { set, field: StateField.define({ create: () => RangeSet.empty, update, provide }) };
}

const tints = markField((field) => EditorView.decorations.from(field));
const arrows = markField((field) => gutterLineClass.from(field));
const ARROW = new (class extends GutterMarker {
  elementClass = "waiting";
})();

const colors = HighlightStyle.define([
  { tag: tags.keyword, color: "#a5b4fc" },
  { tag: tags.string, color: "#5eead4" },
  { tag: tags.number, color: "#fcd34d" },
  { tag: tags.comment, color: "#8794ab", fontStyle: "italic" },
  { tag: tags.standard(tags.variableName), color: "#f9a8d4" },
]);

export class Editor {
  text = "";
  #view;
  #extensions;
  #shown = new Map();

  constructor(parent, onEdit) {
    this.#view = new EditorView({ parent });
    this.#extensions = [
      lineNumbers(), history(), highlightActiveLine(), bracketMatching(), indentOnInput(), tints.field, arrows.field,
      StreamLanguage.define(lua), syntaxHighlighting(colors), EditorView.theme({}, { dark: true }),
      EditorView.lineWrapping,
      keymap.of([...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"), ...historyKeymap]),
      EditorView.contentAttributes.of({ "aria-label": "Script" }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (!docChanged) return;
        this.#shown.clear();
        onEdit((this.text = state.doc.toString()));
      }),
    ];
    // A phone's keyboard, or a long message, takes room from the editor.
    new ResizeObserver(() => this.#view.hasFocus && this.#view.dispatch({ scrollIntoView: true })).observe(parent);
  }

  open(text) {
    this.#shown.clear();
    this.#view.setState(EditorState.create({ doc: text, extensions: this.#extensions }));
    this.#view.scrollDOM.scrollTop = 0;
    this.text = this.#view.state.doc.toString();
  }

  showLine(number) {
    this.#view.dispatch({ selection: { anchor: this.#startOf(number) }, scrollIntoView: true });
    this.#view.focus();
  }

  // Each is a line's number and a class.
  tint(lines) {
    this.#mark(tints, lines, ([number, name]) => Decoration.line({ class: name }).range(this.#startOf(number)));
  }

  pointAt(numbers) {
    this.#mark(arrows, numbers, (number) => ARROW.range(this.#startOf(number)));
  }

  #startOf(number) {
    const { doc } = this.#view.state;
    return doc.line(Math.min(Math.max(number, 1), doc.lines)).from;
  }

  #mark(marks, list, toRange) {
    if (this.#shown.get(marks) === `${list}`) return;
    this.#shown.set(marks, `${list}`);
    this.#view.dispatch({ effects: marks.set.of(RangeSet.of(list.map(toRange), true)) });
  }
}
