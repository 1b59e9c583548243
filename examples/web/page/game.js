// The page's end of a worker. One request is out at a time, so a slow game drops frames and builds no backlog.

// The runtime's watchdog cannot stop a finalizer or a long call into C. Ending the worker can.
const PATIENCE_MS = 10000;
const NO_RUNTIME = "The runtime could not be downloaded or started. Check your connection.";

export class Game {
  #worker = new Worker("worker.js", { type: "module" });
  #waiting = [];
  #out = null;
  #hasStarted = false;
  #timer;
  #onEnd;

  constructor(onReply, onEnd) {
    this.#onEnd = onEnd;
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.#end(this.#hasStarted ? `The runtime failed: ${event.message}.` : NO_RUNTIME);
    };
    this.#worker.onmessage = ({ data: reply }) => {
      const request = this.#out;
      clearTimeout(this.#timer);
      this.#out = null;
      if (request.kind === "start" && reply.ended) return this.#end(NO_RUNTIME);
      this.#hasStarted = true;
      onReply(reply, request);
      if (reply.ended) this.#end(reply.ended);
      else this.#sendNext();
    };
  }

  get idle() {
    return !this.#out;
  }

  // Of several edits or rewinds in a row, only the last matters.
  ask(request) {
    if (request.kind !== "act" && this.#waiting.at(-1)?.kind === request.kind) this.#waiting.pop();
    this.#waiting.push(request);
    this.#sendNext();
  }

  stop() {
    clearTimeout(this.#timer);
    this.#waiting = [];
    this.#worker.onmessage = this.#worker.onerror = null;
    this.#worker.terminate();
  }

  #sendNext() {
    if (this.#out || !this.#waiting.length) return;
    this.#out = this.#waiting.shift();
    this.#worker.postMessage(this.#out);
    const reason = "The script did not answer for ten seconds, and was stopped.";
    // A download takes as long as it takes, and runs no script.
    if (this.#out.kind !== "start") this.#timer = setTimeout(() => this.#end(reason), PATIENCE_MS);
  }

  #end(reason) {
    this.stop();
    this.#onEnd(reason);
  }
}
