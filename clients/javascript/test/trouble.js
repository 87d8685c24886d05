import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  button,
  element,
  enterCode,
  eventsOf,
  host,
  loseAnswers,
  openSignup,
  sees,
  sleepTab,
  STATUS_URL,
} from "./support/browser.js";
import {
  database,
  backend,
  countMessages,
  gate,
  mail,
  newAddress,
  otherThan,
  valueOf,
} from "./support/stack.js";
import {
  addressInput,
  openAnonymous,
  readsStatus,
  refuseWith,
  resend,
  start,
  START_URL,
  think,
} from "./support/steps.js";
import { waitFor } from "./support/wait.js";

const OFFLINE = "We can’t reach the server";

const SLOW = "This is taking longer than usual";

describe("the element in trouble", () => {
  test("says 'request received' until the mail is really sent", async (t) => {
    const { page, email } = await openAnonymous(t);
    let answer;
    gate.set(email, () => new Promise((resolve) => (answer = resolve)));
    await start(page, email);
    await sees(page, "Request received. We’re sending a code to");
    await audit(page, "queued");

    await waitFor("the submit to reach the gate", () => answer);
    gate.delete(email);
    answer(429);
    await sees(page, "Request received. It’s taking longer than usual");
    await audit(page, "delayed");
    await sleepTab(page, 300);
    await mail(email);
    await sees(page, "We sent a code to");
  });

  test("offers another address when delivery fails, and ends the first signup", async (t) => {
    const { page, email: typo } = await openAnonymous(t);
    gate.set(typo, () => 400);
    const started = page.waitForResponse(START_URL);
    await start(page, typo);
    const { session_token } = await (await started).json();
    await sees(page, "We couldn’t deliver a code to");
    assert(await page.getByText("spam folder").isHidden());
    await audit(page, "failed");

    await button(page, "Use a different address").click();
    assert.equal(await page.getByLabel("Email address").inputValue(), typo);
    assert.equal((await backend.session(session_token).status()).problem.code, "SESSION_INVALID");
    const email = newAddress();
    await start(page, email);
    await enterCode(page, (await mail(email)).code);
    await sees(page, "Email verified");
  });

  test("says that a domain takes no mail, and still takes the code", async (t) => {
    const { page, code, session } = await openSignup(t);
    const { code_label } = valueOf(await session.status());
    // The stack asks no resolver, so this writes what a sender would have learnt.
    await database.query("UPDATE messages SET mailbox = 'none' WHERE code_label = $1", [code_label]);
    await sleepTab(page, 31);
    await sees(page, "Check it for typos, or try another");
    await audit(page, "no-such-domain");
    await enterCode(page, code);
    await sees(page, "Email verified");
  });

  test("finds the proof when confirm's answer is lost", async (t) => {
    const { page, email, code } = await openSignup(t);
    await loseAnswers(page, `${STATUS_URL}/confirm`);
    await enterCode(page, code);
    await sees(page, "Email verified");
    const [{ proof }] = await eventsOf(page, "verified");
    assert.equal(valueOf(await backend.redeemProof(proof)).email, email);
  });

  test("says that a code was wrong when that answer is lost, and spends one guess on it", async (t) => {
    const { page, code, session } = await openSignup(t);
    await loseAnswers(page, `${STATUS_URL}/confirm`);
    await enterCode(page, otherThan(code));
    await sees(page, /That code isn’t right.*4\stries\sleft/);
    await think(page);
    await button(page, "Verify").click();
    await readsStatus(page);
    assert.equal(valueOf(await session.status()).attempts_left, 4);
  });

  test("does not repeat a code whose answer was lost before it has read the status", async (t) => {
    const { page, code, session } = await openSignup(t);
    await loseAnswers(page, `${STATUS_URL}/confirm`);
    await refuseWith(page, STATUS_URL, 503, "UNAVAILABLE");
    for (let presses = 0; presses < 2; presses++) {
      await think(page);
      await enterCode(page, otherThan(code));
      await sees(page, "The service is busy");
    }
    assert.equal(valueOf(await session.status()).attempts_left, 4);
    await page.unroute(STATUS_URL);
    await sees(page, /4\stries\sleft/);
  });

  test("names no label after a resend until it has read the new one", async (t) => {
    const { page, email } = await openSignup(t);
    await sleepTab(page, 60);
    await page.getByRole("timer").waitFor({ state: "hidden" });
    await refuseWith(page, STATUS_URL, 503, "UNAVAILABLE");
    await resend(page);
    const { code, body } = await mail(email, 2);
    await enterCode(page, otherThan(code));
    await sees(page, "That code isn’t right");
    assert.doesNotMatch(await page.getByRole("group").ariaSnapshot(), /label|···/);
    await page.unroute(STATUS_URL);
    await sees(page, body.match(/Code label: (\S+)/)[1]);
    await sees(page, "Look for the email with this label");
  });

  test("recovers a start whose answers were all lost, even after a reload", async (t) => {
    const { page, email } = await openAnonymous(t);
    await loseAnswers(page, START_URL);
    await start(page, email);
    await sees(page, OFFLINE);
    await page.unroute(START_URL);
    await page.reload();
    assert.equal(await addressInput(page).inputValue(), email);
    await button(page, "Send me a code").click();
    await enterCode(page, (await mail(email)).code);
    await sees(page, "Email verified");
    assert.equal(await countMessages(email), 1);
  });

  test("notices a resend whose answers were all lost, and can resend again", async (t) => {
    const { page, email } = await openSignup(t);
    await sleepTab(page, 60);
    await loseAnswers(page, `${STATUS_URL}/resend`);
    await button(page, "Send a new code").click();
    await sees(page, "New code requested");
    await mail(email, 2);
    assert.equal(await countMessages(email), 2);

    await page.unroute(`${STATUS_URL}/resend`);
    await sleepTab(page, 60);
    await button(page, "Send a new code").click();
    await mail(email, 3);
  });

  test("keeps what was typed while the API is unreachable, and carries on when it is back", async (t) => {
    const { page, code } = await openSignup(t);
    const cutOff = () => page.route(`${STATUS_URL}{,/*}`, (route) => route.abort("connectionrefused"));
    const restore = () => page.unroute(`${STATUS_URL}{,/*}`);
    await cutOff();
    await page.reload();
    await button(page, "Try again").waitFor();
    await sees(page, OFFLINE);
    await audit(page, "offline-at-load");
    await restore();
    await sees(page, "We sent a code to");

    await cutOff();
    await enterCode(page, code);
    await sees(page, OFFLINE);
    await audit(page, "offline");
    await restore();
    await think(page);
    await button(page, "Verify").click();
    await sees(page, "Email verified");
  });

  for (const [fault, fail, sentence] of [
    ["503", (page, url) => refuseWith(page, url, 503, "UNAVAILABLE"), "The service is busy"],
    ["502", (page, url) => page.route(url, (route) => route.fulfill({ status: 502 })), OFFLINE],
    ["dropped", (page, url) => page.route(url, (route) => route.abort("connectionreset")), OFFLINE],
  ]) {
    test(`keeps the error of a confirm or resend (${fault}) until the person acts`, async (t) => {
      const { page, code } = await openSignup(t);
      await sleepTab(page, 60);
      await fail(page, `${STATUS_URL}/*`);
      const stays = async (text) => {
        await sees(page, text);
        await readsStatus(page);
        assert((await page.getByRole("alert").textContent()).includes(text), text);
      };
      await enterCode(page, code);
      await stays(sentence);
      await button(page, "Send a new code").click();
      await stays(`No new code yet. ${sentence}`);
      await page.unroute(`${STATUS_URL}/*`);
      await button(page, "Verify").click();
      await sees(page, "Email verified");
    });
  }

  test("has a word within three seconds wherever the API hangs, and lets the person leave", async (t) => {
    const { page, email } = await openAnonymous(t);
    // The page's clock stands still, so a word that needs longer never comes.
    await page.clock.pauseAt(await page.evaluate(() => Date.now()));
    const hangs = async (url, act, text) => {
      const hung = new Promise((resolve) => page.route(url, resolve, { times: 1 }));
      await act();
      const route = await hung;
      await page.clock.runFor(3000);
      await sees(page, text);
      await route.continue();
      await page.getByText(SLOW).waitFor({ state: "hidden" });
    };
    await hangs(START_URL, () => start(page, email), SLOW);
    await hangs(STATUS_URL, () => page.reload(), SLOW);
    await hangs(
      `${STATUS_URL}/confirm`,
      async () => enterCode(page, otherThan((await mail(email)).code)),
      SLOW,
    );
    await sleepTab(page, 60);
    await hangs(`${STATUS_URL}/resend`, () => button(page, "Send a new code").click(), SLOW);

    await page.route(STATUS_URL, () => {});
    await button(page, "Use a different address").click();
    await page.clock.runFor(3000);
    await addressInput(page).waitFor();
  });

  test("does not say that a code has expired when its mail never left", async (t) => {
    const { page, email } = await openAnonymous(t);
    let letGo;
    t.after(() => letGo?.());
    gate.set(email, () => new Promise((resolve) => (letGo = resolve)));
    await start(page, email);
    await waitFor("the submit to reach the gate", () => letGo);
    await sees(page, "Request received");
    await sleepTab(page, 600);
    await sees(page, "We couldn’t deliver a code to");
    assert(await page.getByText("expired").isHidden());
    assert(await button(page, "Send a new code").isEnabled());
    await audit(page, "never-left");
  });

  test("shows that it is working while an answer is slow", async (t) => {
    const { page, code } = await openSignup(t);
    await page.route(`${STATUS_URL}/confirm`, () => {});
    await enterCode(page, code);
    await page.locator('[aria-busy="true"]').waitFor();
    await page.clock.fastForward(3000);
    await audit(page, "busy");
    await page.route(STATUS_URL, () => {});
    await page.reload();
    await sees(page, "Looking up your request");
    await audit(page, "loading");
  });

  test("names the wait when the address has used up its quota", async (t) => {
    const { page, email, session } = await openSignup(t);
    await sleepTab(page, 60);
    const useUpQuota = async (route) => {
      for (let sends = 1; sends < 5; sends++) valueOf(await backend.start({ email }));
      await route.continue();
    };
    await page.route(`${STATUS_URL}/resend`, useUpQuota);
    await button(page, "Send a new code").click();
    await sees(page, /We can’t send another code yet\. Try again in \d+ (minutes|seconds)\./);
    await page.getByRole("timer").waitFor();
    await audit(page, "resend-limited");
    assert.equal(valueOf(await session.status()).next_action, "confirm");

    await host(page, element());
    for (let sends = 0; sends < 5; sends++) {
      await start(page, email);
      await button(page, "Use a different address").click();
    }
    await start(page, email);
    await sees(page, /Too many codes have been requested\. Try again in \d+ (minutes|seconds)\./);
    await audit(page, "signup-limited");
  });

  test("has a sentence and an event for the refusals that a person cannot mend", async (t) => {
    const { page, email } = await openAnonymous(t);
    for (const [status, code, sentence] of [
      [503, "SIGNUP_PAUSED", "Signups are paused for now"],
      [409, "SIGNUP_NOT_ADMITTED", "Contact the site’s support"],
      [503, "UNAVAILABLE", "The service is busy"],
      [401, "API_KEY_INVALID", "Contact the site’s support"],
      [500, "A_CODE_OF_A_LATER_VERSION", "give support this reference: 4bf92f35"],
    ]) {
      await refuseWith(page, START_URL, status, code);
      await start(page, email);
      await sees(page, sentence);
      assert.equal((await eventsOf(page, "refused")).at(-1).code, code);
    }
    await audit(page, "unexpected");

    await page.unroute(START_URL);
    await start(page, email);
    await sees(page, "We sent a code to");
    await sleepTab(page, 60);
    await refuseWith(page, `${STATUS_URL}/resend`, 503, "RESEND_PAUSED");
    await button(page, "Send a new code").click();
    await sees(page, "New codes are paused for now");
    await audit(page, "resend-paused");
  });

  test("can be used again after an answer that makes it throw", async (t) => {
    const { page, email } = await openAnonymous(t);
    const nonsense = (url, body) => page.route(url, (route) => route.fulfill({ body }));
    await nonsense(START_URL, "null");
    await start(page, email);
    await sees(page, "Something went wrong");
    await page.unroute(START_URL);
    await start(page, email);
    await sees(page, "Check your email");

    for (const body of ["null", "{}"]) {
      await nonsense(STATUS_URL, body);
      await page.reload();
      await sees(page, "Something went wrong");
      await page.unroute(STATUS_URL);
      await sees(page, "Check your email");
    }
  });
});
