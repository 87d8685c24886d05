import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  BROWSERS,
  button,
  codeInput,
  element,
  enterCode,
  host,
  newPage,
  sees,
  sleepTab,
} from "./support/browser.js";
import { backend, countMessages, env, mail, newAddress, valueOf } from "./support/stack.js";
import { addressInput, hold, openAnonymous, proofOn, start, START_URL } from "./support/steps.js";
import { waitFor } from "./support/wait.js";

const remount = (page) =>
  page.locator("onceword-verify").evaluate((old) => old.replaceWith(document.createElement(old.localName)));

const STORAGE = {
  forbidden() {
    const refuse = () => {
      throw new DOMException("The operation is insecure.", "SecurityError");
    };
    Object.defineProperty(window, "sessionStorage", { get: refuse });
    Object.defineProperty(window, "BroadcastChannel", { get: refuse });
  },
  "nearly full"() {
    Storage.prototype.setItem = (_, value) => {
      if (value) throw new DOMException("The quota is exceeded.", "QuotaExceededError");
    };
  },
};

/** Starts a signup whose mail goes out, while the page still waits for the answer. */
async function startUnanswered(page, email) {
  await page.route(START_URL, (route) => route.fetch(), { times: 1 });
  await start(page, email);
  return mail(email);
}

const startHeld = (page, email) => hold(page, START_URL, () => start(page, email));

function refuse(route) {
  const json = { status: 503, code: "SIGNUP_PAUSED", retryable: false };
  return route.fulfill({ status: 503, json, contentType: "application/problem+json" });
}

const isSending = (page) =>
  page.evaluate(() => Object.keys(sessionStorage).some((key) => key.endsWith(":sending")));

async function waitsForAPress(page, email) {
  assert.equal(await addressInput(page).inputValue(), email);
  assert.equal(await button(page, "Send me a code").getAttribute("aria-busy"), "false");
  assert.equal(await countMessages(email), 0);
}

async function finishWithOneMail(page, email, code) {
  await enterCode(page, code);
  await sees(page, "Email verified");
  await sees(page, email);
  assert.equal(await countMessages(email), 1);
}

describe("the element, for a person who comes back", () => {
  for (const [name, interrupt] of Object.entries({ reload: (page) => page.reload(), remount })) {
    test(`carries on after a ${name} during the send`, async (t) => {
      const { page, email } = await openAnonymous(t);
      const { code } = await startUnanswered(page, email);
      await interrupt(page);
      await finishWithOneMail(page, email, code);
    });
  }

  test("does not repeat a start that was refused after the element had gone", async (t) => {
    const { page, email } = await openAnonymous(t);
    const held = await startHeld(page, email);
    await page.locator("onceword-verify").evaluate((element) => element.remove());
    await refuse(held);
    await waitFor("the start to be dropped", async () => !(await isSending(page)));
    await page.reload();
    await waitsForAPress(page, email);
  });

  test("does not repeat an unanswered start after a minute", async (t) => {
    const { page, email } = await openAnonymous(t);
    await startHeld(page, email);
    await sleepTab(page, 61);
    await remount(page);
    await waitsForAPress(page, email);
  });

  test("carries on after a remount although the first request is then refused", async (t) => {
    const { page, email } = await openAnonymous(t);
    const held = [];
    await page.route(START_URL, (route) => held.push(route));
    await start(page, email);
    const first = await waitFor("the start", () => held[0]);
    await remount(page);
    const repeat = await waitFor("its repeat", () => held[1]);
    await refuse(first);
    await waitFor("the start to be dropped", async () => !(await isSending(page)));
    await repeat.continue();
    await finishWithOneMail(page, email, (await mail(email)).code);
  });

  for (const [name, spoil] of Object.entries(STORAGE)) {
    test(`carries on after a remount when storage is ${name}`, async (t) => {
      const page = await newPage(t);
      const email = newAddress();
      await page.addInitScript(`({ ${spoil} })[${JSON.stringify(name)}]()`);
      await host(page, element());
      const { code } = await startUnanswered(page, email);
      await remount(page);
      await codeInput(page).waitFor();
      await remount(page);
      await finishWithOneMail(page, email, code);
    });
  }

  for (const browser of BROWSERS) {
    test(`carries on in a new tab, and stores nothing that outlives the tabs, in ${browser}`, async (t) => {
      const { page, email } = await openAnonymous(t, { browser });
      await start(page, email);
      await codeInput(page).waitFor();
      const tab = await page.context().newPage();
      await tab.goto(page.url());
      await finishWithOneMail(tab, email, (await mail(email)).code);
      assert.equal(await tab.evaluate(() => localStorage.length), 0);
    });
  }

  test("says that the address is verified when another tab has finished", async (t) => {
    const { page, email } = await openAnonymous(t);
    await start(page, email);
    await sees(page, "We sent a code to");
    // No poll fires from here on: the window's focus alone has to bring the news.
    await page.clock.pauseAt(await page.evaluate(() => Date.now()));
    const tab = await page.context().newPage();
    await tab.goto(page.url());
    await finishWithOneMail(tab, email, (await mail(email)).code);
    valueOf(await backend.redeemProof(await proofOn(tab)));
    await page.evaluate(() => dispatchEvent(new Event("focus")));
    await sees(page, "This signup has already been verified");
    assert.equal(await page.getByRole("heading").textContent(), "Email verified");
  });

  test("keeps a half-typed address when another tab offers its signup to a third", async (t) => {
    const { page, email } = await openAnonymous(t);
    await addressInput(page).fill("bea@exam");
    await sleepTab(page, 2);
    const [second, third] = [await page.context().newPage(), await page.context().newPage()];
    await second.goto(page.url());
    await start(second, email);
    await codeInput(second).waitFor();
    await third.goto(page.url());
    await codeInput(third).waitFor();
    assert.equal(await page.locator("input").inputValue(), "bea@exam");
  });

  test("points to the label when the code in hand is from a tab that is gone", async (t) => {
    const { page, email } = await openAnonymous(t);
    valueOf(await backend.start({ email }));
    const { code } = await mail(email);
    await start(page, email);
    const [, label] = (await mail(email, 2)).body.match(/Code label: (\S+)/);
    await enterCode(page, code);
    await sees(page, `Use the email with the label ${label}`);
  });

  test("carries on with what version 0.1.0 left in the tab's storage", async (t) => {
    const { page, email } = await openAnonymous(t);
    const { session_token: token } = valueOf(await backend.start({ email }));
    const slot = `onceword:signup:${env.ONCEWORD_URL}/`;
    const items = { [`${slot}:token`]: token, [`${slot}:email`]: email };
    await page.evaluate((items) => Object.assign(sessionStorage, items), items);
    await page.reload();
    await finishWithOneMail(page, email, (await mail(email)).code);
  });
});
