import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, button, codeInput, enterCode, newPage, SCRIPT_URL, sees } from "./support/browser.js";
import {
  askForCode,
  askForLink,
  forget,
  NEW_PASSWORD,
  openReset,
  PASSWORD,
  post,
  signIn,
  signUp,
  submit,
} from "./support/example.js";
import {
  advanceServerClock,
  backend,
  countMessages,
  env,
  mail,
  newAddress,
  pauseSignups,
  valueOf,
} from "./support/stack.js";
import { waitFor } from "./support/wait.js";

describe("the example", () => {
  test("signs a person up, out and in", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    await page.goto("/");
    await audit(page, "example-signup");
    await submit(page, { "Email address": "ana@localhost" }, "Send me a code");
    await sees(page, "We can’t send to that address");
    await audit(page, "example-signup-refused");

    await submit(page, { "Email address": email }, "Send me a code");
    await sees(page, "We sent a code to");
    await audit(page, "example-verify");
    await page.keyboard.type((await mail(email)).code);
    await page.keyboard.press("Enter");
    await sees(page, `${email} is verified`);
    await audit(page, "example-password");
    await submit(page, { "New password": "short" }, "Create account");
    await sees(page, "too short");
    await audit(page, "example-password-refused");
    await submit(page, { "New password": PASSWORD }, "Create account");
    await sees(page, `Welcome, ${email}`);
    await audit(page, "example-account");

    await submit(page, {}, "Sign out");
    await audit(page, "example-signin");
    await signIn(page, email, NEW_PASSWORD);
    await sees(page, "don’t match");
    await audit(page, "example-signin-refused");
    await signIn(page, email.toUpperCase(), PASSWORD);
    await sees(page, `Welcome, ${email}`);
  });

  test("tells only the address's owner that it has an account, and a code signs nobody in", async (t) => {
    const { email } = await signUp(t);
    const page = await newPage(t);
    await askForCode(page, email);
    await enterCode(page, (await mail(email, 2)).code);
    await sees(page, "You already have an account");
    await audit(page, "example-already-signed-up");

    await page.request.post(page.url(), { form: { password: NEW_PASSWORD } });
    await page.goto("/");
    await sees(page, "Create your account");
    await signIn(page, email, PASSWORD);
    await sees(page, "You’re signed in");
  });

  test("goes back to its form after a typo, and then uses the new address", async (t) => {
    const [page, typo] = [await newPage(t), newAddress()];
    await askForCode(page, typo);
    await button(page, "Use a different address").click();
    await page.waitForURL("/signup");
    assert.equal(await page.getByLabel("Email address").inputValue(), typo);
    const email = newAddress();
    await submit(page, { "Email address": email }, "Send me a code");
    await codeInput(page).waitFor();
    await enterCode(page, (await mail(email)).code);
    await sees(page, `${email} is verified`);
  });

  test("offers a next step when the script does not load, a quota is used up, or signups are paused", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    await page.route(SCRIPT_URL, (route) => route.abort());
    await askForCode(page, email);
    await sees(page, "reload this page");
    await audit(page, "example-no-script");

    for (let sends = 1; sends < 5; sends++) valueOf(await backend.start({ email }));
    await askForCode(page, email);
    await sees(page, /Too many codes have been requested\. Try again in \d+ min\./);
    await audit(page, "example-signup-limited");

    t.after(() => pauseSignups(false));
    await pauseSignups(true);
    await askForCode(page, newAddress());
    await sees(page, "The problem is on our side");
    await audit(page, "example-unavailable");
  });

  test("resets a password by link, once, and sends the notice", async (t) => {
    const { page: otherDevice, email } = await signUp(t);
    const page = await newPage(t);
    await page.goto("/forgot");
    await audit(page, "example-forgot");
    await submit(page, { "Email address": "ana@localhost" }, "Send me a link");
    await sees(page, "That isn’t an email address");
    await audit(page, "example-forgot-refused");
    await forget(page, email);
    await audit(page, "example-link-sent");
    const { link } = await mail(email, 2);

    const scannerVisit = await fetch(link);
    assert.equal(scannerVisit.status, 200);
    const requests = [];
    page.on("request", (request) => requests.push(request));
    await page.goto(link);
    await audit(page, "example-reset");
    await submit(page, { "New password": "short" }, "Change password");
    await sees(page, "too short");
    await audit(page, "example-reset-refused");
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    await sees(page, "Password changed");
    await audit(page, "example-reset-done");
    const referrers = await Promise.all(
      requests.map(async (sent) => (await sent.headerValue("referer")) ?? ""),
    );
    assert.deepEqual(new Set(referrers.filter(Boolean)), new Set([new URL("/", env.DEMO_URL).href]));
    assert.match((await mail(email, 3)).subject, /password was changed/);

    await page.goto(link);
    await sees(page, "This link no longer works");
    await audit(page, "example-link-dead");
    await otherDevice.reload();
    await sees(otherDevice, "Create your account");
    await signIn(page, email, PASSWORD);
    await sees(page, "don’t match");
    await signIn(page, email, NEW_PASSWORD);
    await sees(page, "You’re signed in");
  });

  test("answers alike for known and unknown addresses, and hides RESET_LIMITED", async (t) => {
    const { page, email } = await signUp(t);
    const unknown = newAddress();
    const expected = await forget(page, unknown);
    for (let tries = 0; tries < 6; tries++) assert.deepEqual(await forget(page, email), expected);
    assert.deepEqual(await forget(page, unknown), expected);

    await waitFor("the sixth request to be limited", async () => {
      const { refusals } = valueOf(await backend.searchMessages({ email }));
      return refusals.some(({ code }) => code === "RESET_LIMITED");
    });
    assert.equal(await countMessages(email), 1 + 5);
    assert.equal(await countMessages(unknown), 0);

    await sees(page, "at most five links an hour. After that, use the newest one");
    await page.goto((await mail(email, 1 + 5)).link);
    await sees(page, "Choose a new password");
  });

  test("leads from an older link to the newest mail, and not to a button that would end it", async (t) => {
    const { page, email, link } = await openReset(t);
    await forget(page, email);
    const newest = await mail(email, 3);
    await page.goto(link);
    await sees(page, "open the link in the newest email");
    assert.equal(await page.locator("button, .button").count(), 0);
    await page.goto(newest.link);
    await sees(page, "Choose a new password");
  });

  test("mails in the browser's language", async (t) => {
    const { page, email } = await signUp(t, { locale: "pt-BR" });
    assert.match((await mail(email)).subject, /código/);
    await forget(page, email);
    const { subject, link } = await mail(email, 2);
    assert.match(subject, /senha/);
    await page.goto(link);
    await submit(page, { "New password": NEW_PASSWORD }, "Change password");
    assert.match((await mail(email, 3)).subject, /senha/);
  });

  test("keeps a typed address from form to form, until someone signs in", async (t) => {
    const { page, email } = await signUp(t);
    const pasted = `Ana Lima <${email}>`;
    const addressAt = async (path) =>
      page.goto(path).then(() => page.getByLabel("Email address").inputValue());
    await page.goto("/signin");
    await page.getByLabel("Email address").fill(email);
    for (const path of ["/forgot", "/signup", "/signin"]) assert.equal(await addressAt(path), email);
    await askForLink(page, pasted);
    await mail(email, 2);
    await signIn(page, pasted, PASSWORD);
    await sees(page, `Welcome, ${email}`);
    assert.equal(await addressAt("/signin"), "");
  });

  test("names the account for a password manager", async (t) => {
    const { page, email } = await openReset(t);
    const account = () => page.locator("form [autocomplete=username]").inputValue();
    assert.equal(await account(), email);
    await submit(page, { "New password": "short" }, "Change password");
    assert.equal(await account(), email);
  });

  test("knows a browser that also has a cookie in another script", async (t) => {
    const { page, email } = await signUp(t);
    await page.evaluate(() => (document.cookie = "city=São Paulo"));
    await page.reload();
    await sees(page, `Welcome, ${email}`);
  });

  test("has a page for an address that leads nowhere", async (t) => {
    const page = await newPage(t);
    assert.equal((await page.goto("/rese")).status(), 404);
    await sees(page, "Page not found");
    await audit(page, "example-not-found");
  });

  test("says that an expired, cut-off or missing token no longer works", async (t) => {
    const { page, email } = await signUp(t);
    await forget(page, email);
    const { link } = await mail(email, 2);
    const statusOf = async (url) => (await fetch(url)).status;
    assert.equal(await statusOf(link.slice(0, -5)), 410);
    assert.equal(await statusOf(`${env.DEMO_URL}/reset`), 410);
    await advanceServerClock(30 * 60);
    assert.equal(await statusOf(link), 410);
  });

  test("makes one mail of a form that is sent twice", async () => {
    const form = { form_id: "one-showing", email: newAddress() };
    const answers = await Promise.all([post("/signup", form), post("/signup", form)]);
    assert.deepEqual(
      answers.map(({ status }) => status),
      [303, 303],
    );
    assert.equal(await countMessages(form.email), 1);
  });

  test("refuses another site's form, and shows typed markup as text", async () => {
    const form = { form_id: "markup", email: '"><b>' };
    assert.equal((await post("/signup", form, { "Sec-Fetch-Site": "cross-site" })).status, 403);
    assert.equal((await post("/signup", form, { Origin: "http://other.example" })).status, 403);
    assert.notEqual((await post("/signup", form, { Origin: new URL(env.DEMO_URL).origin })).status, 403);
    assert.match(await (await post("/signup", form)).text(), /value="&quot;&gt;&lt;b&gt;"/);
  });
});
