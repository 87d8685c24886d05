import assert from "node:assert/strict";
import { join } from "node:path";
import axe from "axe-core";
import { acceptRenumberedNavigations, newContext } from "./launch.js";
import { madeUp } from "./network.js";
import { advanceServerClock, backend, env, mail, newAddress, valueOf } from "./stack.js";
import { DEADLINE_MS } from "./wait.js";

export { BROWSERS, EVERY_BROWSER } from "./launch.js";

const PHONE = { width: 320, height: 720 };
const DESKTOP = { width: 1024, height: 800 };

/**
 * A page in a profile of its own, whose `Date` stands still like the server's clock. The test fails
 * if a script throws, the Content-Security-Policy blocks anything, or the page asks another host.
 * `browser` is one of `BROWSERS`; the other options are those of Playwright's `newContext`.
 */
export async function newPage(t, { browser = "chromium", ...options } = {}) {
  const context = await newContext(browser, { baseURL: env.DEMO_URL, viewport: PHONE, ...options });
  context.setDefaultTimeout(DEADLINE_MS);
  await context.clock.setFixedTime(Date.now());
  const page = await context.newPage();
  if (browser === "firefox") acceptRenumberedNavigations(page);
  const faults = [];
  // Firefox reports a proxy's error page, which has no CORS headers, as if a script had thrown.
  page.on(
    "pageerror",
    ({ message }) => /Same Origin Policy.*Status code: 502/.test(message) || faults.push(message),
  );
  page.on(
    "request",
    (request) => new URL(request.url()).hostname === "127.0.0.1" || faults.push(request.url()),
  );
  page.on(
    "console",
    (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** Makes up a file, at the example's origin unless the path names another, until the path is used again. */
export function publish(path, type, body, headers = {}) {
  madeUp.set(new URL(path, env.DEMO_URL).href, {
    headers: { "Content-Type": `${type}; charset=utf-8`, "Cache-Control": "no-store", ...headers },
    body,
  });
}

/**
 * Shows a page of the test's own, at the example's origin (which CORS admits) and under a strict policy.
 * It has the example's style sheet, unless `css` is given. `origin` puts it elsewhere.
 */
export async function host(page, body, { script = "", lang = "en", css, origin = env.DEMO_URL } = {}) {
  const policy =
    `default-src 'none'; script-src 'self' ${env.ONCEWORD_URL}; connect-src 'self' ${env.ONCEWORD_URL}; ` +
    "style-src 'self'; img-src 'self'; require-trusted-types-for 'script'; trusted-types 'none'";
  const recordEvents = `window.events = [];
    for (const name of ["verified", "restart", "refused"]) {
      addEventListener(name, ({ type, detail }) => events.push({ type, detail }));
    }`;
  const html = `<!doctype html><html ${lang && `lang="${lang}"`}><meta charset="utf-8"><title>Sign up</title>
    <meta name="viewport" content="width=device-width"><link rel="icon" href="/icon.svg">
    <link rel="stylesheet" href="${css === undefined ? "/style.css" : "/host.css"}"><script defer src="/host.js"></script>
    <script src="/events.js"></script><main>${body}</main>`;
  const headers = { "Content-Security-Policy": policy };
  publish(`${origin}/host`, "text/html", html, headers);
  publish(`${origin}/events.js`, "text/javascript", recordEvents);
  publish(`${origin}/host.css`, "text/css", css);
  publish(`${origin}/host.js`, "text/javascript", script);
  await page.goto(`${origin}/host`);
}

export const SCRIPT_URL = `${env.ONCEWORD_URL}/v1/onceword.js`;
export const STATUS_URL = `${env.ONCEWORD_URL}/v1/signup/verification`;

export function element(attributes = "") {
  return `<script src="${SCRIPT_URL}"></script><onceword-verify ${attributes}></onceword-verify>`;
}

/** A signup that a backend started, on screen, with its mail in the inbox. */
export async function openSignup(t, options) {
  const email = newAddress();
  const started = valueOf(await backend.start({ email }));
  const { code } = await mail(email);
  const page = await newPage(t, options);
  await host(page, element(`session="${started.session_token}"`));
  await sees(page, "We sent a code to");
  return { page, email, code, started, session: backend.session(started.session_token) };
}

export async function sees(page, text) {
  try {
    await page.getByText(text).filter({ visible: true }).first().waitFor();
  } catch (cause) {
    throw new Error(`"${text}" is not on the page:\n${await page.locator("body").ariaSnapshot()}`, { cause });
  }
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const codeInput = (page) => page.getByLabel("8-digit code");

export async function enterCode(page, code) {
  await codeInput(page).fill(code);
  await button(page, "Verify").click();
}

/** The details of the element's events of one type, so far. */
export function eventsOf(page, type) {
  return page.evaluate((type) => window.events.filter((e) => e.type === type).map((e) => e.detail), type);
}

/** Time passes for the server and the page while hardly a timer fires, and then the tab wakes. */
export async function sleepTab(page, seconds) {
  await advanceServerClock(seconds);
  await page.clock.setFixedTime((await page.evaluate(() => Date.now())) + seconds * 1000);
  await page.clock.fastForward(600);
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
}

/** The request reaches the server and takes effect, but its answer never comes back. */
export function loseAnswers(page, url) {
  return page.route(url, async (route) => {
    // Firefox shows its preflights here too.
    if (route.request().method() === "OPTIONS") return route.continue();
    await route.fetch();
    await route.abort("connectionreset");
  });
}

const WCAG_22_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"];

/**
 * Checks the state on screen at 320 px, in light and dark: no WCAG 2.2 AA violation, and no sideways
 * scrolling. With SCREENSHOT_DIR set, it also saves the state in Chromium, at two widths.
 */
export async function audit(page, state) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations, passes } = await page.evaluate(
      (tags) => window.axe.run({ runOnly: tags, preload: false }),
      WCAG_22_AA,
    );
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.failureSummary}`));
    assert.deepEqual(found, [], `${state}, ${colorScheme}`);
    assert(passes.some(({ id }) => id === "color-contrast"));
    assert((await page.evaluate(() => document.documentElement.scrollWidth)) <= PHONE.width, state);

    // In Firefox a screenshot adds a style to the page, which the policy refuses.
    if (!process.env.SCREENSHOT_DIR || page.context().browser().browserType().name() !== "chromium") continue;
    for (const [size, viewport] of Object.entries({ desktop: DESKTOP, phone: PHONE })) {
      await page.setViewportSize(viewport);
      const path = join(process.env.SCREENSHOT_DIR, `${state}.${size}.${colorScheme}.png`);
      await page.screenshot({ path, fullPage: true, caret: "initial" });
    }
  }
}
