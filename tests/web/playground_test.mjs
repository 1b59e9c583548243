import assert from "node:assert/strict";
import { describe } from "node:test";
import { visit } from "./browser.mjs";

const HEAD = 'local rt, input, canvas = require "corort", require "corort.input", require "canvas"\n';
const RED = [255, 0, 0, 255], BLUE = [0, 0, 255, 255], EMPTY = [0, 0, 0, 0];

// Two at a time, since much of a visit is spent waiting.
describe("the playground", { concurrency: 2 }, () => {
  visit("the first sample runs, and the slider rewinds it", async (user) => {
    const { page } = user;
    await user.open();
    await user.sees("#tree li", /pattern.*line \d+/);
    await user.waits(4);
    await user.screenshot("desktop");

    async function rewind(seconds) {
      const before = await user.text("#clock");
      await page.getByRole("slider").fill(`${seconds}`);
      await user.sees("#pause", "Resume");
      await user.seesNo("#clock", before);
      return user.picture();
    }
    await user.press("Pause");
    const now = await user.clock();
    await rewind(-2);
    await user.seesClockUnder(now - 1);
    const first = await user.picture();
    assert.notEqual(await rewind(-1), first);
    assert.equal(await rewind(-2), first);
    await user.screenshot("rewound");
    await user.press("Resume");
    await user.waits(0.2);
    assert.equal(await user.text("#output"), "");
  });

  visit("the tree pauses, slows, skips and kills a scope", async (user) => {
    await user.runs(`${HEAD}local oven = rt.scope { name = "oven" }
      oven:spawn({ name = "bake" }, function()
        local pie = canvas.rect { w = 99, h = 99, color = "red" }
        rt.wait(40)
        pie.color = "blue"
        rt.wait(1000)
      end)`);
    await user.sees("#tree li", /bake.*3\d\.\d sline 5/);
    assert.match(await user.page.locator("#tree li", { hasText: "bake" }).getAttribute("style"), /--depth: 2/);
    await user.press("line 5");
    await user.sees(".cm-activeLine", "rt.wait(40)");

    await user.press("pause oven");
    await user.sees("#tree li.paused", "bake");
    const left = await user.text("#tree li.paused .left");
    await user.waits(0.4);
    assert.equal(await user.text("#tree li.paused .left"), left);
    await user.press("pause oven");
    await user.seesNo("#tree li.paused");

    await user.press("slow oven");
    await user.sees("#tree li", /oven.*×0.25/);
    await user.seesColor(50, 50, RED);
    await user.press("skip oven");
    await user.seesColor(50, 50, BLUE);
    await user.sees("#output", "did not get to the end");
    await user.press("kill oven");
    await user.seesColor(50, 50, EMPTY);
    await user.seesNo("#tree li", "bake");
  });

  visit("an edit reloads, and a bad one shows at its line while the old code runs on", async (user) => {
    const script = (color, last = "") => `${HEAD}local kept = require("corort.hot").keep("kept", { loads = 0 })
      kept.loads = kept.loads + 1
      canvas.rect { x = kept.loads * 100, w = 99, h = 99, color = "${color}" }
      ${last}`;
    await user.runs(script("red"));
    await user.seesColor(150, 50, RED);
    await user.types(script("blue"));
    await user.seesColor(250, 50, BLUE);
    await user.seesColor(150, 50, EMPTY);

    for (const [line, message] of [["local = 1", "expected"], ["assert(false, 'burnt')", "burnt"]]) {
      await user.types(script("red", line));
      await user.sees(".error-message", message);
      await user.sees(".error-line", line);
      await user.sees("#status", "the old code runs on");
      await user.seesColor(250, 50, BLUE);
    }
    await user.screenshot("error");

    await user.types(script("red", "rt.wait(0.1) kept.missing.field = 1"));
    await user.sees(".error-message", "attempt to index");
    await user.sees(".error-line", "kept.missing");
    await user.types(script("red"));
    await user.seesNo(".error-message");
  });

  visit("an endless loop is stopped, and the game goes on", async (user) => {
    await user.runs(`${HEAD}rt.root:after(0.2, print, "still alive")
      rt.wait()
      while true do end`);
    await user.sees(".error-line", "while true do end");
    await user.sees("#output", "still alive");

    await user.types(`${HEAD}while true do end`);
    await user.sees("#status", "the old code runs on");
    await user.sees(".error-line", "while true do end");
  });

  visit("a script that exits, fills memory or cannot be stopped leaves the page working", async (user) => {
    await user.runs("os.exit(3)");
    await user.sees("#notice", "status 3");
    await user.types("local t = {} for i = 1, math.huge do t[i] = ('x'):rep(1e6) .. i end");
    await user.press("Run");
    await user.sees("#output .error", "memory");
    await user.types("setmetatable({}, { __gc = function() while true do end end }) collectgarbage()");
    await user.press("Run");
    await user.sees("#notice", "did not answer");
    await user.types("for i = 1, 1000 do print(i) end");
    await user.press("Run");
    await user.sees("#output", "900 more lines");
  });

  visit("keys and the mouse reach the script, and Tab gets round the page", async (user) => {
    const { page } = user;
    await user.runs(`${HEAD}input.event():connect(function(e)
      if e.type ~= "move" then print(e.type, e.key or e.text or e.x // 20 | 0) end
    end)`);
    await user.sees("#status", "Running");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    await page.keyboard.press("ArrowLeft");
    await user.sees("#output", /key_down\sleftkey_up\sleft/);
    await page.keyboard.down("a");
    await page.keyboard.press("Tab");
    await user.sees("#output", /key_down\satext\sakey_up\sa/);
    await page.keyboard.press("Enter");
    await user.sees("#pause", "Resume");
    await page.keyboard.press("Enter");

    const stops = [];
    for (let i = 0; i < 5; i++) {
      await page.keyboard.press("Tab");
      stops.push(await page.evaluate(() => document.activeElement.ariaLabel));
    }
    assert.deepEqual(stops.filter((name) => /Rewind|Script/.test(name)), ["Rewind", "Script"]);

    const { width } = await page.locator("#canvas").boundingBox();
    await page.locator("#canvas").click({ position: { x: (width * 110) / 640, y: 20 } });
    await user.sees("#output", /button_down\s5button_up\s5/);
  });

  visit("a link waits for Run, and its text is never markup", async (user) => {
    const { page } = user, markup = "<img src=x onerror=alert(1)>é";
    await user.runs(`${HEAD}print "${markup}"
      rt.scope { name = "${markup}" }:spawn({ name = "${markup}" }, rt.wait, 99)
      rt.after(0, function() error "${markup}" end)`);
    await user.press("Share");
    await user.sees("#status", /link/i);
    await page.reload();
    await user.sees("#notice", "came from a link");
    await page.getByRole("textbox").press("Enter");
    await page.waitForTimeout(600); // an edit would have been applied by now
    assert.deepEqual([page.workers().length, await user.text("#output")], [0, ""]);

    await page.keyboard.press("ControlOrMeta+Enter");
    for (const place of ["#output .print", "#output .error", "#tree .scope", "#tree .work", ".error-message"]) {
      await user.sees(place, markup);
    }
    assert.equal(await page.locator("img[src=x]").count(), 0);

    await user.open("#code=%%%");
    await user.sees("#output", "damaged");
  });

  visit("the cutscene skips, the menu pauses and the job ends", async (user) => {
    const { page } = user, canvas = page.locator("#canvas");
    await user.open("#sample=cutscene");
    await user.sees("#tree li", "story");
    await canvas.press("Space");
    await user.sees("#output", "delivered");
    assert.ok((await user.clock()) < 11.5, "it was played to its end, and not skipped");
    await user.seesColor(525, 246, [0x5e, 0xea, 0xd4, 255]);
    await user.screenshot("cutscene");

    await page.getByRole("combobox").selectOption("menu");
    await user.sees("#tree li", "ball 1");
    await canvas.press("Escape");
    await user.sees("#tree li.paused", "world");
    await user.waits(0.6);
    await user.screenshot("menu");
    await canvas.press("Escape");
    await user.seesNo("#tree li.paused");

    await page.getByRole("combobox").selectOption("job");
    await user.sees("#tree li", "primes");
    await user.screenshot("job");
    await user.sees("#output", "13848 primes");
    await user.waits(1);
    await canvas.click();
    await user.sees("#tree li", "primes");
    const now = await user.clock();
    await page.getByRole("slider").fill("-10");
    await user.seesClockUnder(now - 1);
    assert.equal(await user.text("#refusal"), "");
  });

  visit("the quest goes on after the page is reloaded", async (user) => {
    const { page } = user;
    await user.open("#sample=quest");
    await user.sees("#tree li", "quest");
    await page.locator("#canvas").click();
    await user.seesColor(460, 210, [0xf9, 0xa8, 0xd4, 255]);
    await page.locator("#canvas").click();
    await user.waits(1);
    await user.screenshot("quest");
    await page.reload();
    await user.sees("#output", "Loaded with 0 gold and 4 rats");
    for (let i = 0; i < 4; i++) {
      await page.locator("#canvas").click();
      await user.waits(0.2);
    }
    await user.sees("#output", "Gold: 10");
  });

  visit("2,000 tasks move, and can be rewound", async (user, t) => {
    await user.open("#sample=swarm");
    await user.sees("#load", "2,000 tasks");
    await user.sees("#tree li", "and 498 more");
    const first = await user.picture();
    await user.waits(3);
    assert.notEqual(await user.picture(), first);
    t.diagnostic(await user.text("#load"));
    await user.screenshot("swarm");
    await user.press("Pause");
    const last = await user.clock();
    await user.page.getByRole("slider").fill("-2");
    await user.seesClockUnder(last - 1);
  });

  visit("it fits a phone, and takes taps", async (user) => {
    const { page } = user;
    await user.open("#sample=menu");
    await user.sees("#tree li", "ball 1");
    await page.locator("#canvas").tap();
    await user.sees("#tree li.paused", "world");
    await user.waits(0.6);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await user.screenshot("phone");
    await user.types(`${HEAD}print("tapped", rt.wait(input.tap()) // 100 | 0)`);
    await user.sees("#status", "Reloaded");
    await page.locator("#canvas").tap();
    await user.sees("#output", /tapped\s3/);
  }, { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });
});
