import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { audit, button, loseAnswers, sees } from "./support/browser.js";
import { link, personalKey, signIn, startConsole, stopConsole } from "./support/console.js";
import {
  approveAndPublish,
  begin,
  choose,
  discard,
  draftOf,
  editors,
  field,
  onward,
  open,
  press,
  pressAndAgree,
  preview,
  refusedAt,
  rollBack,
  rollOut,
  saved,
  signInMail,
  signupMail,
} from "./support/editor.js";
import { serve } from "./support/serve.js";
import { database, mail } from "./support/stack.js";
import { waitFor } from "./support/wait.js";

const SIGNUP = "/templates/juniper/signup/onceword-3";
const titleIn = async (locale) => (await signupMail("juniper", locale)).body.split(/\r?\n/)[0];

describe("the console for editors", () => {
  test("a version is shown in each language, at each width, in the dark and as text", async (t) => {
    const page = await signIn(t, "author", "editor", { viewport: { width: 1280, height: 800 } });
    await page.locator("#password_reset").getByRole("link", { name: "onceword-3" }).click();
    await page.getByRole("option", { name: "Arabic" }).waitFor({ state: "attached" });
    assert.equal(await page.getByLabel("Language").getByRole("option").count(), 48);
    await choose(page, "Language", "Arabic");
    await preview(page).locator("html[dir=rtl]").waitFor();
    const width = async () => (await page.locator("iframe.html").boundingBox()).width;
    assert((await width()) > 600);
    await sees(page, "v1 has only 3 of this version’s 48 languages");
    await page.getByLabel("Phone").check();
    assert.equal(await width(), 360);
    await page.emulateMedia({ colorScheme: null });
    await page.getByLabel("Dark").check();
    const body = preview(page).locator("body");
    await waitFor("a dark mail", async () => {
      return (await body.evaluate((it) => getComputedStyle(it).backgroundColor)) === "rgb(15, 17, 21)";
    });
    await page.getByLabel("Text", { exact: true }).check();
    await preview(page, "The mail, as text").getByText("token=sample-token").waitFor();
  });

  test("wording is changed, tested, approved by another, rolled out and rolled back", async (t) => {
    const [author, second] = await editors(t);
    await audit(author, "console-templates-empty");
    await draftOf(author, SIGNUP, "warmer");
    await open(author, "Review and publish");
    await sees(author, "Nothing is changed yet");
    await audit(author, "console-review-empty");
    await open(author, "Edit");

    // Nothing is pressed, and the typing begins before German has arrived.
    await author.getByRole("combobox", { name: "Language" }).selectOption("German");
    const intro = field(author, "Intro");
    await intro.fill("Willkommen bei {marke}!");
    await refusedAt(author, "Intro", "braces here can only be one of");
    await preview(author).getByText("This mail cannot be shown").waitFor();
    await audit(author, "console-editor-failing");
    await intro.fill("Willkommen bei {brand}! <b>Schön</b>, dass Sie da sind.");
    await preview(author).getByText("Willkommen bei Juniper! <b>Schön</b>").waitFor();
    await field(author, "Code lasts").fill("Der Code gilt {duration}, nicht eine Woche.");
    await saved(author);
    await sees(author, "Passes");
    await audit(author, "console-editor");

    // What is typed while the console is down is saved when it is back.
    await stopConsole();
    await field(author, "Subject").fill("Ihr Code für {brand} ({label})");
    await sees(author, "Not saved. The console cannot be reached");
    await startConsole();
    await saved(author);
    await author.reload();
    assert.equal(await field(author, "Subject").inputValue(), "Ihr Code für {brand} ({label})");

    // The press comes before the save, which it waits for.
    await field(author, "Title").fill("Fast geschafft");
    await press(author, "Send me a test");
    await sees(author, "A provider has taken the test mail");
    const { subject, body } = await mail("author@example.com");
    assert.match(`${subject} ${body}`, /^\[Preview\] Ihr Code für Juniper \(KTW\) Fast geschafft/);

    await open(author, "Review and publish");
    await sees(author, "send the address of this page to another editor");
    assert.equal(await author.getByRole("main").getByRole("button").count(), 0);
    await second.goto("/templates?app=juniper");
    await audit(second, "console-templates");
    await open(second, "Review");
    await preview(second, "The mail with this draft").getByText("Fast geschafft").waitFor();
    await sees(second, "Look closely");
    await audit(second, "console-review");
    await approveAndPublish(author, second);
    await sees(second, "Nobody gets this version until you roll it out");

    const before = [await titleIn("de"), await titleIn("en")];
    await rollOut(second);
    await sees(second, "The rollout is in force");
    await audit(second, "console-version");
    assert.deepEqual([await titleIn("de"), await titleIn("en")], ["Fast geschafft", before[1]]);
    assert.match((await signInMail("juniper", "de")).body, /eine Woche/, "a shared sentence");
    await rollBack(second);
    assert.equal(await titleIn("de"), before[0]);
  });

  test("the review and the rollout say what a second draft would undo", async (t) => {
    const [author, second] = await editors(t);
    await draftOf(author, SIGNUP, "first");
    await field(author, "Title").fill("Nearly there");
    await draftOf(second, SIGNUP, "later");
    await field(second, "Intro").fill("One more step.");
    await open(second, "Review and publish");
    const review = second.url();
    await approveAndPublish(author, second);
    await rollOut(second);
    const first = second.url();

    await second.goto(review);
    const undone = (page) => page.locator("section", { hasText: "would undo changes that are live" });
    assert.deepEqual(await undone(second).locator("del").allTextContents(), ["Nearly there"]);
    await audit(second, "console-review-undoing");
    await approveAndPublish(second, author);
    await rollOut(author);
    assert.deepEqual(await undone(author).locator("del").allTextContents(), ["Nearly there"]);
    await open(author, "No, go back");
    assert.equal(await titleIn("en"), "Nearly there");
    await second.goto(first);
    await rollBack(second);
  });

  test("two editors lose nothing to each other, and approve each other's changes", async (t) => {
    const [one, other] = await editors(t);
    await draftOf(one, SIGNUP, "shared");
    await other.goto(one.url());
    await choose(other, "Language", "French");
    await field(one, "Title").fill("Nearly ther");
    await field(other, "Title").fill("Presque");
    await Promise.all([saved(one), saved(other)]);

    await choose(other, "Language", "English");
    await field(other, "Title").fill("Nearly there");
    await saved(other);
    await field(one, "Title").fill("Nearly ther!");
    await refusedAt(one, "Title", "second@example.com changed this meanwhile");
    assert.equal(await field(one, "Title").inputValue(), "Nearly ther!");
    await audit(one, "console-editor-conflict");
    await button(one, "Take theirs").click();
    await saved(one);

    await pressAndAgree(one, "Discard");
    await sees(one, "second@example.com changed this draft after your page was loaded");
    await open(other, "Review and publish");
    await sees(other, "Presque");
    await press(other, "Approve this content");
    await sees(other, "send the address of this page to another editor");
    await approveAndPublish(other, one);
    await preview(one).getByText("Nearly there").waitFor();
  });

  test("what is typed when a sign-in ends is saved after the next, which leads back there", async (t) => {
    const page = await signIn(t, "sleeper", "editor");
    await draftOf(page, SIGNUP, "overnight");
    const editor = page.url();
    await database.query("UPDATE console_sessions SET expires_at = 'epoch' WHERE person LIKE 'sleeper@%'");
    await field(page, "Title").fill("Typed too late");
    await open(page, "Sign in again");
    await sees(page, "Your sign-in has ended");
    await audit(page, "console-sign-in-ended");
    await page.getByLabel("Personal key").fill(await personalKey("sleeper", "editor"));
    await press(page, "Sign in with a key");
    assert.equal(page.url(), editor);
    await preview(page).getByText("Typed too late").waitFor();
    await discard(page);
  });

  test("a save whose answer is lost is no conflict with the next, and the preview keeps its place", async (t) => {
    const page = await signIn(t, "author", "editor", { viewport: { width: 320, height: 400 } });
    await begin(page, "juniper", "patchy");
    await open(page, "Wording");
    const scrolled = preview(page).locator("html");
    await scrolled.evaluate((it) => it.scrollTo(0, 60));
    await loseAnswers(page, /\/save$/);
    await field(page, "Title").fill("A new");
    await sees(page, "The console cannot be reached");
    await page.unrouteAll({ behavior: "wait" });
    await field(page, "Title").fill("A new password");
    await saved(page);
    await preview(page).getByRole("heading", { name: "A new password" }).waitFor();
    await waitFor("the same place", async () => (await scrolled.evaluate((it) => it.scrollTop)) === 60);
    await discard(page);
  });

  test("a second press of Copy, Publish, Roll out or Roll back is done once", async (t) => {
    const [author, second] = await editors(t);
    // The first press arrives, as in a double click, but its answer is not shown.
    const twice = async (page, name) => {
      const pressed = page.getByRole("button", { name });
      await pressed.evaluate(async ({ form }) => {
        await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
      });
      await onward(page, pressed.dblclick());
    };
    await author.goto(SIGNUP);
    await author.getByLabel("Name of the new version").fill("twice");
    await twice(author, "Copy");
    await field(author, "Title").fill("Once");
    await open(author, "Review and publish");
    await second.goto(author.url());
    await twice(second, "Approve this content");
    await twice(second, "Publish");
    await second.getByLabel("Share of recipients").fill("100");
    await twice(second, "Roll out");
    await twice(second, "Roll back to onceword-3");
    await sees(second, "Rolled back");
    assert.equal(await titleIn("en"), "Confirm your email address");
    const { rows } = await database.query(
      "SELECT action FROM console_log WHERE detail LIKE 'twice%' ORDER BY id",
    );
    assert.deepEqual(
      rows.map(({ action }) => action),
      ["began the draft", "changed the draft", "approved", "published", "rolled out", "rolled back"],
    );
  });

  test("files are added, changed and deleted", async (t) => {
    const page = await signIn(t, "author", "editor");
    await draftOf(page, SIGNUP, "files");
    await open(page, "Files");
    await page.getByText("Add or delete a file").click();
    await page.getByLabel("New file").fill("en/subject.txt");
    await press(page, "Add");
    await field(page, "en/subject.txt").fill("For English alone");
    await sees(page, "For English alone");
    await audit(page, "console-editor-files");
    await page.getByText("Add or delete a file").click();
    await pressAndAgree(page, "Delete en/subject.txt");
    await sees(page, "Your Juniper verification code");
    await discard(page);
  });

  test("with a script that is slow to arrive, typing is saved and discarding asks first", async (t) => {
    const page = await signIn(t, "author", "editor");
    await draftOf(page, "/templates/default/signup/v1", "slow-script");
    await page.route("**/static/console.js", (route) => pause(1000).then(() => route.continue()));
    await page.reload({ waitUntil: "commit" });
    await field(page, "en/subject.txt").fill("Typed at once");
    await saved(page);
    await page.reload();
    const asked = page.waitForEvent("dialog").then((dialog) => dialog.dismiss());
    await Promise.all([asked, button(page, "Discard").click()]);
    assert.equal(await field(page, "en/subject.txt").inputValue(), "Typed at once");
  });

  test("typing while the next page is on its way keeps the editor open, and is saved", async (t) => {
    const page = await signIn(t, "author", "editor");
    await draftOf(page, "/templates/default/signup/v1", "slow-page");
    const subject = field(page, "en/subject.txt");
    await subject.selectText();
    await page.route(/tab=design/, () => {});
    await Promise.all([page.waitForRequest(/tab=design/), link(page, "Design").evaluate((it) => it.click())]);
    const stopped = page.waitForEvent("requestfailed", (request) => request.url().includes("tab=design"));
    await page.keyboard.type("Still typing");
    await stopped;
    await saved(page);
    await page.reload();
    assert.equal(await subject.inputValue(), "Still typing");
  });

  test("without its script, the editor says to press Save, and discarding needs a tick", async (t) => {
    const page = await signIn(t, "author", "editor");
    await page.route("**/static/console.js", (route) => route.abort());
    await draftOf(page, "/templates/default/signup/v1", "no-script");
    await sees(page, "Changes are lost unless you press Save");
    await audit(page, "console-editor-unscripted");
    await button(page, "Discard").click();
    await field(page, "en/subject.txt").fill("Saved by hand");
    await Promise.all([page.waitForEvent("load"), button(page, "Save").click()]);
    assert.equal(await field(page, "en/subject.txt").inputValue(), "Saved by hand");
    await page.getByLabel("Discard this draft?").check();
    await button(page, "Discard").click();
    await sees(page, "The draft is discarded");
  });

  test("a preview runs no script and loads nothing from a plain server, in its frame or by itself", async (t) => {
    const asked = [];
    const elsewhere = await serve((request, response) => response.end(String(asked.push(request.url))));
    const page = await signIn(t, "author", "editor");
    await draftOf(page, "/templates/default/signup/v1", "hostile");
    // From here on the browser is expected to complain.
    page.removeAllListeners("console");
    await field(page, "en/body.html").fill(`<p>Harmless</p><img src="${elsewhere}/image">
      <link rel="stylesheet" href="${elsewhere}/style"><script>document.querySelector("p").append(" no more")</script>`);
    await preview(page).getByText("Harmless", { exact: true }).waitFor();
    await page.goto(await page.locator("iframe.html").getAttribute("src"));
    assert.deepEqual([await page.locator("p").textContent(), asked], ["Harmless", []]);
  });
});
