import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  BROWSERS,
  EVERY_BROWSER,
  button,
  codeInput,
  element,
  enterCode,
  eventsOf,
  host,
  newPage,
  openSignup,
  sees,
  sleepTab,
  STATUS_URL,
} from "./support/browser.js";
import {
  advanceServerClock,
  backend,
  countMessages,
  mail,
  newAddress,
  otherThan,
  valueOf,
} from "./support/stack.js";
import { resend } from "./support/steps.js";

const resendButton = (page) => button(page, "Send a new code");

async function missCode(session, code, times) {
  for (let miss = 0; miss < times; miss++) {
    assert.equal((await session.confirm(otherThan(code))).problem.code, "CODE_INVALID");
  }
}

describe("the element", () => {
  for (const browser of EVERY_BROWSER) {
    test(`takes an anonymous signup from address to proof, by keyboard alone, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      const email = newAddress();
      await host(page, element());
      await audit(page, "address");
      await page.keyboard.press("Tab");
      await page.keyboard.type("ana@localhost\n");
      await sees(page, "We can’t send to that address");
      await audit(page, "address-invalid");
      await page.keyboard.press("ControlOrMeta+A");
      await page.keyboard.type(` ${email} \n`);

      await sees(page, `We sent a code to ${email}`);
      await sees(page, "Only the newest code works");
      const { code, body } = await mail(email);
      assert(body.includes(`Code label: ${await page.locator(".tag").textContent()}`));
      assert.equal(await page.locator("input").count(), 1);
      assert.equal(await codeInput(page).getAttribute("autocomplete"), "one-time-code");
      assert.equal(await codeInput(page).getAttribute("inputmode"), "numeric");
      // The styles of this screen reach the bundle: a line sets its footer apart.
      assert.equal(
        await page.locator(".footer").evaluate((node) => getComputedStyle(node).borderTopWidth),
        "1px",
      );
      await audit(page, "sent");

      await page.keyboard.type(`${otherThan(code)}\n`);
      await sees(page, /That code isn’t right\. Use the email with the label \w+\. 4\stries\sleft\./);
      await audit(page, "wrong-code");
      await page.keyboard.type(`${code}\n`);
      await sees(page, "Email verified");
      await audit(page, "verified");
      const [{ proof }, ...more] = await eventsOf(page, "verified");
      assert.deepEqual(more, []);
      assert.equal(valueOf(await backend.redeemProof(proof)).email, email);

      await page.reload();
      await sees(page, "Enter your address");
    });
  }

  test("recovers an expired code by resend", async (t) => {
    const { page, email, code } = await openSignup(t);
    const expireFirst = (route) => advanceServerClock(600).then(() => route.continue());
    await page.route(`${STATUS_URL}/confirm`, expireFirst, { times: 1 });
    await enterCode(page, code);
    await sees(page, "That code has expired");
    assert.equal((await eventsOf(page, "refused"))[0].code, "CODE_EXPIRED");
    await page.getByRole("timer").waitFor({ state: "hidden" });
    await audit(page, "expired");
    await resend(page);
    await enterCode(page, (await mail(email, 2)).code);
    await sees(page, "Email verified");
  });

  test("makes one mail of a double tap, at the start and at a resend", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    const doubleTap = (target) => target.evaluate((node) => [node.click(), node.click()]);
    await host(page, element());
    await page.getByLabel("Email address").fill(email);
    await doubleTap(button(page, "Send me a code"));
    await sees(page, "We sent a code to");
    assert.equal(await countMessages(email), 1);

    await sleepTab(page, 60);
    await doubleTap(resendButton(page));
    await sees(page, "New code requested");
    await enterCode(page, (await mail(email, 2)).code);
    await sees(page, "Email verified");
    assert.equal(await countMessages(email), 2);
    assert.deepEqual(await eventsOf(page, "refused"), []);
  });

  for (const browser of BROWSERS) {
    test(`explains an old code, and points at the newest mail, in ${browser}`, async (t) => {
      const { page, email, code: oldCode } = await openSignup(t, { browser });
      await sleepTab(page, 60);
      await resend(page);
      const newest = await mail(email, 2);
      await sees(page, newest.body.match(/Code label: (\S+)/)[1]);
      await audit(page, "resent");
      await enterCode(page, oldCode);
      await sees(page, "That code is from an earlier email");
      await audit(page, "old-code");
      await enterCode(page, newest.code);
      await sees(page, "Email verified");
    });
  }

  test("keeps the server's countdown through a reload and a sleeping tab, and speaks only at its end", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    await host(page, element());
    await page.getByLabel("Email address").fill(email);
    await button(page, "Send me a code").click();
    await sees(page, "Available in 1:00");
    await mail(email);
    await advanceServerClock(18);
    await page.reload();
    await sees(page, "Available in 0:42");
    await sees(page, "We sent a code to");
    await resendButton(page).dispatchEvent("click");

    await page.locator("onceword-verify").evaluate(({ shadowRoot }) => {
      window.spoken = [];
      for (const region of shadowRoot.querySelectorAll("[role=status], [role=alert], [aria-live]")) {
        const everything = { subtree: true, childList: true, characterData: true };
        new MutationObserver(() => window.spoken.push(region.textContent)).observe(region, everything);
      }
    });
    await sleepTab(page, 30);
    await sees(page, "Available in 0:12");
    await sleepTab(page, 12);
    await page.getByRole("timer").waitFor({ state: "hidden" });
    assert.deepEqual(await page.evaluate(() => window.spoken), ["You can ask for a new code now."]);
    assert(await resendButton(page).isEnabled());
    assert.deepEqual(await eventsOf(page, "refused"), []);
    assert.equal(await countMessages(email), 1);
    await audit(page, "resend-ready");

    await sleepTab(page, 600);
    await sees(page, "That code has expired");
  });

  test("leads from too many wrong codes to a new code, and at last to a new signup", async (t) => {
    const { page, email, code, session } = await openSignup(t);
    await missCode(session, code, 4);
    await enterCode(page, otherThan(code));
    await sees(page, "Too many wrong tries");
    await audit(page, "exhausted");
    for (const number of [2, 3]) {
      await sleepTab(page, 60);
      await resend(page);
      const { code } = await mail(email, number);
      if (number === 3) {
        await sees(page, "We can’t send more codes for this signup");
        await audit(page, "no-sends-left");
      }
      await missCode(session, code, 5);
    }
    await sleepTab(page, 1);
    await sees(page, "This signup has run out of tries or codes");
    await audit(page, "locked");
    await button(page, "Start again").click();
    await sees(page, "This signup was cancelled");
    await audit(page, "cancelled");
    assert.equal((await eventsOf(page, "restart")).length, 1);
  });

  test("says when the session is over", async (t) => {
    const { page } = await openSignup(t);
    await sleepTab(page, 24 * 3600);
    await sees(page, "This signup is no longer active");
    await audit(page, "session-over");
  });

  test("gives the proof again after a reload, until it has been redeemed", async (t) => {
    const { page, code, session } = await openSignup(t);
    const { proof } = valueOf(await session.confirm(code));
    await page.reload();
    await sees(page, "Email verified");
    assert.equal((await eventsOf(page, "verified"))[0].proof, proof);
    valueOf(await backend.redeemProof(proof));
    await page.reload();
    await sees(page, "This signup has already been verified");
    await audit(page, "proof-used");
  });
});
