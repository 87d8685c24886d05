import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  BROWSERS,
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
import { advanceServerClock, backend, mail, newAddress, valueOf } from "./support/stack.js";
import { addressInput, hasFocus, openAnonymous, proofOn, start, think, verify } from "./support/steps.js";
import { waitFor } from "./support/wait.js";

async function openVerified(t) {
  const { page, email } = await openAnonymous(t);
  await verify(page, email);
  await sees(page, "Email verified");
  return { page, email };
}

/** Verifies on a page with this many listeners, whose work the test settles through `window.works`. */
async function openFinishing(t, listeners = 1) {
  const { page, code } = await openSignup(t);
  await page.evaluate((length) => {
    window.works = Array.from({ length }, () => Promise.withResolvers());
    for (const { promise } of window.works) addEventListener("verified", (event) => event.waitUntil(promise));
  }, listeners);
  await enterCode(page, code);
  await sees(page, "Finishing your signup");
  return page;
}

async function isDrawn(page, response) {
  await response.finished();
  // A request of the page's own, which ends after the element has drawn that answer.
  await page.evaluate(() => fetch("/events.js"));
}

async function outlastSession(page) {
  const refused = page.waitForResponse(
    (response) => response.url() === STATUS_URL && response.status() === 401,
  );
  await sleepTab(page, 25 * 3600);
  await isDrawn(page, await refused);
}

describe("the element with a proof", () => {
  test("has it for a page that missed the event, until it is redeemed", async (t) => {
    const { page, email } = await openVerified(t);
    assert.equal(valueOf(await backend.redeemProof(await proofOn(page))).email, email);
    await sleepTab(page, 31 * 60);
    await waitFor("the proof to go", async () => (await proofOn(page)) === null);
    await sees(page, "Email verified");
    assert(await button(page, "Use a different address").isHidden());
    assert.equal((await eventsOf(page, "verified")).length, 1);
  });

  test("takes back a failure when the page's work succeeds late", async (t) => {
    const page = await openFinishing(t);
    await page.clock.fastForward(30_000);
    await sees(page, "We couldn’t finish your signup");
    await page.evaluate(() => window.works[0].resolve());
    await sees(page, "Email verified");
  });

  test("keeps the page's own failure when its work succeeds late", async (t) => {
    const page = await openFinishing(t);
    await page.clock.fastForward(30_000);
    await sees(page, "We couldn’t finish your signup");
    await page.locator("onceword-verify").evaluate((element) => element.fail("This team is full."));
    await page.evaluate(() => window.works[0].resolve());
    assert.equal(await page.getByRole("alert").textContent(), "This team is full.");
  });

  test("waits for the work of every listener", async (t) => {
    const page = await openFinishing(t, 2);
    await page.evaluate(() => window.works[0].resolve());
    assert.match(await page.getByRole("alert").textContent(), /Finishing your signup/);
    await page.evaluate(() => window.works[1].reject(new Error("refused")));
    await sees(page, "We couldn’t finish your signup");
  });

  test("stores nothing once it is redeemed, and stays verified after the session's end", async (t) => {
    const { page } = await openVerified(t);
    valueOf(await backend.redeemProof(await proofOn(page)));
    await sleepTab(page, 1);
    await waitFor("the proof to go", async () => (await proofOn(page)) === null);
    assert.deepEqual(await page.evaluate(() => Object.keys(sessionStorage)), []);
    await outlastSession(page);
    assert.equal(await page.getByRole("heading").textContent(), "Email verified");
  });

  test("stays verified after the session's end when the page's work is done", async (t) => {
    const page = await openFinishing(t);
    await page.evaluate(() => window.works[0].resolve());
    await outlastSession(page);
    // That answer may have been to a poll which a newer read had overtaken.
    await waitFor("the proof to go", async () => (await proofOn(page)) === null);
    assert.equal(await page.getByRole("heading").textContent(), "Email verified");
  });

  test("says when it has run out, and starts again with the same address", async (t) => {
    const { page, email } = await openVerified(t);
    await sleepTab(page, 31 * 60);
    await sees(page, "Your verification ran out");
    assert.equal(await proofOn(page), null);
    await audit(page, "proof-lapsed");
    await button(page, "Start again").click();
    await addressInput(page).waitFor();
    assert.equal(await addressInput(page).inputValue(), email);
  });

  test("has a way back from the wrong address, which ends the proof", async (t) => {
    const { page } = await openVerified(t);
    const [{ proof }] = await eventsOf(page, "verified");
    await think(page);
    await button(page, "Use a different address").click();
    await addressInput(page).waitFor();
    assert.equal(await proofOn(page), null);
    await waitFor("the restart event", async () => (await eventsOf(page, "restart")).length);
    assert.equal((await backend.redeemProof(proof)).problem.code, "PROOF_INVALID");
  });

  test("shows the page's own words for a failure as text, and does not offer a used proof again", async (t) => {
    const { page, code } = await openSignup(t);
    await enterCode(page, code);
    await sees(page, "Email verified");
    valueOf(await backend.redeemProof((await eventsOf(page, "verified"))[0].proof));
    await page.locator("onceword-verify").evaluate((element) => element.fail("The <b>team</b> is full."));
    await sees(page, "The <b>team</b> is full.");
    await think(page);
    await button(page, "Try again").click();
    await sees(page, "This signup has already been verified");
    assert.equal((await eventsOf(page, "verified")).length, 1);
  });
});

describe("the element in a form", () => {
  const form = (attributes) =>
    `<form><fieldset>${element(attributes)}</fieldset><button>Join</button><button type="reset">Clear</button></form>`;
  const script = `window.submitted = [];
    addEventListener("submit", (event) => {
      event.preventDefault();
      submitted.push(Object.fromEntries(new FormData(event.target)));
    });`;
  const submitted = (page) => page.evaluate(() => window.submitted);

  for (const browser of BROWSERS) {
    test(`holds the form back until verified, gives the proof, and resets, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser });
      const email = newAddress();
      await host(page, form('name="proof" required'), { script });
      await button(page, "Join").click();
      assert.deepEqual(await submitted(page), []);
      assert(await hasFocus(addressInput(page)));

      await verify(page, email);
      await sees(page, "Email verified");
      await think(page);
      await button(page, "Join").click();
      await button(page, "Clear").click();
      assert.equal(await addressInput(page).inputValue(), "");
      await button(page, "Join").click();
      const [{ proof }, ...more] = await submitted(page);
      assert.deepEqual(more, []);
      assert.equal(valueOf(await backend.redeemProof(proof)).email, email);
      await page.reload();
      await addressInput(page).waitFor();
    });
  }

  /** A verified form whose polls have slowed down, and whose clock is `leftMs` before the proof's end. */
  async function openIdle(t, leftMs) {
    const page = await newPage(t);
    await host(page, form('name="proof" required'), { script });
    await verify(page, newAddress());
    await sees(page, "Email verified");
    const [{ proof_expires_at }] = await eventsOf(page, "verified");
    await page.clock.setFixedTime(Date.parse(proof_expires_at) - leftMs);
    await page.clock.pauseAt(await page.evaluate(() => Date.now()));
    for (let reads = 0; reads < 7; reads++) {
      const read = page.waitForRequest(STATUS_URL);
      await page.evaluate(() => dispatchEvent(new Event("online")));
      await isDrawn(page, await (await read).response());
    }
    return page;
  }

  for (const [clock, leftMs, withinMs] of [
    ["right", 2000, 2000],
    ["ten minutes slow", 600_000, 5000],
  ]) {
    test(`gives up a lapsed proof within ${withinMs} ms when the device's clock is ${clock}`, async (t) => {
      const page = await openIdle(t, leftMs);
      await advanceServerClock(31 * 60);
      await page.clock.runFor(withinMs);
      await sees(page, "Your verification ran out");
      await button(page, "Join").click();
      assert.deepEqual(await submitted(page), []);
    });
  }

  test("holds back a proof that may have lapsed, until the API can say", async (t) => {
    const page = await openIdle(t, -60_000);
    const proof = await proofOn(page);
    assert(proof, "the device's clock alone ends no proof");
    await page.clock.resume();
    await page.route(STATUS_URL, (route) => route.fulfill({ status: 502 }));
    await sleepTab(page, 1);
    await sees(page, "We can’t reach the server");
    assert.equal(await proofOn(page), null);
    await page.unroute(STATUS_URL);
    await sleepTab(page, 1);
    await sees(page, "Email verified");
    assert.equal(await proofOn(page), proof);
  });

  test("follows `required` and a disabled fieldset, and a reset cancels a waiting signup", async (t) => {
    const page = await newPage(t);
    await host(page, form('name="proof"'), { script });
    const verifier = page.locator("onceword-verify");
    await button(page, "Join").click();
    assert.deepEqual(await submitted(page), [{}]);
    await verifier.evaluate((element) => (element.required = true));
    assert.equal(
      await verifier.evaluate((element) => element.validationMessage),
      "Verify your email to continue.",
    );

    const started = page.waitForResponse((response) => response.status() === 202);
    await start(page, newAddress());
    const session = backend.session((await (await started).json()).session_token);
    await codeInput(page).waitFor();
    await button(page, "Clear").click();
    await waitFor("the cancel", async () => (await session.status()).problem?.code === "SESSION_INVALID");

    await page.locator("fieldset").evaluate((fieldset) => (fieldset.disabled = true));
    await page.locator("input").evaluate((input) => input.focus());
    assert(!(await hasFocus(page.locator("input"))));
    assert(await verifier.evaluate((element) => element.form.checkValidity()));
  });

  test("can be filled in again when Back restores it after its proof was redeemed", async (t) => {
    const page = await newPage(t);
    await host(page, form('name="proof" required'), { script });
    await verify(page, newAddress());
    await sees(page, "Email verified");
    valueOf(await backend.redeemProof(await proofOn(page)));
    // Playwright turns the back/forward cache off.
    await page.evaluate(() => dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true })));
    await addressInput(page).waitFor();
  });

  test("stays verified through a reset when the backend started the signup", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const { session_token } = valueOf(await backend.start({ email }));
    await host(page, form(`name="proof" session="${session_token}"`), { script });
    await enterCode(page, (await mail(email)).code);
    await sees(page, "Email verified");
    await think(page);
    await button(page, "Clear").click();
    assert.equal(await page.getByRole("heading").textContent(), "Email verified");
    assert.deepEqual(await eventsOf(page, "restart"), []);
  });

  test("is left alone by a reset when it has no name and is not required", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    await host(page, form(""), { script });
    await start(page, email);
    await codeInput(page).waitFor();
    await button(page, "Clear").click();
    await enterCode(page, (await mail(email)).code);
    await sees(page, "Email verified");
  });
});
