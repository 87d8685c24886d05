import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  BROWSERS,
  button,
  codeInput,
  element,
  enterCode,
  host,
  newPage,
  sees,
} from "./support/browser.js";
import { CATALOGUES } from "./support/languages.js";
import { mail, newAddress, otherThan } from "./support/stack.js";
import { addressInput, hasFocus, setLanguage, start } from "./support/steps.js";

const CENTERED = "main { display: grid; place-items: center; min-height: 95vh }";
const PROSE =
  "<p>Join to keep your notes on every device, share them with your team, and find them again.</p>";

/** Each is a page around the element. `fontSize` and `width`, on a wide screen, are in pixels. */
const LAYOUTS = {
  dialog: {
    body: `<dialog aria-label="Sign up">${element()}</dialog>`,
    script: `document.querySelector("dialog").showModal()`,
  },
  centered: { body: `<div>${element()}</div>`, css: CENTERED },
  "small-root": { css: "html { font-size: 62.5% } body { font-size: 1.6rem }" },
  "small-root-and-body": { css: "html { font-size: 62.5% }", fontSize: 14, width: 364 },
  "large-text": { css: "body { font-size: 20px }", fontSize: 20, width: 520 },
  "size-property": { css: "main { --onceword-font-size: 18px }", fontSize: 18, width: 468 },
  "narrow-column": { css: "main { width: 240px }", width: 240 },
  "flex-row": {
    body: `${PROSE}<div>${element()}</div>`,
    css: "main { display: flex; flex-wrap: wrap; gap: 1em } p { flex: 1 12em }",
  },
  form: {
    body: `<form><fieldset><legend>Account</legend>${element('name="proof" required')}</fieldset></form>`,
    css: "form { display: inline-block }",
  },
  "dark-page": { css: `:root { color-scheme: dark } ${CENTERED}` },
  "css-reset": {
    css: `*, ::before, ::after { margin: 0; padding: 0; border: 0; font: inherit; box-sizing: border-box }
      body { line-height: 1; white-space: nowrap; text-align: center; text-transform: uppercase; letter-spacing: 2px }`,
  },
  "right-to-left-shadow-tree": {
    body: `<div id="widget" dir="rtl">${element()}</div>`,
    css: "#widget { float: right }",
    script: `widget.attachShadow({ mode: "open" }).append(widget.lastChild)`,
  },
};

async function assertFits(page, { fontSize = 16, width = 416 }, name) {
  const measure = () =>
    page.locator(".card").evaluate((card) => ({
      width: Math.round(card.getBoundingClientRect().width),
      fontSize: parseFloat(getComputedStyle(card).fontSize),
      direction: getComputedStyle(card).direction,
      overflows: [card, document.documentElement, ...document.querySelectorAll("dialog")].some(
        (box) => box.scrollWidth > box.clientWidth,
      ),
    }));
  await page.setViewportSize({ width: 1024, height: 800 });
  assert.deepEqual(await measure(), { width, fontSize, direction: "ltr", overflows: false }, name);
  await page.setViewportSize({ width: 320, height: 720 });
  const onPhone = await measure();
  assert(onPhone.width >= 240 && !onPhone.overflows, `${name}: ${JSON.stringify(onPhone)}`);
}

/** The words of the buttons that run over two lines. */
function brokenWords(page) {
  return page.locator("button").evaluateAll((buttons) =>
    buttons.flatMap(({ firstChild: text }) =>
      [...(text?.data ?? "").matchAll(/\p{L}+/gu)].flatMap(({ 0: word, index }) => {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1 ? [word] : [];
      }),
    ),
  );
}

const show = (page, { body = element(), css = "", script }) => host(page, body, { css, script });

describe("the element in a host's layout", () => {
  for (const browser of BROWSERS) {
    test(`is a whole card on a phone and on a wide screen, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      const email = newAddress();
      await show(page, {});
      await start(page, email);
      const { code } = await mail(email);
      await codeInput(page).waitFor();
      for (const [name, layout] of Object.entries(LAYOUTS)) {
        await t.test(name, async () => {
          await show(page, layout);
          await sees(page, "We sent a code to");
          await enterCode(page, otherThan(code).slice(1));
          await assertFits(page, layout, name);
          if (browser === "chromium") await audit(page, `layout-${name}`);
        });
      }
    });

    test(`keeps its buttons' words whole and doubles the digits at 200% text, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      const input = page.locator("input");
      const digitSize = () => input.evaluate((node) => parseFloat(getComputedStyle(node).fontSize));
      const keepsWordsWhole = async (key) => {
        for (const language of ["de", "nl", "fi", "fr", "en"]) {
          await setLanguage(page, language);
          await button(page, CATALOGUES[language][key]).waitFor();
          assert.deepEqual(await brokenWords(page), [], language);
        }
      };
      await show(page, { css: "html { font-size: 200% } body { margin: 16px }" });
      await keepsWordsWhole("start");
      await start(page, newAddress());
      await keepsWordsWhole("confirm");
      await codeInput(page).fill("00000000");
      assert(await input.evaluate((node) => node.scrollWidth <= node.clientWidth));
      if (browser === "chromium") await audit(page, "double-text");
      const doubled = await digitSize();
      await page.evaluate(() => (document.documentElement.style.fontSize = "100%"));
      assert(doubled >= 1.9 * (await digitSize()), `${doubled} px`);
    });

    test(`gives the focus to its input when a dialog opens or the page asks, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      await show(page, { body: LAYOUTS.dialog.body });
      await page.locator("dialog").evaluate((dialog) => dialog.showModal());
      assert(await hasFocus(addressInput(page)));
      await button(page, "Send me a code").focus();
      await page
        .locator("onceword-verify")
        .evaluate((element) => [document.activeElement.blur(), element.focus()]);
      assert(await hasFocus(addressInput(page)));
    });
  }
});
