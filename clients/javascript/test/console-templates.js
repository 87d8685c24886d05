import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { audit, button, sees } from "./support/browser.js";
import { CONSOLE_URL, link, signIn, startConsole, stopConsole } from "./support/console.js";
import { serve } from "./support/serve.js";
import { backendOf, mail, newAddress, valueOf } from "./support/stack.js";

const preview = (page) => page.frameLocator("iframe");
const field = (page, name) => page.getByRole("textbox", { name, exact: true });
const saved = (page) => page.getByRole("status").getByText("Saved", { exact: true }).waitFor();

async function draftOf(page, version, name) {
  await page.goto(CONSOLE_URL + version);
  await page.getByLabel("Name of the new version").fill(name);
  await button(page, "Copy").click();
  await link(page, "Review and publish").waitFor();
  await page.waitForLoadState();
}

describe("the console for editors", () => {
  test("a version is shown in each language, at each width and as text", async (t) => {
    const page = await signIn(t, "author", "editor", { viewport: { width: 1280, height: 800 } });
    await page.locator("#password_reset").getByRole("link", { name: "onceword-3" }).click();
    const languages = page.getByLabel("Language");
    await page.getByRole("option", { name: "Arabic" }).waitFor({ state: "attached" });
    assert.equal(await languages.getByRole("option").count(), 48);
    await languages.selectOption("Arabic");
    await button(page, "Show").click();
    await preview(page).locator("html[dir=rtl]").waitFor();
    assert((await page.locator("iframe").boundingBox()).width > 600);
    await sees(page, "v1 has only 3 of this version’s 48 languages");
    await button(page, "Phone").click();
    await page.locator("iframe.phone").waitFor();
    assert.equal((await page.locator("iframe").boundingBox()).width, 360);
    await button(page, "Text").click();
    await preview(page).locator("pre").getByText("token=sample-token").waitFor();
  });

  test("wording is changed, tested, approved by another, rolled out and rolled back", async (t) => {
    const [author, second] = [await signIn(t, "author", "editor"), await signIn(t, "second", "editor")];
    await audit(author, "console-templates-empty");
    await draftOf(author, "/templates/juniper/signup/onceword-3?locale=de", "warmer");
    const intro = field(author, "Intro");
    await intro.fill("Willkommen bei {marke}!");
    await sees(author, "braces here can only be one of");
    await preview(author).getByText("This mail cannot be shown").waitFor();
    await audit(author, "console-editor-failing");
    await intro.fill("Willkommen bei {brand}! <b>Schön</b>, dass Sie da sind.");
    await preview(author).getByText("Willkommen bei Juniper! <b>Schön</b>").waitFor();
    await field(author, "Code lasts").fill("Der Code gilt eine Woche lang.");
    await sees(author, "Look closely");
    await field(author, "Code lasts").fill("Der Code ist {duration} gültig.");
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
    assert.match(await intro.inputValue(), /^Willkommen bei \{brand\}/);

    // The press comes before the save, which it waits for.
    await field(author, "Title").fill("Fast geschafft");
    await button(author, "Send me a test").click();
    await sees(author, "A provider has taken the test mail for author@example.com");
    const { subject, body } = await mail("author@example.com");
    assert.match(`${subject} ${body}`, /^\[Preview\] Ihr Code für Juniper \(KTW\) Fast geschafft/);

    await link(author, "Review and publish").click();
    await sees(author, "send the address of this page to another editor");
    assert.equal(await author.getByRole("main").getByRole("button").count(), 0);
    await second.goto("/templates?app=juniper");
    await audit(second, "console-templates");
    await link(second, "Review").click();
    await sees(second, 'title = "Fast geschafft"');
    await audit(second, "console-review");
    await button(second, "Approve this content").click();
    await button(second, "Publish").click();
    await sees(second, "Nobody gets this version until you roll it out");

    const juniper = await backendOf("juniper", "signup");
    const title = async (locale) => {
      const email = newAddress();
      valueOf(await juniper.start({ email, locale }));
      return (await mail(email)).body.split(/\r?\n/)[0];
    };
    const before = [await title("de"), await title("en")];
    await second.getByLabel("Share of recipients").fill("100");
    await button(second, "Roll out").click();
    await sees(second, "The rollout is in force");
    await preview(second).getByText("40721593").waitFor();
    await audit(second, "console-version");
    assert.deepEqual([await title("de"), await title("en")], ["Fast geschafft", before[1]]);
    await button(second, "Roll back to onceword-3").click();
    await sees(second, "Rolled back");
    assert.equal(await title("de"), before[0]);
  });

  test("a new language starts from the English sentences, and a variant from its language's", async (t) => {
    const page = await signIn(t, "author", "editor");
    await draftOf(page, "/templates/default/signup/onceword-3", "more-languages");
    for (const [tag, help] of [
      ["de-CH", "Hilfe erhalten"],
      ["cy", "Get help"],
    ]) {
      await page.getByText("Add a language").click();
      await page.getByLabel("Its tag").fill(tag);
      await Promise.all([page.waitForEvent("load"), button(page, "Add the language").click()]);
      assert.equal(await field(page, "Help").inputValue(), help);
    }
    await field(page, "Intro").fill("Croeso i {brand}.");
    await preview(page).locator("html[lang=cy]").getByText("Croeso i").waitFor();
  });

  test("two editors of one draft do not overwrite each other, and it can be discarded", async (t) => {
    const [one, other] = [await signIn(t, "author", "editor"), await signIn(t, "second", "editor")];
    await draftOf(one, "/templates/default/signup/v1", "shared");
    await other.goto(one.url());
    await field(one, "en/subject.txt").fill("The first");
    await saved(one);
    await field(other, "en/subject.txt").fill("The second");
    await sees(other, "Not saved. This draft was changed by somebody else");
    assert.equal(await field(other, "en/subject.txt").inputValue(), "The second");
    await audit(other, "console-editor-files");
    await one.reload();
    assert.equal(await field(one, "en/subject.txt").inputValue(), "The first");
    one.once("dialog", (dialog) => dialog.accept());
    await button(one, "Discard").click();
    await sees(one, "The draft is discarded");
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
    await page.route(/width=phone/, () => {});
    await Promise.all([
      page.waitForRequest(/width=phone/),
      button(page, "Phone").evaluate((it) => it.click()),
    ]);
    const stopped = page.waitForEvent("requestfailed", (request) => request.url().includes("width=phone"));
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

  test("a preview runs no script and loads nothing, in its frame or by itself", async (t) => {
    const asked = [];
    const elsewhere = await serve((request, response) => response.end(String(asked.push(request.url))));
    const page = await signIn(t, "author", "editor");
    await draftOf(page, "/templates/default/signup/v1", "hostile");
    // From here on the browser is expected to complain.
    page.removeAllListeners("console");
    await field(page, "en/body.html").fill(`<p>Harmless</p><img src="${elsewhere}/image">
      <link rel="stylesheet" href="${elsewhere}/style"><script>document.querySelector("p").append(" no more")</script>`);
    await preview(page).getByText("Harmless", { exact: true }).waitFor();
    await page.goto(await page.locator("iframe").getAttribute("src"));
    assert.deepEqual([await page.locator("p").textContent(), asked], ["Harmless", []]);
  });
});
