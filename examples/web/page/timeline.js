// The last seconds: a lane for each name that ran, and one for the time that frames took.
import { SECONDS_KEPT } from "../worker/history.js";
import { inPlainWords } from "./elements.js";
import { fit } from "./stage.js";

const LANES = 4, LANE_HEIGHT = 14, FRAME_MS = 1000 / 60;
const LANE_COLORS = ["#5eead4", "#a5b4fc", "#f9a8d4", "#fcd34d"];

export class Timeline {
  frames = [];

  constructor(canvas) {
    this.canvas = canvas;
  }

  get end() {
    return this.frames.at(-1)?.time ?? 0;
  }

  // After a rewind, a new frame takes the place of the old future.
  add(frame) {
    const { frames } = this;
    while (frames.length && frames.at(-1).time > frame.time - frame.dt / 2) frames.pop();
    while (frames.length && frames[0].time < frame.time - SECONDS_KEPT) frames.shift();
    frames.push(frame);
  }

  meanMs() {
    const recent = this.frames.slice(-60);
    return recent.reduce((sum, frame) => sum + frame.ms, 0) / (recent.length || 1);
  }

  #laneNames() {
    const names = new Set();
    for (let i = this.frames.length - 1; i >= 0 && names.size < LANES; i--) {
      for (const name of this.frames[i].ran) names.add(name);
    }
    return [...names].slice(0, LANES).sort();
  }

  paint(now, moments) {
    const context = fit(this.canvas);
    const [width, height] = [this.canvas.width, this.canvas.height].map((pixels) => pixels / devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    const left = parseFloat(getComputedStyle(this.canvas).getPropertyValue("--labels"));
    const perSecond = (width - left - 8) / SECONDS_KEPT, end = this.end;
    const xOf = (time) => left + (time - end + SECONDS_KEPT) * perSecond;
    const names = this.#laneNames(), floor = height - 6, tallest = floor - LANES * LANE_HEIGHT - 2;

    context.fillStyle = "#ffffff10";
    for (let second = 0; second <= SECONDS_KEPT; second++) context.fillRect(left + second * perSecond, 0, 1, floor);

    names.forEach((name, lane) => {
      context.fillStyle = LANE_COLORS[lane];
      let from = null;
      this.frames.forEach((frame, i) => {
        if (!frame.ran.includes(name)) return;
        from ??= Math.max(left, xOf(frame.time - frame.dt));
        if (this.frames[i + 1]?.ran.includes(name)) return;
        context.fillRect(from, lane * LANE_HEIGHT + 4, Math.max(2, xOf(frame.time) - from), 6);
        from = null;
      });
    });

    context.fillStyle = "#64748b";
    context.beginPath();
    context.moveTo(xOf(this.frames[0]?.time ?? end), floor);
    for (const { time, ms } of this.frames) context.lineTo(xOf(time), floor - 1 - Math.min(ms / FRAME_MS, 1) * tallest);
    context.lineTo(xOf(end), floor);
    context.fill();
    for (const time of moments) if (xOf(time) >= left) context.fillRect(xOf(time) - 1, floor + 3, 2, 2);

    Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle", fillStyle: "#9aa7bd" });
    const label = (name) => inPlainWords(name).replace(/ \(.*/, "").slice(0, 14);
    names.forEach((name, lane) => context.fillText(label(name), 0, lane * LANE_HEIGHT + 7, left - 8));
    context.fillText("frame time", 0, floor - 6);

    context.fillStyle = "#111722c0";
    context.fillRect(xOf(now), 0, width, height);
    context.fillStyle = "#e6ebf5";
    context.fillRect(xOf(now) - 1, 0, 2, height);
  }
}
