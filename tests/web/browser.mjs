// Serves the playground, and visits it in each headless browser. .ci/stages/6-web.sh sets the variables.
import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { createRequire } from "node:module";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { User } from "./user.mjs";

const puppeteer = createRequire(import.meta.url)("puppeteer-core"); // unlike import, this looks in NODE_PATH
const { CORORT_SITE: site, CORORT_SCREENSHOTS: screenshots, CORORT_BROWSERS = "chromium firefox" } = process.env;

const program = (names) => `${execSync(`command -v ${names.join(" || command -v ")}`)}`.trim();

const launchers = {
  chromium: () => puppeteer.launch({
    executablePath: process.env.CORORT_CHROMIUM ?? program(["chromium"]),
    // Its sandbox does not start as root, as in a container.
    args: ["--disable-gpu", "--disable-quic", "--disable-component-update", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
  }),
  firefox: () => puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.CORORT_FIREFOX ?? program(["firefox-esr", "firefox"]),
    timeout: 120000,
  }),
};

async function serve(folder) {
  const script = fileURLToPath(new URL("../../examples/web/serve.js", import.meta.url));
  const server = spawn(process.execPath, [script, folder, "0"], { stdio: ["ignore", "pipe", "inherit"] });
  return { address: `${(await once(server.stdout, "data"))[0]}`.trim(), stop: () => server.kill() };
}

// A visit has a fresh profile, and also fails if the page throws or asks another host for anything.
async function pay({ browser, name, address }, t, steps) {
  const context = await browser.createBrowserContext(), faults = [], users = [];
  const folder = `${screenshots}/${name}`;
  mkdirSync(folder, { recursive: true });

  async function newTab() {
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(`${error}`));
    page.on("request", (request) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()));
    users.push(await User.of(page, address, folder));
    return users.at(-1);
  }

  async function serveToo(otherSite) {
    const server = await serve(otherSite);
    t.after(server.stop);
    return server.address;
  }

  try {
    await steps(await newTab(), { t, site, faults, newTab, serve: serveToo });
    assert.deepEqual(faults, []);
  } catch (error) {
    for (const [i, user] of users.entries()) {
      if (user.page.isClosed()) continue;
      t.diagnostic([...faults, await user.text("#status, #verdict, #warning, #notice, #output")].join(" | "));
      await user.screenshot(`failed ${t.name} ${i + 1}`);
    }
    throw error;
  } finally {
    await context.close();
  }
}

// `define` gets `visit(title, steps)`. The browsers work side by side, but each on one visit at a time, since a browser
// gives its frames and its keys to the tab in front.
export function inBrowsers(title, define, names = CORORT_BROWSERS.split(" ")) {
  describe(title, { concurrency: true }, () => {
    for (const name of names) {
      describe(name, { concurrency: 1 }, () => {
        let browser, server;
        before(async () => {
          server = await serve(site);
          browser = await launchers[name]();
        });
        after(async () => {
          server?.stop();
          await browser?.close();
        });
        define((title, steps) => test(title, (t) => pay({ browser, name, address: server.address }, t, steps)));
      });
    }
  });
}
