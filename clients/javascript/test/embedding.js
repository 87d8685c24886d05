import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  button,
  element,
  enterCode,
  host,
  newPage,
  openSignup,
  sees,
  sleepTab,
  STATUS_URL,
} from "./support/browser.js";
import { backend, mail, newAddress, valueOf } from "./support/stack.js";

describe("the element in a page", () => {
  for (const { state, lang, locale, start, sent, inMail } of [
    {
      state: "portuguese",
      lang: "pt-BR",
      locale: "en-US",
      start: "Enviar código",
      sent: "Enviamos um código",
      inMail: "Digite este código",
    },
    {
      state: "spanish",
      lang: "",
      locale: "es-MX",
      start: "Enviar código",
      sent: "Enviamos un código",
      inMail: "Introduce este código",
    },
    {
      state: "fallback-language",
      lang: "is",
      locale: "is-IS",
      start: "Send me a code",
      sent: "We sent a code",
      inMail: "Enter this code",
    },
  ]) {
    test(`speaks the mail's language with lang="${lang}" in a browser set to ${locale}`, async (t) => {
      const page = await newPage(t, { locale });
      const email = newAddress();
      await host(page, element(), { lang });
      await page.getByRole("textbox").fill(email);
      await button(page, start).click();
      await sees(page, sent);
      assert((await mail(email)).body.includes(inMail));
      // The audit asks the test's own page for a language too.
      await page.evaluate((tag) => (document.documentElement.lang ||= tag), locale);
      await audit(page, state);
    });
  }

  test("follows a change of the page's language, also from inside a shadow tree", async (t) => {
    const page = await newPage(t);
    const script = `widget.attachShadow({ mode: "open" }).append(widget.lastChild)`;
    await host(page, `<div id="widget">${element()}</div>`, { script });
    await page.getByRole("textbox").fill("ana@");
    for (const [selector, lang, title] of [
      ["html", "pt", "Verifique seu e-mail"],
      ["main", "es", "Verifica tu correo"],
      ["onceword-verify", "en", "Verify your email"],
    ]) {
      await page.locator(selector).evaluate((node, lang) => (node.lang = lang), lang);
      await sees(page, title);
    }
    assert.equal(await page.getByRole("textbox").inputValue(), "ana@");
  });

  test("takes its theme from CSS properties and the page's colour scheme", async (t) => {
    const { page } = await openSignup(t);
    const background = (target) => target.evaluate((node) => getComputedStyle(node).backgroundColor);
    assert.equal(await background(page.getByRole("group")), "rgb(255, 255, 255)");
    await page.emulateMedia({ colorScheme: "dark" });
    assert.equal(await background(page.getByRole("group")), "rgb(26, 28, 36)");
    await page.evaluate(() => document.body.style.setProperty("--onceword-accent", "rgb(1, 2, 3)"));
    assert.equal(await background(button(page, "Verify")), "rgb(1, 2, 3)");
  });

  test("shows markup from the server as text", async (t) => {
    const { page } = await openSignup(t);
    const markup = { email_hint: "<img src=x>***@example.com", code_label: "<i>K7</i>" };
    await page.route(STATUS_URL, async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, json: { ...(await response.json()), ...markup } });
    });
    await sleepTab(page, 1);
    for (const text of Object.values(markup)) await sees(page, text);
    assert.equal(await page.locator("img, i").count(), 0);
  });

  test("takes a handed-over code, which has no label, and follows a resend's other length", async (t) => {
    const page = await newPage(t);
    const email = "carla.souza@mail.a-rather-long-university-name.example.com";
    const existing_code = { code: "012345678901", expires_at: "2999-01-01T00:00:00Z" };
    const { session_token } = valueOf(await backend.start({ email, existing_code }));
    await host(page, element(`session="${session_token}"`));
    await page.getByLabel("12-digit code").fill(existing_code.code);
    assert(await page.getByText("Look for the email").isHidden());
    assert(await page.locator("input").evaluate((input) => input.scrollWidth <= input.clientWidth));
    await audit(page, "handed-over");

    await sleepTab(page, 60);
    await button(page, "Send a new code").click();
    await enterCode(page, (await mail(email)).code);
    await sees(page, "Email verified");
  });
});
