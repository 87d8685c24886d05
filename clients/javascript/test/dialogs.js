import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { BROWSERS, button, newPage, publish, SCRIPT_URL, sees } from "./support/browser.js";
import { mail, newAddress } from "./support/stack.js";
import { think } from "./support/steps.js";

const focusTrap = (options) => `import { createFocusTrap } from "focus-trap";
  box.innerHTML = content;
  createFocusTrap(box, { delayInitialFocus: false, ...${JSON.stringify(options)} }).activate();`;

/** Each opens a dialog around the markup in `content`. */
const LIBRARIES = {
  "a Radix dialog": `import * as Dialog from "@radix-ui/react-dialog";
    import { createElement as h } from "react";
    import { createRoot } from "react-dom/client";
    const inside = [h(Dialog.Title, null, "Join"), h("div", { dangerouslySetInnerHTML: { __html: content } })];
    const dialog = h(Dialog.Portal, null, h(Dialog.Overlay), h(Dialog.Content, null, ...inside));
    createRoot(box).render(h(Dialog.Root, { open: true }, dialog));`,
  "focus-trap": focusTrap({}),
  "focus-trap that looks into shadow trees": focusTrap({ tabbableOptions: { getShadowRoot: true } }),
  "Bootstrap's modal": `import Modal from "bootstrap/js/dist/modal.js";
    box.innerHTML = '<div class="modal" tabindex="-1"><div class="modal-dialog">' + content + "</div></div>";
    new Modal(box.firstChild, { backdrop: false }).show();`,
};

const ELEMENT = "<onceword-verify></onceword-verify>";
const CLOSE = "<button>Close</button>";
const CONTROLS = ["code", "Verify", "Send a new code", "Use a different address"];

/** A dialog's content, and the round that Tab makes on the code screen. */
const PLACES = {
  last: [CLOSE + ELEMENT, [...CONTROLS, "Close"]],
  first: [ELEMENT + CLOSE, [...CONTROLS, "Close"]],
  alone: [ELEMENT, CONTROLS],
};

async function bundle(contents) {
  const stdin = { contents, resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
  return (await build({ stdin, bundle: true, write: false, minify: true })).outputFiles[0].text;
}

/** The libraries write styles and markup, so this page has no Content-Security-Policy. */
async function openDialog(page, script, content) {
  const html = `<!doctype html><html lang="en"><link rel="icon" href="/icon.svg"><script src="${SCRIPT_URL}"></script>
    <button>Before</button><div id="box"></div><button>After</button><script src="/dialog.js"></script>`;
  publish("/dialog", "text/html", html);
  publish("/dialog.js", "text/javascript", `const content = ${JSON.stringify(content)}; ${script}`);
  await page.goto("/dialog");
}

/** The name of the input that has the focus, or the text of the button. */
function focused(page) {
  return page.evaluate(() => {
    const control = document.activeElement.shadowRoot?.activeElement ?? document.activeElement;
    return control.name || control.textContent;
  });
}

async function stops(page, key, count) {
  const found = [];
  while (found.length < count) {
    await page.keyboard.press(key);
    found.push(await focused(page));
  }
  return found;
}

async function tabTo(page, name) {
  for (let presses = 0; presses < 3 && (await focused(page)) !== name; presses++) {
    await page.keyboard.press("Tab");
  }
  assert.equal(await focused(page), name);
}

describe("the element in a dialog", () => {
  for (const browser of BROWSERS) {
    for (const [library, source] of Object.entries(LIBRARIES)) {
      test(`takes a signup by keyboard, and Tab goes round both ways, under ${library} in ${browser}`, async (t) => {
        const [page, email, script] = [await newPage(t, { browser }), newAddress(), await bundle(source)];
        await openDialog(page, script, PLACES.last[0]);
        await sees(page, "Enter your address");
        await tabTo(page, "email");
        await page.keyboard.type(email);
        await tabTo(page, "Send me a code");
        await page.keyboard.press("Enter");
        await sees(page, "Check your email");

        for (const [place, [content, round]] of Object.entries(PLACES)) {
          await openDialog(page, script, content);
          await button(page, "Verify").waitFor();
          await tabTo(page, "code");
          assert.deepEqual(await stops(page, "Tab", round.length), [...round.slice(1), "code"], place);
          assert.deepEqual(await stops(page, "Shift+Tab", round.length), round.toReversed(), place);
        }

        await think(page);
        await page.keyboard.type(`${(await mail(email)).code}\n`);
        await sees(page, "Email verified");
        await tabTo(page, "Use a different address");
      });
    }

    test(`adds no stop to a page without one, and keeps the page's own tabindex, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      const show = (content) => openDialog(page, "box.innerHTML = content", content);
      await show(ELEMENT);
      await button(page, "Before").focus();
      assert.deepEqual(await stops(page, "Tab", 3), ["email", "Send me a code", "After"]);
      assert.deepEqual(await stops(page, "Shift+Tab", 3), ["Send me a code", "email", "Before"]);
      await show('<onceword-verify tabindex="-1"></onceword-verify>');
      assert.equal(await page.locator("onceword-verify").getAttribute("tabindex"), "-1");
    });
  }
});
