// Nothing that a visitor has written or played is lost, and what arrives damaged is said to be.
import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync, truncateSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { encodeScript } from "../../examples/web/page/links.js";
import { HEAD } from "./user.mjs";

const savedQuest = (user) => user.page.evaluate(() => localStorage.getItem("corort:stored:quest:quest"));

// Two, since one may have been under way.
async function letsItSave(user) {
  for (let i = 0; i < 2; i++) {
    const before = await savedQuest(user);
    await user.until(async () => (await savedQuest(user)) !== before);
  }
}

async function chases(user, ...counts) {
  for (const left of counts) {
    await user.clicksCanvas();
    await user.reads(`${left} to go`);
  }
}

export default function (visit) {
  visit("a script outlives a reload, another link and Back, and a sample can be reset", async (user) => {
    const { page } = user, isMine = () => user.sees(".cm-line", "Who goes there? Eh)");
    await user.opens();
    await user.clicksAfter("Who goes there?");
    await user.presses("Delete");
    await user.types(" Eh");
    await user.reloads();
    await isMine();
    await user.sees("#status", "Not started");

    await user.opens(`#code=${encodeScript("print 'a stranger'")}`);
    await user.sees(".cm-line", "a stranger");
    await page.evaluate(() => history.back());
    await isMine();
    await page.goto("about:blank");
    await user.opens();
    await isMine();

    await user.clicks("Reset");
    await user.sees(".cm-line", '"Who goes there?")');
    await user.sees("#status", "Running");
    await user.chooses("A cutscene to edit, copy 1");
    await isMine();
  });

  visit("two tabs that edit one script each keep their own", async (user, { newTab }) => {
    await user.opens("#sample=menu");
    await user.clicksAfter("The menu holds");
    await user.types(" 1");
    const other = await newTab();
    await other.opens();
    await other.clicksAfter("The menu holds 1");
    await other.types("2");
    await user.page.bringToFront();
    await user.until(() => user.page.evaluate(() => Object.values(localStorage).join().includes("holds 12")));
    await user.types("3");
    await user.reloads();
    await user.sees(".cm-line", "holds 13 ");
    await user.chooses("Pause menu, copy 1");
    await user.sees(".cm-line", "holds 12 ");
  });

  visit("a script that the browser has no room for is kept in the address", async (user) => {
    await user.opens("#sample=menu");
    await user.page.evaluate(() => {
      for (let size = 1 << 22, i = 0; size >= 1; i++) {
        try {
          localStorage.setItem(i, "x".repeat(size));
        } catch {
          size >>= 1;
        }
      }
    });
    await user.clicksAfter("The menu holds");
    await user.types(" on");
    await user.sees("#warning", "not keeping your script");
    const { hash } = new URL(await user.page.evaluate(() => location.href));
    await user.chooses("Bullet pattern");
    await user.sees(".cm-line", "Each bullet");
    await user.opens(hash);
    await user.sees(".cm-line", "The menu holds on");
  });

  visit("the quest goes on after a reload, in edited code too, until Start over", async (user) => {
    await user.opens("#sample=quest");
    await user.reads("Rats in my cellar");
    await chases(user, 5, 4, 3);
    await letsItSave(user);
    await user.screenshot("quest");
    await user.reloads();
    await user.sees("#output", "Welcome back");
    await user.reads("3 to go");

    await user.replaces("Bless ", "you", "me");
    await user.reloads();
    await user.reads("3 to go");
    await chases(user, 2, 1);
    await user.clicksCanvas();
    await user.reads("Bless me.");

    await user.clicks("Start over");
    await user.reads("Rats in my cellar");
    await user.reads(/^0 gold/);
    assert.equal(await user.text("#output"), "");
  });

  visit("the quest is not lost to an edit that takes its wait away", async (user) => {
    await user.opens("#sample=quest");
    await user.reads("Rats in my cellar");
    await chases(user, 5, 4);
    await user.clicksAfter("for left = #rats, 1, -1 do");
    await user.presses("ArrowDown", "ArrowDown", "Control+/");
    await user.sees("#verdict", "Part of this edit");
    await user.presses("End");
    await user.types(" gone");
    await user.letsPlay(1);
    await user.sees("#verdict", "Part of this edit");
    await letsItSave(user);
    for (const leave of [() => user.reloads(), () => user.reloads(), () => user.clicks("Reset")]) {
      await leave();
      await user.sees("#output", "Welcome back");
      await user.reads("4 to go");
      await letsItSave(user);
    }
    await chases(user, 3);
  });

  visit("the quest is not lost to an error", async (user) => {
    await user.opens("#sample=quest");
    await user.reads("Rats in my cellar");
    await chases(user, 5, 4);
    await letsItSave(user);
    await user.replaces("rats[left]:", "remove", "move");
    await user.sees("#verdict", "Edit applied");
    await user.clicksCanvas();
    await user.sees("#status", "Failed");
    await user.replaces("rats[left]:", "move", "remove");
    await user.sees("#verdict", "needs Run");
    await user.clicks("Run");
    await user.sees("#output", "Welcome back");
    await user.reads("4 to go");
    await chases(user, 3);
  });

  visit("an older tab does not save over a newer one's progress", async (user, { newTab }) => {
    await user.opens("#sample=quest");
    await user.reads("Rats in my cellar");
    await chases(user, 5);
    await letsItSave(user);
    const other = await newTab();
    await other.opens("#sample=quest");
    await other.reads("5 to go");
    await chases(other, 4, 3);
    await letsItSave(other);
    await other.page.close();

    await user.page.bringToFront();
    await user.sees("#notice", "gone on in another tab");
    await user.clicks("Run");
    await user.reads("3 to go");
  });

  visit("a link waits for Run, is never markup, and is refused if it was cut short", async (user) => {
    const { page } = user, markup = "<img src=x onerror=alert(1)>é";
    const script = `${HEAD}print "${markup}"
rt.scope { name = "${markup}" }:spawn({ name = "${markup}" }, rt.wait, 99)
rt.root:after(0, function() error "${markup}" end) --`;
    await user.opens(`#code=${encodeScript(script)}`);
    await user.sees("#notice", "came from a link");
    await user.clicksAfter("end) --");
    await user.types("!");
    await user.reloads();
    await user.sees("#notice", "came from a link");
    assert.equal(await user.text("#output"), "");
    await user.clicks("Run");
    for (const place of ["#output .print", "#output .error", "#tree .scope", "#tree .work", "#verdict"]) await user.sees(place, markup);
    assert.deepEqual(await user.texts("img[src=x]"), []);

    await user.clicks("Share");
    const link = await user.until(() => page.evaluate(() => location.hash), (hash) => hash.startsWith("#code="));
    assert.equal(link, `#code=${encodeScript(`${script}!`)}`);
    for (const length of [link.length - 1, link.length - 4, link.length >> 1, 9, 4]) {
      await user.opens(link.slice(0, length));
      await user.sees("#warning", "cut short");
      await user.sees(".cm-line", "Who goes there?");
      await user.opens(link);
      await user.seesNo("#warning");
    }
    await user.opens(`#code=${Buffer.from("-- from 0.1").toString("base64url")}`);
    await user.sees(".cm-line", "-- from 0.1");
  });

  visit("a download that fails is told in plain words, and Run tries again", async (user, { t, site, faults, serve }) => {
    const copy = mkdtempSync(join(tmpdir(), "corort-site-")), mend = () => cpSync(site, copy, { recursive: true });
    t.after(() => rmSync(copy, { recursive: true }));
    user.address = await serve(copy);
    for (const [damage, file] of [[rmSync, "host.wasm"], [(path) => truncateSync(path, 9000), "host.wasm"], [rmSync, "worker.js"]]) {
      mend();
      damage(join(copy, file));
      await user.opens(`?${file}${damage.name}`);
      await user.sees("#notice", /^The runtime could not be downloaded.* Press Run to start again.$/);
      assert.equal(await user.text("#output"), "");
    }
    await user.screenshot("no download");
    faults.length = 0; // the browser's console does get the raw text
    mend();
    await user.clicks("Run");
    await user.sees("#status", "Running");
  });
}
