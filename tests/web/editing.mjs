// Editing a game as it plays, and what the page says of each edit.
import assert from "node:assert/strict";
import { BLUE, EMPTY, HEAD, RED } from "./user.mjs";

const speeches = async (user) => (await user.wordsSoFar()).filter((words) => words !== "Click to skip");

export default function (visit) {
  visit("a cutscene that is edited as it plays goes on in the new words", async (user) => {
    await user.opens();
    await user.reads("Who goes there?");
    // Slowed, so that even on a busy machine the typing is done before the scene gets there.
    await user.clicks("slow cutscene");
    await user.replaces("I bring the ", "pies", "tax");
    await user.presses("End", "Enter");
    await user.types('say(guard, "Oh no.")');
    await user.sees("#verdict", "Edit applied");
    await user.sees("#status", "Running");
    await user.sees("#tree li", /cutscene.*×0.25/);
    await user.sees("#tree li", /^moonrise.*line 48$/);
    await user.screenshot("headline");
    await user.clicks("slow cutscene");
    await user.hasRead("Oh no.");
    assert.deepEqual((await speeches(user)).slice(0, 5),
      ["Who goes there?", "A baker, from the valley.", "And what do you want?", "I bring the tax.", "Oh no."]);
    assert.equal(await user.text("#output .error"), "");
  });

  visit("after dragging back and editing, Resume goes on from that moment", async (user) => {
    await user.opens();
    await user.reads("A baker");
    await user.clicks("Pause");
    await user.sees("#status", "Paused");
    await user.replaces("A ", "baker", "spy");
    await user.sees("#verdict", /"story" has already run line 13.*drag back/);

    await user.dragsBack((await user.clock()) - 3.6);
    await user.reads("Who goes there?");
    await user.replaces("And what ", "do you want", "now");
    await user.sees("#verdict", "Resume, and it shows");
    await user.screenshot("rewound");
    const heard = (await speeches(user)).length, then = await user.clock();
    await user.clicks("Resume");
    await user.hasRead("And what now?");
    assert.deepEqual((await speeches(user)).slice(heard, heard + 2), ["A spy, from the valley.", "And what now?"]);
    assert.ok((await user.clock()) > then);
  });

  visit("the set follows an edit, and the page says when one needs Run", async (user) => {
    await user.runs(`${HEAD}local box = canvas.rect { w = 99, h = 99, color = "red" }
rt.spawn({ name = "clock" }, rt.wait, 500)
rt.tween(box, 500, { x = 9 })`);
    await user.seesColor(50, 50, RED);
    await user.replaces('color = "', "red", "blue");
    await user.seesColor(50, 50, BLUE);
    await user.sees("#verdict", "Edit applied");
    await user.replaces("rt.wait, ", "500", "900");
    await user.sees("#verdict", "This edit needs Run: line 3");
    await user.sees(".unmet-line", "900");
    await user.presses("Control+Enter");
    await user.sees("#tree li", /clock.*8\d\d\.\d s/);
    await user.seesNo("#verdict", "needs Run");

    await user.runs(`${HEAD}canvas.rect { w = 99, h = 99, color = "red" }
rt.wait(500)`);
    await user.replaces("w = ", "99", "9");
    await user.sees("#verdict", "This edit needs Run: line 2 has already run");
    await user.screenshot("needs run");
    await user.types("9");
    await user.seesNo("#verdict", "needs Run");
    await user.presses("Backspace");
    await user.clicks("Run");
    await user.seesColor(5, 50, RED);
    await user.seesColor(50, 50, EMPTY);
  });

  visit("the page tells an edit that a loop will reach from one that its task has left behind", async (user) => {
    await user.opens("#sample=menu");
    await user.sees("#tree li", "ball 1");
    await user.replaces("y = 270, r = ", "20", "9");
    await user.sees("#verdict", /"ball 1" has already run line 13.*press Run/);
    await user.replaces("0.7, { y = ", "70", "9");
    await user.sees("#verdict", "It shows when those lines next run");
    await user.replaces('text = "', "Click", "Tap");
    await user.reads("Tap, or press escape");
    await user.sees("#verdict", /^Edit applied.$/);
  });

  visit("typing on a line that shows an error leaves the next line alone", async (user) => {
    const script = (line) => `${HEAD}rt.every(0.1, function()\n  local n = 1${line}\n  canvas.text { text = "n is " .. n }\nend)`;
    await user.runs(script(""));
    await user.clicksAfter("local n = 1");
    for (const [keys, error] of [[" + (", /Line \d: /], ["2 @", /Line 3: .*'@'/]]) {
      await user.types(keys);
      await user.sees("#verdict.bad", error);
      await user.sees(".error-line");
    }
    await user.sees("#verdict", "The game keeps the old code");
    await user.screenshot("error");
    await user.presses("Backspace");
    await user.types(") -- sum");
    assert.equal(await user.script(), script(" + (2 ) -- sum"));
    await user.hasRead("n is 3");
    await user.seesNo(".error-line");
  });

  visit("a game that an error ended is not said to run, and the mark follows its line", async (user) => {
    await user.runs(`${HEAD}rt.wait(1.5)\nlocal pie = oven.pie\ncanvas.text { text = "Baked" }\nrt.wait(500)`);
    await user.sees("#status", "Failed");
    await user.sees("#verdict", /Line 3: .*'oven'/);
    await user.sees(".error-line", "oven.pie");

    await user.clicksAfter("rt.wait(1.5)");
    await user.types(" ");
    await user.sees("#verdict", "An error ended the game");
    await user.presses("Backspace");
    await user.sees("#verdict.bad", "Line 3");
    assert.equal(await user.text("#status"), "Failed");

    await user.presses("Enter");
    await user.sees("#verdict", "needs Run");
    assert.ok((await user.texts(".error-line")).every((line) => line.includes("oven.pie")));
    await user.replaces("pie = ", "oven.pie", "1");
    await user.seesNo(".error-line, #output .error, #verdict.bad");
    assert.equal(await user.text("#status"), "Failed");

    await user.dragsBack(1);
    await user.clicks("Resume");
    await user.reads("Baked");
    await user.sees("#status", /^Running$/);
    await user.seesNo(".error-line, #output .error, #verdict.bad");
  });

  visit("a mended error is forgotten once the game starts its task again", async (user) => {
    await user.runs(`${HEAD}local function bake() rt.wait(0.1) oven.heat = 1 rt.wait(500) end
input.click():connect(function() rt.root:spawn({ name = "bake" }, bake) end)`);
    await user.clicksCanvas();
    await user.sees("#status", "Running, after an error");
    await user.replaces("", "oven.heat", "_");
    await user.sees("#verdict", "has not started again");
    await user.clicksCanvas();
    await user.sees("#status", /^Running$/);
    await user.seesNo("#verdict", "error");
  });

  visit("the status tells a paused, rewound, quit and ended game from a running one", async (user) => {
    await user.runs(`${HEAD}rt.wait(input.click())\nrt.quit()`);
    await user.sees("#status", "Running");
    await user.letsPlay(1);
    await user.clicks("Pause");
    await user.sees("#status", "Paused");
    await user.clicks("Resume");
    await user.clicksCanvas();
    await user.sees("#status", "Quit");
    await user.sees("#verdict", "edits have no effect");
    await user.dragsBack(0.6);
    await user.clicks("Resume");
    await user.sees("#status", "Running");
    await user.clicks("pause game");
    await user.sees("#status", "Paused");
    await user.clicks("kill game");
    await user.sees("#status", "Ended");
  });
}
