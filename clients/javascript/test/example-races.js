import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, BROWSERS, button, enterCode, newPage, sees } from "./support/browser.js";
import {
  askForCode,
  formOn,
  NEW_PASSWORD,
  openReset,
  PASSWORD,
  post,
  signIn,
  submit,
  verify,
} from "./support/example.js";
import { countMessages, env, mail, newAddress } from "./support/stack.js";
import { waitFor } from "./support/wait.js";

const DOUBLE_TAPS = {
  "while the first is under way": (page, name) =>
    button(page, name).evaluate((button) => {
      button.click();
      setTimeout(() => button.click(), 60);
    }),

  // The server gets the form twice, and the browser sees only the second answer.
  "after the first has done its work": async (page, name, isDone) => {
    const { url, fields } = await formOn(page);
    const cookies = await page.context().cookies(url);
    await post(url, fields, { Cookie: cookies.map(({ name, value }) => `${name}=${value}`).join("; ") });
    await isDone?.();
    await button(page, name).click();
  },
};

describe("the example, with two things at once", () => {
  for (const [when, tapTwice] of Object.entries(DOUBLE_TAPS)) {
    for (const browser of BROWSERS) {
      test(`creates the account on a second tap ${when}, in ${browser}`, async (t) => {
        const [page, email] = [await newPage(t, { browser }), newAddress()];
        await verify(page, email);
        await page.getByLabel("New password").fill(PASSWORD);
        await tapTwice(page, "Create account");
        await sees(page, `Welcome, ${email}`);
      });

      test(`changes the password on a second tap ${when}, in ${browser}`, async (t) => {
        const { page, email } = await openReset(t, { browser });
        await page.getByLabel("New password").fill(NEW_PASSWORD);
        await tapTwice(page, "Change password", () => mail(email, 3));
        await sees(page, "Password changed");
        await signIn(page, email, NEW_PASSWORD);
        await sees(page, "You’re signed in");
        await mail(email, 3);
        assert.equal(await countMessages(email), 3);
      });
    }
  }

  test("does not take a used form with another password for a double tap", async (t) => {
    const { page, email } = await openReset(t);
    await page.getByLabel("New password").fill(NEW_PASSWORD);
    await DOUBLE_TAPS["after the first has done its work"](page, "Change password", async () => {
      await mail(email, 3);
      await page.getByLabel("New password").fill("a third long password");
    });
    await sees(page, "The password that you just typed was not saved");
    await audit(page, "example-link-dead-posted");
  });

  test("ends every session of the old password, even one that was being opened", async (t) => {
    const { page, email } = await openReset(t);
    const sessions = [];
    const signInUntilRefused = async () => {
      for (;;) {
        const answer = await post("/signin", { email, password: PASSWORD });
        if (answer.status !== 303) return;
        sessions.push(answer.headers.getSetCookie().map((cookie) => cookie.split(";")[0]));
      }
    };
    const isOpen = async (cookies) =>
      (await fetch(env.DEMO_URL, { headers: { Cookie: cookies.join("; ") }, redirect: "manual" })).ok;
    const loops = Promise.all([1, 2, 3].map(signInUntilRefused));
    assert(await isOpen(await waitFor("a session", () => sessions[0])));
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    await loops;
    assert.equal((await Promise.all(sessions.map(isOpen))).filter(Boolean).length, 0);
  });

  for (const browser of BROWSERS) {
    test(`makes the account for the address that the tab names, in ${browser}`, async (t) => {
      const [first, firstEmail, secondEmail] = [await newPage(t, { browser }), newAddress(), newAddress()];
      const second = await first.context().newPage();
      await verify(first, firstEmail);
      await verify(second, secondEmail);
      await submit(first, { "New password": PASSWORD }, "Create account");
      await sees(first, `Welcome, ${firstEmail}`);
      await submit(second, { "New password": PASSWORD }, "Create account");
      await sees(second, `Welcome, ${secondEmail}`);
    });
  }

  test("counts the code of either tab, and opens neither in another browser", async (t) => {
    const [first, email] = [await newPage(t), newAddress()];
    const second = await first.context().newPage();
    await askForCode(first, email);
    await mail(email);
    await askForCode(second, email);
    const stranger = await newPage(t);
    for (const [index, tab] of [first, second].entries()) {
      const codePage = tab.url();
      await enterCode(tab, (await mail(email, index + 1)).code);
      await sees(tab, `${email} is verified`);
      for (const url of [codePage, tab.url()]) assert.equal((await stranger.goto(url)).status(), 410);
    }
    await audit(stranger, "example-signup-over");
  });
});
