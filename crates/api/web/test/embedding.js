import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import {
  audit,
  button,
  element,
  enterCode,
  host,
  newPage,
  openSignup,
  SCRIPT_URL,
  sees,
  sleepTab,
  STATUS_URL,
} from "./support/browser.js";
import { backend, env, mail, newAddress, valueOf } from "./support/stack.js";

const GUIDE = await readFile(new URL("../../../../docs/frontend.md", import.meta.url), "utf8");

/** The guide's first code block in this language, pointed at the test's stack. */
function fromGuide(language) {
  const [, block] = GUIDE.match(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s"));
  return block.replaceAll("https://onceword.example.com", env.ONCEWORD_URL);
}

/** Plays the application's backend, and gives the address that the page's proof redeems to. */
async function redeemedBy(page, act) {
  await page.route(`${env.DEMO_URL}/api/signup`, (route) => route.fulfill({ status: 204 }));
  const [request] = await Promise.all([page.waitForRequest(`${env.DEMO_URL}/api/signup`), act()]);
  return valueOf(await backend.redeemProof(request.postDataJSON().proof)).email;
}

describe("the element in a page", () => {
  test("works as the guide's five lines", async (t) => {
    const lines = fromGuide("html");
    assert.equal(lines.trim().split("\n").length, 5);
    const page = await newPage(t);
    await page.route(`${env.DEMO_URL}/five`, (route) =>
      route.fulfill({ contentType: "text/html", body: lines }),
    );
    await page.goto("/five");
    const email = newAddress();
    await page.getByLabel("Email address").fill(email);
    await button(page, "Send me a code").click();
    assert.equal(await redeemedBy(page, async () => enterCode(page, (await mail(email)).code)), email);
  });

  test("works as the guide's React component, loaded as a module, when its session changes", async (t) => {
    const contents = `${fromGuide("jsx")}
      import { StrictMode } from "react";
      import { createRoot } from "react-dom/client";
      const root = createRoot(document.getElementById("root"));
      window.show = (session) => root.render(<StrictMode><Verify session={session} /></StrictMode>);`;
    const stdin = { contents, loader: "jsx", resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
    const { outputFiles } = await build({ stdin, bundle: true, jsx: "automatic", write: false });
    const page = await newPage(t);
    const body = `<script type="module" src="${SCRIPT_URL}"></script><div id="root"></div>`;
    await host(page, body, { script: outputFiles[0].text });

    const email = "bea@example.org";
    for (const [address, hint] of [
      [newAddress(), "a***@example.com"],
      [email, "b***@example.org"],
    ]) {
      const { session_token } = valueOf(await backend.start({ email: address }));
      await page.evaluate((session) => window.show(session), session_token);
      await sees(page, hint);
    }
    assert.equal(await redeemedBy(page, async () => enterCode(page, (await mail(email)).code)), email);
  });

  for (const { state, lang, locale, start, sent, inMail } of [
    {
      state: "portuguese",
      lang: "pt-PT",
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
      lang: "de",
      locale: "de-DE",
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
