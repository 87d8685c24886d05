import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, button, enterCode, sees } from "./support/browser.js";
import { askForLink, NEW_PASSWORD, PASSWORD, signIn, signUp, submit } from "./support/example.js";
import { advanceServerClock, backendFaults, countMessages, mail, newAddress } from "./support/stack.js";

async function askForChange(page, address, password = PASSWORD) {
  await page.goto("/address");
  await submit(page, { "New email address": address, Password: password }, "Send me a code");
}

describe("the example's change of address", () => {
  test("asks for the password, proves the new address and tells the old one, in its time zone", async (t) => {
    const { page, email } = await signUp(t, { timezoneId: "Asia/Tokyo" });
    const next = newAddress();
    await page.getByRole("link", { name: "Change my address" }).click();
    await submit(page, { "New email address": email.toUpperCase(), Password: PASSWORD }, "Send me a code");
    await sees(page, "That is your address already");
    await askForChange(page, next, NEW_PASSWORD);
    await sees(page, "That password isn’t right");
    await audit(page, "example-address-refused");
    assert.equal(await countMessages(next), 0);

    await askForChange(page, newAddress());
    await button(page, "Use a different address").click();
    await sees(page, "We’ll email a code to the new address");
    await submit(page, { "New email address": next, Password: PASSWORD }, "Send me a code");
    await sees(page, "Confirm your new email address");
    const { code, body } = await mail(next);
    assert.doesNotMatch(body, /sign(ing)?.?up/i);
    const posted = page.waitForRequest(
      (request) => request.url().endsWith("/code") && request.method() === "POST",
    );
    await enterCode(page, code);
    await sees(page, `sign in with ${next}`);
    await audit(page, "example-address-changed");
    const notice = await mail(email, 2);
    assert.match(notice.subject, /address/);
    assert.match(notice.body, /GMT\+9|Japan|Tokyo|JST/);

    await advanceServerClock(61);
    const again = await page.request.fetch(await posted);
    assert.match(await again.text(), /Address changed/);
    assert.equal(await countMessages(email), 2);
    await signIn(page, email, PASSWORD);
    await sees(page, "don’t match");
    await signIn(page, next, PASSWORD);
    await sees(page, `Welcome, ${next}`);
  });

  test("outlasts an outage at each step, and the old address's reset link dies meanwhile", async (t) => {
    const { page, email } = await signUp(t);
    const next = newAddress();
    await askForLink(page, email);
    const { link } = await mail(email, 2);
    t.after(() => backendFaults.clear());
    backendFaults.set("/v1/signup", () => "lose answer");
    backendFaults.set("/v1/signup/proofs/redeem", () => "lose answer");
    backendFaults.set("/v1/email-change/completions", () => "lose request");

    await askForChange(page, next);
    await sees(page, "We couldn’t send the code");
    backendFaults.delete("/v1/signup");
    await submit(page, { Password: PASSWORD }, "Send me a code");
    await enterCode(page, (await mail(next)).code);
    await sees(page, "The problem is on our side");
    backendFaults.delete("/v1/signup/proofs/redeem");
    await submit(page, {}, "Try again");
    await sees(page, `sign in with ${next}`);

    await page.goto(link);
    await sees(page, "This link no longer works");
    backendFaults.clear();
    assert.match((await mail(email, 3)).subject, /address/);
    assert.deepEqual([await countMessages(email), await countMessages(next)], [3, 1]);
  });

  test("ends when the person signs out, even if they sign in again", async (t) => {
    const { page, email } = await signUp(t);
    await askForChange(page, newAddress());
    await sees(page, "Confirm your new email address");
    const codePage = page.url();
    await page.goto("/");
    await submit(page, {}, "Sign out");
    await signIn(page, email, PASSWORD);
    await sees(page, `Welcome, ${email}`);
    assert.equal((await page.goto(codePage)).status(), 410);
    await sees(page, "Your address was not changed");
  });

  test("changes nothing if the new address has an account, or the password has been reset since", async (t) => {
    const [{ page, email }, other] = [await signUp(t), await signUp(t)];
    await advanceServerClock(60);
    await askForChange(page, other.email);
    await enterCode(page, (await mail(other.email, 2)).code);
    await sees(page, "belongs to another account");

    const next = newAddress();
    await askForChange(page, next);
    await askForLink(other.page, email);
    await other.page.goto((await mail(email, 2)).link);
    await submit(other.page, { "New password": NEW_PASSWORD }, "Change password");
    await enterCode(page, (await mail(next)).code);
    await sees(page, "Your address was not changed");
    await signIn(page, email, NEW_PASSWORD);
    await sees(page, `Welcome, ${email}`);
  });
});
