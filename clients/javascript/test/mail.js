// The built-in mail, as `onceword templates preview` writes it.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import axe from "axe-core";
import { newContext } from "./support/launch.js";

/** One for each layout. The other kinds differ from these only in words. */
const KINDS = ["signup", "password_reset", "email_changed", "invitation", "confirm_action", "no_account"];
const LOGO_URL = "https://images.example.com/logo.svg";
const WIDE_LOGO = `<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="80">
  <rect width="1200" height="80" rx="20" fill="#134"/></svg>`;
const LONG_WORD = "Donaudampfschifffahrtsgesellschaftskapitänswitwe";

/** By language: the HTML of one kind, with the longest values that are likely. */
async function previews(t, kind, ...flags) {
  const folder = await mkdtemp(join(tmpdir(), "onceword-mail-"));
  t.after(() => rm(folder, { recursive: true }));
  const command = ["templates", "preview", `${kind}:onceword-3`, "--out", folder, ...flags];
  command.push("--time-zone", "Australia/Eucla", "--link", `https://app.example.com/r?t=${"x".repeat(90)}`);
  command.push("--variable", `name=${LONG_WORD}`);
  if (kind === "invitation")
    command.push("--variable", `organization=${LONG_WORD}`, "--code", "W".repeat(60));
  if (kind === "confirm_action") command.push("--code", "WWWW-WWWW-WWW");
  const { stdout } = await promisify(execFile)(
    "cargo",
    ["run", "-q", "--locked", "--bin", "onceword", "--", ...command],
    {
      cwd: fileURLToPath(new URL("../../..", import.meta.url)),
      env: {
        ...process.env,
        ONCEWORD__BRAND__NAME: `Acme ${LONG_WORD}`,
        ONCEWORD__BRAND__COLOR: "gold",
        ONCEWORD__BRAND__LOGO_URL: LOGO_URL,
        ONCEWORD__BRAND__SITE_URL: "https://example.com",
        ONCEWORD__BRAND__SUPPORT_URL: "https://example.com/help",
      },
    },
  );
  const paths = stdout.split("\n").filter((path) => path.endsWith(".html"));
  const language = (path) => basename(path, ".html").split("onceword-3-")[1];
  return new Map(
    await Promise.all(paths.map(async (path) => [language(path), await readFile(path, "utf8")])),
  );
}

async function phone(t, { showsImages = true } = {}) {
  const context = await newContext("chromium", { viewport: { width: 320, height: 640 } });
  t.after(() => context.close());
  const page = await context.newPage();
  await page.route("**", (route) =>
    showsImages && route.request().url() === LOGO_URL
      ? route.fulfill({ contentType: "image/svg+xml", body: WIDE_LOGO })
      : route.abort(),
  );
  return page;
}

/** The elements that are wider than their box, or reach past the screen. */
function overflowing() {
  const overflows = (element) => {
    const { left, right } = element.getBoundingClientRect();
    return left < 0 || right > 320 || element.scrollWidth > element.clientWidth + 1;
  };
  return [...document.querySelectorAll("html, body *")]
    .filter(overflows)
    .map((it) => it.outerHTML.slice(0, 80));
}

describe("the built-in mail at 320 px", () => {
  for (const kind of KINDS) {
    test(`fits in every language: ${kind}`, async (t) => {
      const [page, mails] = [await phone(t), await previews(t, kind)];
      assert.equal(mails.size, 48);
      // Dark mode adds a border to the logo, so it is the wider of the two.
      await page.emulateMedia({ colorScheme: "dark" });
      for (const [language, html] of mails) {
        await page.setContent(html);
        assert(await page.evaluate(() => document.images[0].naturalWidth), "the logo did not load");
        assert.deepEqual(await page.evaluate(overflowing), [], language);
      }
    });
  }

  for (const kind of ["signup", "password_reset", "email_changed"]) {
    test(`can be read in light and dark with images blocked, and right to left: ${kind}`, async (t) => {
      const [page, mails] = [
        await phone(t, { showsImages: false }),
        await previews(t, kind, "--locale", "he"),
      ];
      await page.setContent(mails.get("he"));
      assert.deepEqual(await page.evaluate(overflowing), []);
      const directionOf = (text) =>
        page
          .getByText(text)
          .last()
          .evaluate((it) => getComputedStyle(it).direction);
      assert.equal(await directionOf(/[א-ת]/), "rtl");
      assert.equal(await directionOf(/40721593|https:|\*\*\*@/), "ltr");

      // axe does not measure an image's alternative text, so a twin with the same style stands in for it.
      await page.locator("img").evaluate((image) => {
        const twin = Object.assign(document.createElement("span"), {
          textContent: image.alt,
          className: image.className,
        });
        twin.style.cssText = image.style.cssText;
        image.replaceWith(twin);
      });
      await page.evaluate(axe.source);
      for (const colorScheme of ["light", "dark"]) {
        await page.emulateMedia({ colorScheme });
        const { violations, incomplete } = await page.evaluate(() =>
          window.axe.run({ runOnly: ["wcag2a", "wcag2aa"] }),
        );
        const found = [...violations, ...incomplete].flatMap(({ nodes }) =>
          nodes.map((node) => node.failureSummary),
        );
        assert.deepEqual(found, [], colorScheme);
      }
    });
  }
});
