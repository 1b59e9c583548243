// The samples, the tree, the slider and input, on a desktop and on a phone.
import assert from "node:assert/strict";
import { BLUE, EMPTY, HEAD, RED } from "./user.mjs";

const PHONE = { width: 360, height: 740, hasTouch: true }, WITH_KEYBOARD = { ...PHONE, height: 400 };

async function assertInView(user, ...selectors) {
  for (const selector of selectors) {
    const look = () => user.page.evaluate((selector) => {
      const target = document.querySelector(selector), { left, top, right, bottom } = target.getBoundingClientRect();
      const isOnTop = (y) => target.contains(document.elementFromPoint((left + right) / 2, y));
      return left >= 0 && right <= innerWidth && bottom - top > 10 && isOnTop(top + 2) && isOnTop(bottom - 2);
    }, selector);
    await user.until(look, Boolean, `all of ${selector} to be in view`);
  }
}

// The mean x of all that is drawn, from 0 to 1.
function middleOfPicture() {
  const canvas = document.getElementById("canvas"), { width, height } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  let sum = 0, weight = 0;
  for (let i = 0; i < width * height; i++) [sum, weight] = [sum + (i % width) * data[4 * i + 3], weight + data[4 * i + 3]];
  return sum / weight / width;
}

export default function (visit) {
  visit("the slider shows each moment as it was, with its count of tasks", async (user) => {
    await user.runs(`${HEAD}local label = canvas.text { x = 320, y = 180 }
for n = 1, math.huge do
  label.text = n + 1 .. " tasks"
  rt.spawn(rt.wait, 500)
  rt.wait(0.2)
end`);
    await user.letsPlay(2.5);
    await user.clicks("Pause");
    const seen = [];
    for (const seconds of [2, 1, 2]) {
      await user.dragsBack(seconds);
      const [label] = await user.reads("tasks");
      assert.equal((await user.text("#load")).split(" · ")[0], label);
      seen.push(await user.picture());
    }
    assert.ok(seen[0] === seen[2] && seen[0] !== seen[1]);
  });

  visit("the tree pauses, slows, skips and kills a scope, in plain words", async (user) => {
    await user.runs(`${HEAD}local oven = rt.scope { name = "oven" }
oven:spawn({ name = "bake" }, function()
  local pie = canvas.rect { w = 99, h = 99, color = "red" }
  rt.tween(pie, 1, { y = 9 }, { loops = math.huge })
  rt.wait(50)
  pie.color = "blue"
  rt.wait(1000)
end)`);
    await user.sees("#tree li", /bake.*\d\d\.\d sline 6/);
    await user.sees("#tree li", /tween.*never ends/);
    await user.clicks("line 6");
    await user.sees(".cm-activeLine", "rt.wait(50)");

    await user.clicks("pause oven");
    await user.sees("#tree li.paused", "bake");
    const left = await user.text("#tree li.paused .left");
    await user.letsPlay(0.4);
    assert.equal(await user.text("#tree li.paused .left"), left);
    await user.clicks("pause oven");
    await user.seesNo("#tree li.paused");

    await user.clicks("slow oven");
    await user.sees("#tree li", /oven.*×0.25/);
    await user.replaces("rt.wait(", "1000", "900");
    await user.sees("#verdict", "Edit applied");
    await user.sees("#tree li", /oven.*×0.25/);

    await user.seesColor(50, 50, RED);
    await user.clicks("skip oven");
    await user.seesColor(50, 50, BLUE);
    await user.sees("#output", /^Skipped \d+ s, and there is more: task "bake" at line 8 waits for [\d.]+ s$/);
    await user.screenshot("tree");
    await user.clicks("kill oven");
    await user.seesColor(50, 50, EMPTY);
    await user.seesNo("#tree li", "bake");
  });

  visit("a scope that a menu holds says so, and can be paused as well", async (user) => {
    await user.opens("#sample=menu");
    await user.sees("#tree li", "ball 1");
    await user.clicksCanvas();
    await user.sees("#tree li.paused", /world.*held by.*menu/);
    await user.clicks("pause world");
    await user.sees('#tree [aria-pressed="true"]', "pause");
    await user.screenshot("menu");
    await user.clicksCanvas();
    await user.seesNo("#tree li", "held by");
    await user.sees("#tree li.paused", "world");
    await user.clicks("pause world");
    await user.seesNo("#tree li.paused");
  });

  visit("Tab gets round the page while tasks come and go", async (user) => {
    for (const [sample, task] of [["bullets", "bullet"], ["swarm", "firefly"]]) {
      await user.opens(`#sample=${sample}`);
      await user.sees("#tree li", task);
      await user.letsPlay(0.5);
      await user.clicksCanvas();
      const stops = [];
      while (stops.length < 10 && stops.at(-1) !== "tree") {
        await user.presses("Tab");
        stops.push(await user.focus());
      }
      assert.deepEqual(stops.filter((stop) => ["rewind", "Script", "tree"].includes(stop)), ["rewind", "Script", "tree"]);
      await user.presses("ArrowDown", "ArrowRight", "Enter");
      await user.sees("#tree li", /game.*×0.25/);
      await user.screenshot(sample);
      for (let i = 0; i < 5 && (await user.focus()) !== "Script"; i++) await user.presses("Shift+Tab");
      assert.equal(await user.focus(), "Script");
    }
  });

  visit("keys and clicks reach the script, but not the keys that leave the canvas", async (user) => {
    await user.runs(`${HEAD}input.event():connect(function(e)
  if e.type ~= "move" then print(e.type .. " " .. (e.key or e.text or e.x // 20 | 0)) end
end)`);
    await user.clicksCanvas(110, 20);
    await user.presses("Shift+Tab", "Tab", "ArrowLeft", "Tab", "Shift+Tab");
    await user.page.keyboard.down("a");
    await user.sees("#output", "text a");
    await user.presses("Tab");
    await user.page.keyboard.up("a");
    await user.sees("#output", "key_up a");
    assert.deepEqual(await user.texts("#output div"),
      ["button_down 5", "button_up 5", "key_down left", "key_up left", "key_down a", "text a", "key_up a"]);
  });

  visit("the cutscene can be skipped, and the job ends", async (user) => {
    await user.opens();
    await user.sees("#tree li", "story");
    await user.clicksCanvas();
    await user.sees("#output", "delivered");
    assert.ok(!(await user.wordsSoFar()).includes("Pies! Open the gate!"), "it was played to its end, and not skipped");

    await user.chooses("A job with a progress bar");
    await user.sees("#output", "13848 primes");
    await user.screenshot("job");
    await user.dragsBack(0.5);
    assert.equal(await user.text("#refusal"), "");
  });

  visit("a script that loops, exits, fills memory or floods the output leaves the page working", async (user) => {
    await user.runs(`${HEAD}rt.root:after(0.2, print, "still alive")\nrt.wait()\nwhile true do end`);
    await user.sees(".error-line", "while true do end");
    await user.sees("#output", "still alive");
    await user.runs("os.exit(3)");
    await user.sees("#notice", "status 3");
    await user.runs("local t = {} for i = 1, math.huge do t[i] = ('x'):rep(1e6) .. i end");
    await user.sees("#output .error", "memory");
    await user.runs(`${HEAD}rt.wait()\nsetmetatable({}, { __gc = function() while true do end end })\ncollectgarbage()`);
    await user.sees("#notice", "did not answer");
    await user.runs("for i = 1, 1000 do print(i) end");
    await user.sees("#output", "900 more lines");
  });

  visit("on a phone the game, the status and the error stay in view, and lines wrap", async (user) => {
    const { page } = user;
    await page.setViewport(PHONE);
    await user.opens();
    await user.reads("Who goes there?");
    await user.screenshot("phone");
    const overflow = () => [document.documentElement, document.querySelector(".cm-scroller")]
      .map((each) => each.scrollWidth - each.clientWidth);
    assert.deepEqual(await page.evaluate(overflow), [0, 0]);

    await user.clicksAfter('"The pies are delivered."');
    await page.setViewport(WITH_KEYBOARD);
    await user.types(" @");
    await user.sees("#verdict.bad", "'@'");
    await assertInView(user, "#canvas", "#status", "#verdict", ".error-line");
    await user.screenshot("phone with keyboard");
    await page.setViewport({ ...PHONE, width: PHONE.height, height: PHONE.width });
    await assertInView(user, "#canvas", "#status", "#verdict", ".error-line");
    await user.screenshot("phone on its side");
  });

  visit("on a phone a tap leads the swarm, and the tree is a tap away", async (user) => {
    await user.page.setViewport(PHONE);
    await user.opens("#sample=swarm");
    await user.sees("#status", "Running");
    await user.tapsCanvas(60, 180);
    await user.until(() => user.page.evaluate(middleOfPicture), (x) => x < 0.35);
    await user.taps("Tasks");
    await user.sees("#load", "2,000 tasks");
    await user.sees("#tree li", "and 498 more");
    await user.screenshot("phone tasks");
  });
}
