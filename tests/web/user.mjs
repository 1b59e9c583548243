// What a visitor to the playground can do and see, in one tab. Keys, clicks and taps are the browser's own.
import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { inspect } from "node:util";
import { encodeScript } from "../../examples/web/page/links.js";

const PATIENCE_MS = 60000, LOOK_EVERY_MS = 40;
const BETWEEN_KEYS_MS = 80;

const matches = (text, wanted) => (wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted));

// In the page: lists the words that the game draws, each when it appears.
function readCanvas() {
  const context = CanvasRenderingContext2D.prototype, { clearRect, fillText } = context;
  let before = [];
  Object.assign(window, { wordsNow: [], wordsSoFar: [] });
  context.clearRect = function (...place) {
    if (this.canvas.id === "canvas") [before, window.wordsNow] = [window.wordsNow, []];
    clearRect.apply(this, place);
  };
  context.fillText = function (words, ...place) {
    if (this.canvas.id === "canvas") {
      window.wordsNow.push(words);
      if (!before.includes(words)) window.wordsSoFar.push(words);
    }
    fillText.call(this, words, ...place);
  };
}

export class User {
  static async of(page, address, screenshots) {
    await page.setViewport({ width: 1280, height: 860 });
    await page.evaluateOnNewDocument(readCanvas);
    page.on("dialog", (dialog) => dialog.accept());
    page.setDefaultTimeout(PATIENCE_MS);
    return Object.assign(new User(), { page, address, screenshots });
  }

  // Looks until `isRight` takes what `look` gives, and returns that.
  async until(look, isRight = Boolean, what = `${isRight === Boolean ? look : isRight}`) {
    for (const deadline = Date.now() + PATIENCE_MS; ; await delay(LOOK_EVERY_MS)) {
      const seen = await look();
      if (isRight(seen)) return seen;
      if (Date.now() > deadline) assert.fail(`waited in vain for ${what}, and last saw ${inspect(seen)}`);
    }
  }

  // Seeing

  texts(selector) {
    return this.page.evaluate((selector) =>
      [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility()).map((each) => each.textContent), selector);
  }

  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  sees(selector, wanted = "") {
    return this.until(() => this.texts(selector), (texts) => texts.some((text) => matches(text, wanted)), `${wanted} in ${selector}`);
  }

  seesNo(selector, wanted = "") {
    return this.until(() => this.texts(selector), (texts) => !texts.some((text) => matches(text, wanted)), `no ${wanted} in ${selector}`);
  }

  // The editor draws only the lines near those in view, which is all of a script as short as these.
  script() {
    return this.text(".cm-line");
  }

  wordsSoFar() {
    return this.page.evaluate(() => window.wordsSoFar);
  }

  reads(wanted) {
    const look = () => this.page.evaluate(() => window.wordsNow);
    return this.until(look, (all) => all.some((words) => matches(words, wanted)), `${wanted} on the canvas`);
  }

  hasRead(wanted) {
    return this.until(() => this.wordsSoFar(), (all) => all.some((words) => matches(words, wanted)), `${wanted} on the canvas`);
  }

  seesColor(x, y, color) {
    const look = () => this.page.evaluate((x, y) => {
      const canvas = document.getElementById("canvas"), scale = canvas.width / 640;
      return `${canvas.getContext("2d").getImageData(x * scale, y * scale, 1, 1).data}`;
    }, x, y);
    return this.until(look, (seen) => seen === `${color}`, `the color ${color}`);
  }

  picture() {
    return this.page.evaluate(() => document.getElementById("canvas").toDataURL());
  }

  box(selector) {
    return this.page.evaluate((selector) => document.querySelector(selector).getBoundingClientRect().toJSON(), selector);
  }

  focus() {
    return this.page.evaluate(() => document.activeElement.id || document.activeElement.ariaLabel);
  }

  async clock() {
    return parseFloat(await this.page.evaluate(() => document.getElementById("clock").textContent));
  }

  async letsPlay(seconds) {
    const end = (await this.until(() => this.clock(), Number.isFinite)) + seconds;
    await this.until(() => this.clock(), (time) => time >= end, `the clock to reach ${end}`);
  }

  screenshot(name) {
    return this.page.screenshot({ path: `${this.screenshots}/${name}.png` });
  }

  // Doing

  async opens(hash = "") {
    await this.page.goto(this.address + hash);
  }

  // Opens a link to the script, which saves typing all of it.
  async runs(script) {
    await this.opens(`#code=${encodeScript(script)}`);
    await this.until(() => this.script(), (text) => text === script);
    await this.sees("#status", "Waiting for Run");
    await this.clicks("Run");
    await this.seesNo("#status", /Waiting|Starting/);
  }

  async reloads() {
    await this.page.reload();
  }

  async #middleOf(button) {
    return this.until(() => this.page.evaluate((name) => {
      const isIt = (each) => (each.ariaLabel ?? each.textContent) === name && each.checkVisibility() && !each.disabled;
      const found = [...document.querySelectorAll("button")].find(isIt);
      found?.scrollIntoView({ block: "nearest" });
      const box = found?.getBoundingClientRect();
      return box && [box.x + box.width / 2, box.y + box.height / 2];
    }, button), Boolean, `the button ${button}`);
  }

  async clicks(button) {
    await this.page.mouse.click(...(await this.#middleOf(button)));
  }

  async taps(button) {
    await this.page.touchscreen.tap(...(await this.#middleOf(button)));
  }

  async #onCanvas(x, y) {
    const box = await this.box("#canvas");
    return [box.x + (x * box.width) / 640, box.y + (y * box.height) / 360].map(Math.round);
  }

  async clicksCanvas(x = 320, y = 180) {
    await this.page.mouse.click(...(await this.#onCanvas(x, y)));
  }

  async tapsCanvas(x = 320, y = 180) {
    await this.page.touchscreen.tap(...(await this.#onCanvas(x, y)));
  }

  async chooses(title) {
    const valueOf = (title) => [...document.querySelectorAll("option")].find((option) => option.text === title)?.value;
    await this.page.select("#scripts", await this.until(() => this.page.evaluate(valueOf, title), Boolean, title));
    await this.until(() => this.page.evaluate(() => location.hash.slice(1) === document.getElementById("scripts").value));
  }

  // Drags the slider's knob to so many seconds before the last frame.
  async dragsBack(seconds) {
    const { mouse } = this.page, { x, y, width, height } = await this.box("#rewind"), KNOB = 16;
    const placeOf = (value) => [Math.round(x + KNOB / 2 + ((width - KNOB) * (10 + value)) / 10), y + height / 2];
    await mouse.move(...placeOf(await this.page.evaluate(() => document.getElementById("rewind").valueAsNumber)));
    await mouse.down();
    await mouse.move(...placeOf(-seconds), { steps: 4 });
    await mouse.up();
    await this.sees("#status", "Rewound");
    await this.seesNo("#canvas[aria-busy]");
  }

  // Each is a key's name, such as "Enter" or "Shift+Tab".
  async presses(...chords) {
    const { keyboard } = this.page;
    for (const chord of chords) {
      const keys = chord.split(/\+(?=.)/);
      for (const key of keys) await keyboard.down(key);
      for (const key of keys.reverse()) await keyboard.up(key);
      await delay(BETWEEN_KEYS_MS);
    }
  }

  types(text) {
    return this.presses(...text);
  }

  // Clicks just after some text of the script.
  async clicksAfter(text) {
    const place = await this.until(() => this.page.evaluate((text) => {
      const line = [...document.querySelectorAll(".cm-line")].find((each) => each.textContent.includes(text));
      if (!line) return void document.querySelector(".cm-scroller").scrollBy(0, 200);
      line.scrollIntoView({ block: "nearest" });
      const nodes = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), last = new Range();
      let end = line.textContent.indexOf(text) + text.length;
      while (end > nodes.nextNode().length) end -= nodes.currentNode.length;
      last.setStart(nodes.currentNode, end - 1);
      last.setEnd(nodes.currentNode, end);
      const box = last.getBoundingClientRect();
      return [box.right - 1, box.y + box.height / 2];
    }, text), Boolean, `${text} in the script`);
    await this.page.mouse.click(...place);
  }

  // Rubs out the end of some text, and types other words there.
  async replaces(before, old, words) {
    await this.clicksAfter(before + old);
    await this.presses(...Array(old.length).fill("Backspace"));
    await this.types(words);
  }
}

export const HEAD = 'local rt, input, canvas = require "corort", require "corort.input", require "canvas"\n';
export const RED = [255, 0, 0, 255], BLUE = [0, 0, 255, 255], EMPTY = [0, 0, 0, 0];
