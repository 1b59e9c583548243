// The strings that a script stores. A sample and its copies share theirs, so that a save meets the edited code.
// The texts of the script that wrote them are kept too, for a save whose calls cannot follow an edit.
// Only the game that was started last may write them: an older one, in another tab, would undo its progress.
import { get, keysUnder, put } from "./shelf.js";

// No script has one, since the editor turns it into a line break.
const BETWEEN_TEXTS = "\r";

export class Saves {
  #keys;
  #texts;
  #writer;
  #id = Math.random().toFixed(15);

  constructor(origin) {
    this.#keys = `stored:${origin}:`;
    this.#texts = `texts:${origin}`;
    this.#writer = `writer:${origin}`;
  }

  get areEmpty() {
    return keysUnder(this.#keys).length === 0;
  }

  get areTaken() {
    return (get(this.#writer) ?? this.#id) !== this.#id;
  }

  // Takes them from any other tab, and returns them.
  take() {
    if (this.areTaken) put(this.#writer, this.#id);
    const stored = keysUnder(this.#keys).map((key) => [key, get(this.#keys + key) ?? ""]);
    return { stored, texts: get(this.#texts)?.split(BETWEEN_TEXTS) ?? [] };
  }

  // Returns whether the browser kept them all.
  write(changes, texts) {
    put(this.#writer, this.#id);
    if (!put(this.#texts, texts.join(BETWEEN_TEXTS))) return false;
    return [...changes].map(([key, text]) => put(this.#keys + key, text)).every(Boolean);
  }

  clear() {
    for (const key of keysUnder(this.#keys)) put(this.#keys + key);
    put(this.#texts);
  }
}
