// The playground's frame rate with 2,000 moving tasks. `scripts/bench.sh web` runs it; it asserts no time.
import { setTimeout as delay } from "node:timers/promises";
import { inBrowsers } from "./browser.mjs";

const WARM_UP_MS = 3000, MEASURED_MS = 10000;

const WAKING = `local rt, canvas = require "corort", require "canvas"
for i = 1, 2000 do
  rt.spawn(function()
    local dot <close> = canvas.rect { w = 2, h = 2 }
    local angle = i
    while true do
      angle = angle + rt.wait()
      dot.x, dot.y = 320 + math.cos(angle) * i / 7, 180 + math.sin(angle) * i / 12
    end
  end)
end`;

// In the page: notes how long the worker took over each frame that it played.
function watchWorkers() {
  const Original = Worker;
  window.played = [];
  window.Worker = class extends Original {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", ({ data }) => data.ran && window.played.push(data.ms));
    }
  };
}

function measure(visit, title, start) {
  visit(title, async (user, { t }) => {
    await user.page.evaluateOnNewDocument(watchWorkers);
    await start(user);
    await user.sees("#load", "2,000 tasks");
    await delay(WARM_UP_MS);
    const times = await user.page.evaluate(async (ms) => {
      window.played = [];
      await new Promise((resolve) => setTimeout(resolve, ms));
      return window.played.sort((a, b) => a - b);
    }, MEASURED_MS);
    const at = (share) => times[Math.ceil(times.length * share) - 1].toFixed(1);
    const rate = (times.length * 1000) / MEASURED_MS;
    t.diagnostic(`${rate.toFixed(1)} frames a second; in the worker, median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms`);
  });
}

inBrowsers("the frame rate", (visit) => {
  measure(visit, "2,000 tasks wait for tweens", (user) => user.opens("#sample=swarm"));
  measure(visit, "2,000 tasks wake in every frame", (user) => user.runs(WAKING));
}, ["chromium"]);
