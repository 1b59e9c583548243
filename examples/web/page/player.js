// Plays one game at a time: its frames, its input, and the controls of its time.
import { byId, counted, setText } from "./elements.js";
import { Game } from "./game.js";
import { listenForInput, paint } from "./stage.js";
import { Timeline } from "./timeline.js";

const LONGEST_FRAME = 0.1, SUMMARY_EVERY_MS = 45;
const NOTHING = { picture: { numbers: [], strings: [] }, time: 0, moments: [], tasks: 0, rewound: false };

const canvas = byId("canvas"), slider = byId("rewind"), pause = byId("pause");

export class Player {
  // `life` is as verdict.js has it.
  state = { life: "waiting", paused: false, rewound: false, time: 0 };
  #game = null;
  #timeline = new Timeline(byId("timeline"));
  #latest = NOTHING;
  #events = [];
  #isStale = true;
  #lastStep = null;
  #lastSummary = 0;
  #onReply;
  #onChange;

  // `onChange` is called when the state may have changed for another reason than a reply.
  constructor(onReply, onChange) {
    this.#onReply = onReply;
    this.#onChange = onChange;
    pause.onclick = () => {
      this.#setPaused(!this.state.paused);
      if (this.state.paused) this.ask({ kind: "look" });
    };
    slider.oninput = () => {
      this.#setPaused(true);
      canvas.ariaBusy = true;
      this.ask({ kind: "rewind", to: this.#timeline.end + slider.valueAsNumber });
    };
    listenForInput(canvas, (event) => this.#feed(event));
    new ResizeObserver(() => ([this.#isStale, this.#lastSummary] = [true, 0])).observe(canvas);
    requestAnimationFrame((now) => this.#onFrame(now));
  }

  ask(request) {
    this.#game?.ask(request);
  }

  start(saved) {
    this.clear("starting", "");
    this.#game = new Game((reply, request) => this.#hear(reply, request),
      (reason) => this.stop("stopped", `${reason} Press Run to start again.`));
    this.ask({ kind: "start", ...saved });
  }

  stop(life, notice) {
    this.#game?.stop();
    this.#game = null;
    this.#latest = { ...this.#latest, tasks: 0, moments: [] };
    this.#isStale = true;
    this.state.life = life;
    setText(byId("notice"), notice);
    this.#setPaused(false);
  }

  clear(life, notice) {
    this.#timeline.frames = [];
    this.#latest = NOTHING;
    setText(byId("refusal"), "");
    this.stop(life, notice);
  }

  get #isPlaying() {
    return this.state.life === "running" && !this.state.paused;
  }

  #setPaused(paused) {
    this.state.paused = paused;
    this.#lastStep = null;
    this.#events = paused ? [] : [{ type: "blur" }];
    setText(pause, paused ? "Resume" : "Pause");
    if (!paused) slider.value = 0;
    this.#showControls();
    this.#onChange();
  }

  #showControls() {
    const noPause = this.state.life !== "running" && !this.state.paused, noPast = !this.#latest.moments.length;
    if (pause.disabled !== noPause) pause.disabled = noPause;
    if (slider.disabled !== noPast) slider.disabled = noPast;
  }

  #feed(event) {
    if (!this.#isPlaying) return;
    if (event.type === "move" && this.#events.at(-1)?.type === "move") this.#events.pop();
    this.#events.push(event);
  }

  #hear(reply, request) {
    if (!reply.ended && request.kind !== "start") {
      const { life, rewound, time, ms, ran, refused } = reply;
      Object.assign(this.state, { life, rewound, time });
      if (request.kind === "step") this.#timeline.add({ time, dt: request.dt, ms, ran });
      if (refused !== undefined) setText(byId("refusal"), (byId("refusal").title = refused));
      [this.#latest, this.#isStale] = [reply, true];
      this.#showControls();
    }
    this.#onReply(reply, request);
  }

  #showSummary() {
    const { time, tasks, moments } = this.#latest;
    setText(byId("clock"), `${time.toFixed(1)} s`);
    slider.ariaValueText = `at ${time.toFixed(1)} seconds`;
    setText(byId("load"), `${counted(tasks, "task")} · ${this.#timeline.meanMs().toFixed(1)} ms a frame`);
    this.#timeline.paint(time, moments);
  }

  // Time stands still once a game has ended, so that its last seconds stay within the slider's reach.
  #onFrame(now) {
    requestAnimationFrame((next) => this.#onFrame(next));
    if (this.#isPlaying && this.#game.idle && now > this.#lastStep) {
      const dt = this.#lastStep === null ? 1 / 60 : Math.min((now - this.#lastStep) / 1000, LONGEST_FRAME);
      this.ask({ kind: "step", dt, events: this.#events.splice(0) });
      this.#lastStep = now;
    }
    if (!this.#isStale) return;
    this.#isStale = false;
    paint(canvas, this.#latest.picture);
    if (canvas.ariaBusy && (this.#isPlaying || !this.#game || this.#game.idle)) canvas.ariaBusy = null;
    if (!this.#isPlaying || now - this.#lastSummary > SUMMARY_EVERY_MS) {
      this.#lastSummary = now;
      this.#showSummary();
    }
  }
}
