import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  button,
  codeInput,
  eventsOf,
  loseAnswers,
  openSignup,
  sees,
  sleepTab,
  STATUS_URL,
} from "./support/browser.js";
import { CATALOGUES } from "./support/languages.js";
import { countMessages, mail, valueOf } from "./support/stack.js";
import { hold, openAnonymous, refuseWith, resend, setLanguage, start, think } from "./support/steps.js";

const RESEND_URL = `${STATUS_URL}/resend`;
const UNKNOWN = "We can’t tell whether a new code was sent";
const { de } = CATALOGUES;

async function openResendable(t) {
  const signup = await openSignup(t);
  await sleepTab(signup.page, 60);
  await signup.page.getByRole("timer").waitFor({ state: "hidden" });
  return signup;
}

/** The resend goes through, but the page hears nothing of it, from the status either. */
async function resendUnheard(page) {
  await loseAnswers(page, RESEND_URL);
  await page.route(STATUS_URL, (route) => route.fulfill({ status: 502 }));
  await button(page, "Send a new code").click();
  await sees(page, UNKNOWN);
}

describe("the element's resend", () => {
  test("says that it cannot tell when its answer is lost, names no label, and keeps what is typed", async (t) => {
    const { page, email } = await openResendable(t);
    await codeInput(page).fill("123");
    await resendUnheard(page);
    assert.equal(await codeInput(page).inputValue(), "123");
    assert.doesNotMatch(await page.getByRole("group").ariaSnapshot(), /label/);
    await audit(page, "resend-unknown");

    const { code } = await mail(email, 2);
    await codeInput(page).fill(code);
    await page.unroute(STATUS_URL);
    await sleepTab(page, 1);
    await sees(page, "New code requested");
    await button(page, "Verify").click();
    await sees(page, "Email verified");
  });

  test("keeps the new code when a second press only finds the first resend", async (t) => {
    const { page, email } = await openResendable(t);
    await resendUnheard(page);
    const { code } = await mail(email, 2);
    await codeInput(page).fill(code);
    await page.unroute(RESEND_URL);
    await resend(page);
    assert.deepEqual([await codeInput(page).inputValue(), await countMessages(email)], [code, 2]);
  });

  test("erases the old code, but not one that is typed while the answer is slow", async (t) => {
    const { page, code } = await openResendable(t);
    await codeInput(page).fill(code);
    await resend(page);
    assert.equal(await codeInput(page).inputValue(), "");

    await sleepTab(page, 60);
    const route = await hold(page, RESEND_URL, () => button(page, "Send a new code").click());
    await codeInput(page).fill("1234");
    await route.continue();
    await sees(page, "New code requested");
    assert.equal(await codeInput(page).inputValue(), "1234");
  });

  test("from another tab erases nothing", async (t) => {
    const { page, session } = await openResendable(t);
    await codeInput(page).fill("1234");
    valueOf(await session.resend());
    await sleepTab(page, 1);
    await sees(page, "New code requested");
    assert.equal(await codeInput(page).inputValue(), "1234");
  });

  test("while paused, points to the code in hand only as long as that works", async (t) => {
    const { page } = await openResendable(t);
    await refuseWith(page, RESEND_URL, 503, "RESEND_PAUSED");
    await button(page, "Send a new code").click();
    await sees(page, "Use the one you have");
    await sleepTab(page, 600);
    await sees(page, "That code has expired");
    await button(page, "Send a new code").click();
    await sees(page, "New codes are paused for now. Please try again later.");
  });

  test("is mailed in the language that the page has by then", async (t) => {
    const { page, email } = await openAnonymous(t);
    await start(page, email);
    assert.match((await mail(email)).html, /<html[^>]* lang="en/);
    await sees(page, "Check your email");
    await sleepTab(page, 60);
    await setLanguage(page, "de-CH");
    await button(page, de.resend).click();
    assert.match((await mail(email, 2)).html, /<html[^>]* lang="de/);
  });

  test("names no language while the page keeps its own, so the backend's choice holds", async (t) => {
    const { page } = await openResendable(t);
    const [request] = await Promise.all([
      page.waitForRequest(RESEND_URL),
      button(page, "Send a new code").click(),
    ]);
    assert.equal(request.postData(), null);
  });

  test("sends no second mail, and shows no fault, when it is repeated in another language", async (t) => {
    const { page, email } = await openResendable(t);
    await resendUnheard(page);
    await page.unroute(RESEND_URL);
    await setLanguage(page, "de");
    await think(page);
    await Promise.all([page.waitForResponse(RESEND_URL), button(page, de.resend).click()]);
    await page.unroute(STATUS_URL);
    await sees(page, de.resent);
    assert.deepEqual([await eventsOf(page, "refused"), await countMessages(email)], [[], 2]);
  });
});
