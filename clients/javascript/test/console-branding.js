import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { crc32, deflateSync } from "node:zlib";
import { audit, button, sees } from "./support/browser.js";
import {
  approveAndPublish,
  begin,
  choose,
  discard,
  draftOf,
  editors,
  field,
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

/** A green PNG of 120 by 32 pixels. */
function logo() {
  const word = (number) => Buffer.from(Uint32Array.of(number).buffer).reverse();
  const chunk = (name, data) => {
    const named = Buffer.concat([Buffer.from(name), data]);
    return Buffer.concat([word(data.length), named, word(crc32(named))]);
  };
  const row = Buffer.from([0, ...Array(120).fill([10, 125, 90]).flat()]);
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", Buffer.concat([word(120), word(32), Buffer.of(8, 2, 0, 0, 0)])),
    chunk("IDAT", deflateSync(Buffer.concat(Array(32).fill(row)))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

const LOGO_URL = `${await serve((_, response) => response.end(logo()))}/logo.png`;

const DESIGN = `<!doctype html>
<html><body style="margin:0;background:#fdf6e3;color:#222;font-family:Georgia,serif">
<div style="max-width:520px;margin:auto;padding:24px">
<img src="images/logo.png" alt="">
<h1>Hi *|FNAME|*, welcome to the club</h1>
<a href="#">Visit us</a>
<p>Juniper Ltd, 1 Example Street</p>
</div></body></html>`;

async function insertOver(page, input, text, title) {
  await input.evaluate((it, text) => {
    const start = it.value.indexOf(text);
    it.setSelectionRange(start, start + text.length);
  }, text);
  await button(page, title).click();
}

describe("branding the mail in the console", () => {
  test("a colour and a logo are set, approved and rolled out once, for every kind of mail", async (t) => {
    const [author, second] = await editors(t);
    await begin(author, "juniper", "Our brand");
    await audit(author, "console-brand-empty");
    await field(author, "Colour").fill("#12");
    await refusedAt(author, "Colour", "Expected a colour");
    await field(author, "Address of the logo").fill("images/logo.png");
    await refusedAt(author, "Address of the logo", "address on the web");
    await audit(author, "console-brand-failing");
    await field(author, "Colour").fill("Gold");
    await field(author, "Address of the logo").fill(LOGO_URL);
    await saved(author);
    const shown = preview(author).locator(`img[src="${LOGO_URL}"]`);
    assert.equal(await shown.evaluate((image) => image.decode().then(() => image.naturalWidth)), 120);
    const colourOf = (name) =>
      preview(author)
        .getByRole("link", { name })
        .evaluate((it) => getComputedStyle(it).color);
    assert.equal(await colourOf("Choose a new password"), "rgb(0, 0, 0)");
    await audit(author, "console-brand");

    await open(author, "Review and publish");
    await sees(author, "send the address of this page to another editor");
    await second.goto(author.url());
    await second.locator("ins", { hasText: "#ffd700" }).first().waitFor();
    await preview(second, "The mail that is live").locator("[style*='#4a54e1']").waitFor();
    await preview(second, "The mail with this draft").locator("[style*='#ffd700']").waitFor();
    await audit(second, "console-review-brand");
    await approveAndPublish(author, second);
    await rollOut(second);
    await sees(second, "The rollout is in force");
    await audit(second, "console-version-branded");
    for (const { html } of [await signupMail("juniper", "ja"), await signInMail("juniper", "de")]) {
      assert(html.includes(LOGO_URL) && html.includes("#ffd700") && !html.includes("#3f48cc"), html);
    }
    await rollBack(second);
    assert(!(await signInMail("juniper", "de")).html.includes(LOGO_URL));
  });

  test("a designer's HTML is mended until it is whole, and every language keeps its translation", async (t) => {
    const [author, second] = await editors(t);
    await begin(author, "juniper", "designed");
    await open(author, "Design");
    // The browser is expected to complain of the picture that is not on the web.
    author.removeAllListeners("console");
    const html = field(author, "The design’s HTML");
    const refused = (text) => refusedAt(author, "The design’s HTML", text);
    await html.fill("<mjml><mj-body>Hello</mj-body></mjml>");
    await refused("this is MJML");
    await html.fill(DESIGN);
    await refused("has no place for the mail's own text");
    await refused("Line 4: images/logo.png would not load");
    await refused("Line 5: nothing fills in *|FNAME|*");
    await refused("Line 6: the link");
    await audit(author, "console-design-failing");

    await insertOver(author, html, "<h1>Hi *|FNAME|*, welcome to the club</h1>", "The mail’s own text");
    await insertOver(author, html, "images/logo.png", "Logo’s address");
    await html.fill((await html.inputValue()).replace('"#"', '"https://juniper.example"'));
    await sees(author, "give its address under Colour and logo");
    await open(author, "Colour and logo");
    await field(author, "Address of the logo").fill(LOGO_URL);
    await saved(author);
    await open(author, "Design");
    await sees(author, "“Juniper Ltd, 1 Example Street” is not translated");
    await audit(author, "console-design");

    await open(author, "Review and publish");
    await sees(author, "https://juniper.example");
    await audit(author, "console-review-design");
    await author.setViewportSize({ width: 1280, height: 800 });
    assert((await author.evaluate(() => document.body.scrollHeight)) < 2000);
    await approveAndPublish(author, second);
    await rollOut(second);
    const { html: sent, subject, code } = await signupMail("juniper", "ja");
    assert.match(subject, /コード/);
    for (const part of ["#fdf6e3", LOGO_URL, code, "メールアドレス"]) assert(sent.includes(part), part);
    await rollBack(second);
  });

  test("English HTML for a whole mail is refused until one language is kept, and the rollout asks", async (t) => {
    const [author, second] = await editors(t);
    await begin(author, "juniper", "english");
    await open(author, "Design");
    await choose(author, "Kind of mail", "Signup");
    await open(author, "Signup");
    await field(author, "The mail’s HTML").fill(
      "<h1>Welcome to the club</h1><p>{{ code }}</p><p>Until {{ local_expires_at }}</p>",
    );
    await refusedAt(author, "The mail’s HTML", "47 languages would lose their translation");
    await open(author, "Languages");
    await audit(author, "console-languages");
    await author.getByRole("combobox", { name: "For", exact: true }).last().selectOption("Only Signup");
    await pressAndAgree(author, "Keep only English");
    await open(author, "Review and publish");
    await sees(author, "47 languages would be lost");
    await approveAndPublish(author, second);
    await rollOut(second);
    await sees(second, "47 languages would be lost");
    await audit(second, "console-rollout-question");
    assert.match((await signupMail("juniper", "ja")).subject, /コード/);
    await press(second, "Roll out all the same");
    const { subject, html } = await signupMail("juniper", "ja");
    assert(subject.includes("verification code") && html.includes("Welcome to the club"));
    await rollBack(second);
  });

  test("mail of an older form takes a colour as it is, and a design once it is brought to the newest", async (t) => {
    const [author] = await editors(t);
    await draftOf(author, "/templates/juniper/password_reset/v1", "older");
    await open(author, "Colour and logo");
    await field(author, "Colour").fill("teal");
    await preview(author).locator("[style*='background:#008080']").waitFor();
    await open(author, "Design");
    await sees(author, "Password reset is of an older form");
    await audit(author, "console-design-older");
    await pressAndAgree(author, "Bring all mail to the newest form");
    assert.equal(await author.getByText("older form").count(), 0);
    await preview(author).locator(".edge[style*='background:#008080']").waitFor();
    await discard(author);
  });

  test("a sentence with a gap is refused at its field", async (t) => {
    const [author] = await editors(t);
    await begin(author, "juniper", "gaps");
    await open(author, "Wording");
    for (const [kind, name, typed, why] of [
      ["Password reset", "Button", "", "It has no words"],
      ["Email changed", "New address", "It is new.", "must hold {address}"],
      ["Password changed", "Changed at", "Just now.", "must hold {time}"],
      ["Signup", "Code label", "Your label", "must hold {label}"],
      ["Signup", "Intro", "Hi {name}, here it is.", "not everyone gives a name"],
    ]) {
      if (!author.url().includes(kind.toLowerCase().replace(" ", "_")))
        await choose(author, "Kind of mail", kind);
      const before = await field(author, name).inputValue();
      await field(author, name).fill(typed);
      await refusedAt(author, name, why);
      await field(author, name).fill(before);
      await saved(author);
    }
    await discard(author);
  });

  test("a new language has a field for every word, and a wrong code gets the right one", async (t) => {
    const [author, second] = await editors(t);
    await begin(author, "juniper", "welsh");
    const add = async (typed, scope) => {
      await open(author, "Languages");
      await author.getByLabel("Its name or code").fill(typed);
      await author.getByRole("combobox", { name: "For", exact: true }).first().selectOption(scope);
      await press(author, "Add the language");
    };
    await choose(author, "Kind of mail", "Signup");
    for (const [typed, meant] of Object.entries({ cz: "its language is cs", jp: "its language is ja" })) {
      await add(typed, "Only Signup");
      await sees(author, meant);
    }
    await audit(author, "console-languages-failing");
    await add("nn", "Only Signup");
    await sees(author, "Passes");

    await add("Welsh", "Only Signup");
    await sees(author, "Some fields are not translated yet");
    await audit(author, "console-translation");
    await field(author, "Intro").fill("Croeso i {brnad}");
    await refusedAt(author, "Intro", "Nothing fills in {brnad}");
    await author.reload();
    assert.equal(await field(author, "Intro").inputValue(), "Croeso i {brnad}");
    for (const each of await author.locator(".field").all()) {
      const placeholders = (await each.locator("small").textContent()).match(/\{\w+\}/g) ?? [];
      await each.getByRole("textbox").fill([...placeholders, "gair"].join(" "));
    }
    await saved(author);
    await approveAndPublish(author, second);
    await rollOut(second);
    const { body, subject } = await signupMail("juniper", "cy");
    assert.match(body, /10 gair/);
    assert.doesNotMatch(subject + body, /minutes|code|email|M0\d/i);
    second.once("dialog", (dialog) => dialog.accept());
    await rollBack(second);
  });
});
