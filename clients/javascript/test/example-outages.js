import assert from "node:assert/strict";
import { request } from "node:http";
import { describe, test } from "node:test";
import { audit, enterCode, newPage, sees } from "./support/browser.js";
import {
  askForCode,
  askForLink,
  formOn,
  NEW_PASSWORD,
  openReset,
  PASSWORD,
  signIn,
  signUp,
  submit,
} from "./support/example.js";
import { advanceServerClock, backendFaults, countMessages, env, mail, newAddress } from "./support/stack.js";

/** Spoils the example's next calls to a route, until the function that it returns is called. */
function spoil(t, path, how, calls = Infinity) {
  const mend = () => backendFaults.delete(path);
  backendFaults.set(path, () => (calls-- > 0 ? how : undefined));
  t.after(mend);
  return mend;
}

describe("the example, while Onceword is away", () => {
  test("sends the link and the notice once each, when it is back", async (t) => {
    const { page, email } = await signUp(t);
    spoil(t, "/v1/password-reset/links", "lose request", 4);
    spoil(t, "/v1/password-reset/completions", "lose request", 4);
    await askForLink(page, email);
    await page.goto((await mail(email, 2)).link);
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    assert.match((await mail(email, 3)).subject, /password was changed/);
    assert.equal(await countMessages(email), 3);
  });

  test("says so when the answer to a redeem is lost, and the next try changes the password", async (t) => {
    const { page, email } = await openReset(t);
    const mend = spoil(t, "/v1/password-reset/links/redeem", "lose answer");
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    await sees(page, "We couldn’t change your password");
    await audit(page, "example-reset-unavailable");
    mend();
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    await signIn(page, email, NEW_PASSWORD);
    await sees(page, "You’re signed in");
  });

  test("says that the password was not saved, if the next try comes too late to repeat the redeem", async (t) => {
    const { page, email } = await openReset(t);
    const mend = spoil(t, "/v1/password-reset/links/redeem", "lose answer");
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    mend();
    await advanceServerClock(61);
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    await sees(page, "The password that you just typed was not saved");
    await signIn(page, email, PASSWORD);
    await sees(page, "You’re signed in");
  });

  test("stores the password although the browser's connection breaks during the redeem", async (t) => {
    const { page, email } = await openReset(t);
    await page.getByLabel("New password").fill(NEW_PASSWORD);
    const { url, fields } = await formOn(page);
    const headers = { "Content-Type": "application/x-www-form-urlencoded" };
    const sending = request(url, { method: "POST", headers, agent: false }).on("error", () => {});
    t.after(() => backendFaults.clear());
    backendFaults.set("/v1/password-reset/links/redeem", async () => {
      sending.socket.resetAndDestroy();
      // Once the example has answered this, it has seen the break.
      await fetch(env.DEMO_URL);
    });
    sending.end(new URLSearchParams(fields).toString());
    assert.match((await mail(email, 3)).subject, /password was changed/);
    await signIn(page, email, NEW_PASSWORD);
    await sees(page, "You’re signed in");
  });

  test("really tries a link again", async (t) => {
    const { page, link } = await openReset(t);
    const mend = spoil(t, "/v1/password-reset/links/inspect", "lose request");
    await page.goto(link);
    mend();
    await submit(page, {}, "Try again");
    await sees(page, "Choose a new password");
  });

  test("really tries a start and a proof again, under their keys", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    let mend = spoil(t, "/v1/signup", "lose answer");
    await askForCode(page, email);
    mend();
    await submit(page, {}, "Try again");
    assert.equal(await countMessages(email), 1);

    mend = spoil(t, "/v1/signup/proofs/redeem", "lose answer");
    await enterCode(page, (await mail(email)).code);
    await sees(page, "The problem is on our side");
    mend();
    await submit(page, {}, "Try again");
    await sees(page, `${email} is verified`);
  });
});
