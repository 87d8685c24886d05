import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, button, element, enterCode, host, newPage, sees, sleepTab } from "./support/browser.js";
import { backend, mail, newAddress, valueOf } from "./support/stack.js";
import { proofOn } from "./support/steps.js";

const WORDS = {
  change_email: [
    "Confirm your new email address",
    "Use a different address",
    "New address verified",
    "We couldn’t change your email address",
  ],
  confirm_email: [
    "Confirm your email address",
    "Cancel",
    "Email address confirmed",
    "We couldn’t update your account",
  ],
};

describe("the element, for a known user", () => {
  for (const [purpose, [title, wayBack, verified, unfinished]] of Object.entries(WORDS)) {
    test(`words ${purpose} as such from the code to the session's end, and the client redeems its proof`, async (t) => {
      const [page, email, reference] = [await newPage(t), newAddress(), "user 42"];
      const shows = async (text) => {
        await sees(page, text);
        assert.doesNotMatch(await page.locator(".card").innerText(), /sign.?up/i);
      };
      const { session_token } = valueOf(await backend.start({ email, purpose, reference }));
      await host(page, element(`session="${session_token}"`));
      await shows(title);
      await button(page, wayBack).waitFor();
      await audit(page, purpose);
      await enterCode(page, (await mail(email)).code);
      await shows(verified);
      await page.locator("onceword-verify").evaluate((element) => element.fail());
      await shows(unfinished);

      const proof = await proofOn(page);
      assert.equal((await backend.redeemProof(proof)).problem.code, "PROOF_INVALID");
      assert.equal(valueOf(await backend.redeemProof(proof, { purpose, reference })).purpose, purpose);
      await page.reload();
      await shows("This address has already been verified");
      await sleepTab(page, 24 * 3600);
      await page.reload();
      await shows("This request is no longer active");
    });
  }
});

describe("the client", () => {
  test("tells the old address of a change once for one key", async () => {
    const change = { user_id: "42", to: newAddress(), new_email: newAddress() };
    const complete = () =>
      backend.completeEmailChange(change, { idempotencyKey: `change of ${change.to}`.replaceAll(" ", "-") });
    const [first, second] = [await complete(), await complete()];
    assert.deepEqual([valueOf(second), second.replayed], [valueOf(first), true]);
    assert.match((await mail(change.to)).subject, /address/);
  });
});
