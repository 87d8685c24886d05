import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  BROWSERS,
  button,
  element,
  enterCode,
  eventsOf,
  host,
  loseAnswers,
  newPage,
  sees,
  sleepTab,
} from "./support/browser.js";
import { fromGuide } from "./support/guide.js";
import { APPS_URL, backendOf, mail, newAddress, valueOf } from "./support/stack.js";
import { addressInput, hasFocus, start, START_URL, think } from "./support/steps.js";
import { verifier } from "./support/verifier.js";
import { waitFor } from "./support/wait.js";

const FAILED = "The security check failed";
const UNAVAILABLE = "The security check isn’t available";

const HOOK = fromGuide("js", '"challenge"');
/** `asked` outlives a reload. A test puts other behaviour in `next`. */
const TOKENS = `function freshToken() {
  sessionStorage.asked = Number(sessionStorage.asked ?? 0) + 1;
  const answer = window.next ?? (() => "good " + crypto.randomUUID());
  window.next = undefined;
  return answer();
}`;
const PUZZLES = `${HOOK} solvers = []; freshToken = () => new Promise((resolve) => solvers.push(resolve));`;

const guarded = await backendOf("guarded");
const countMessages = async (email) => valueOf(await guarded.searchMessages({ email })).messages.length;
const timesAsked = (page) => page.evaluate(() => Number(sessionStorage.asked));

const show = (page, script) => host(page, element('app="guarded"'), { script, origin: APPS_URL });

async function open(t, script = HOOK + TOKENS, options = {}) {
  const page = await newPage(t, options);
  await show(page, script);
  return { page, email: newAddress() };
}

async function pressAgain(page) {
  await think(page);
  await button(page, "Send me a code").click();
}

async function waitsForPuzzle(page, number) {
  await waitFor(`puzzle ${number}`, async () => (await page.evaluate("solvers.length")) === number);
  await page.clock.fastForward(3000);
  await sees(page, "Waiting for the security check");
}

describe("a challenge", () => {
  for (const browser of BROWSERS) {
    test(`that fails is said so, and passes with a fresh token, in ${browser}`, async (t) => {
      const { page, email } = await open(t, `${HOOK}${TOKENS} next = () => "bad";`, { browser });
      await start(page, email);
      await sees(page, FAILED);
      await audit(page, "challenge-failed");
      assert.equal(await countMessages(email), 0);
      await pressAgain(page);
      await enterCode(page, (await mail(email)).code);
      await sees(page, "Email verified");
      assert.equal(await timesAsked(page), 2);
    });
  }

  test("whose verifier is down is said so, and no token is sent twice", async (t) => {
    const { page, email } = await open(t);
    const sent = [];
    page.on(
      "request",
      (request) => request.url() === START_URL && sent.push(request.postDataJSON().challenge_token),
    );
    t.after(() => (verifier.isDown = false));
    verifier.isDown = true;
    await start(page, email);
    await sees(page, UNAVAILABLE);
    verifier.isDown = false;
    await pressAgain(page);
    await sees(page, "We sent a code to");
    const tokens = sent.filter(Boolean);
    assert.deepEqual([tokens.length, new Set(tokens).size], [2, 2]);
    assert.deepEqual(
      (await eventsOf(page, "refused")).map(({ code }) => code),
      ["CHALLENGE_UNAVAILABLE"],
    );
  });

  test("is not asked again for a start whose answer was lost", async (t) => {
    const { page, email } = await open(t);
    await loseAnswers(page, START_URL);
    // The first answer hangs, so that the element has not given up by the time of the reload.
    await page.route(START_URL, (route) => route.fetch(), { times: 1 });
    await start(page, email);
    await mail(email);
    await page.reload();
    await sees(page, "We can’t reach the server");
    await page.unroute(START_URL);
    await pressAgain(page);
    await sees(page, "We sent a code to");
    assert.deepEqual([await timesAsked(page), await countMessages(email)], [1, 1]);
  });

  test("that the page lacks or breaks sends nothing", async (t) => {
    const { page, email } = await open(t, "");
    await start(page, email);
    await sees(page, UNAVAILABLE);
    await show(page, `${HOOK}${TOKENS} next = () => Promise.reject("blocked");`);
    await start(page, email);
    await sees(page, UNAVAILABLE);
    assert.equal(await countMessages(email), 0);
  });

  test("sends the code when it is solved, however long that takes", async (t) => {
    const { page, email } = await open(t, PUZZLES);
    await start(page, email);
    await waitsForPuzzle(page, 1);
    await page.clock.fastForward(33_000);
    await sleepTab(page, 300);
    await audit(page, "challenge-waiting");
    await page.evaluate(`solvers[0]("good and slow")`);
    await sees(page, "We sent a code to");
    assert.equal(await countMessages(email), 1);
  });

  test("that never ends can be asked for again, or left to correct the address", async (t) => {
    const { page, email } = await open(t, PUZZLES);
    const typo = newAddress();
    await start(page, typo);
    await waitsForPuzzle(page, 1);
    await pressAgain(page);
    await waitsForPuzzle(page, 2);
    await button(page, "Use a different address").click();
    assert.equal(await addressInput(page).inputValue(), typo);
    assert(await hasFocus(addressInput(page)));
    await start(page, email);
    await waitsForPuzzle(page, 3);
    await page.evaluate(`solvers.forEach((solve, index) => solve("good puzzle " + index))`);
    await sees(page, `We sent a code to ${email}`);
    assert.deepEqual([await countMessages(typo), await eventsOf(page, "restart")], [0, []]);
  });

  test("is no longer waited for after a reset of the form", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const script = `${HOOK}${TOKENS} next = () => new Promise(() => {});`;
    await host(page, `<form>${element('app="guarded" name="proof"')}</form>`, { script, origin: APPS_URL });
    await start(page, newAddress());
    await page.evaluate(() => document.forms[0].reset());
    await think(page);
    await start(page, email);
    assert.equal(await timesAsked(page), 2);
    await mail(email);
  });

  test("that is solved after the element has gone sends nothing", async (t) => {
    const { page, email } = await open(
      t,
      `${HOOK}${TOKENS} next = () => new Promise((resolve) => (window.solve = resolve));`,
    );
    await start(page, email);
    const fetches = await page.locator("onceword-verify").evaluate(async (element) => {
      let count = 0;
      window.fetch = () => new Promise(() => count++);
      element.remove();
      window.solve("good but unwanted");
      await new Promise((resolve) => setTimeout(resolve));
      return count;
    });
    assert.equal(fetches, 0);
  });

  // Each stand-in has the calls that the vendor documents. Its first token is bad.
  const STAND_INS = {
    turnstile: `{ render: (_, { callback }) => (callback(token()), "id"), remove() {} }`,
    hcaptcha: `{ render: () => "id", reset() {}, execute: async () => ({ response: token() }) }`,
    grecaptcha: `{ ready: (callback) => callback(), execute: async () => token() }`,
  };
  test("gets a fresh token from each of the guide's snippets", async (t) => {
    const page = await newPage(t);
    for (const [vendor, standIn] of Object.entries(STAND_INS)) {
      const [, snippet] = fromGuide("html", `${vendor}.re`).match(/<script>(.*)<\/script>/s);
      const tokens = `const tokens = ["bad", "good ${vendor}"], token = () => tokens.shift();`;
      const script = `sessionStorage.clear(); ${tokens} window.${vendor} = ${standIn}; ${snippet} ${HOOK}`;
      await show(page, script);
      await page.reload();
      await start(page, newAddress());
      await sees(page, FAILED);
      await pressAgain(page);
      await sees(page, "Check your email");
      assert.equal(verifier.tokens.at(-1), `good ${vendor}`);
    }
  });
});
