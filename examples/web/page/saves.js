// The strings that a script stores. A sample and its copies share theirs, so that a save meets the edited code.
// Only the game that was started last may write them: an older one, in another tab, would undo its progress.
import { get, keysUnder, put } from "./shelf.js";

export class Saves {
  #keys;
  #writer;
  #id = Math.random().toFixed(15);

  constructor(origin) {
    this.#keys = `stored:${origin}:`;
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
    return keysUnder(this.#keys).map((key) => [key, get(this.#keys + key) ?? ""]);
  }

  // Returns whether the browser kept them all.
  write(changes) {
    put(this.#writer, this.#id);
    return [...changes].map(([key, text]) => put(this.#keys + key, text)).every(Boolean);
  }

  clear() {
    for (const key of keysUnder(this.#keys)) put(this.#keys + key);
  }
}
