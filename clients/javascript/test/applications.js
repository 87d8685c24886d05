import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, element, enterCode, host, newPage, sees } from "./support/browser.js";
import { APPS_URL, backendOf, mail, newAddress, valueOf } from "./support/stack.js";
import { addressInput, readsStatus, start } from "./support/steps.js";

const [juniper, zephyr] = [await backendOf("juniper"), await backendOf("zephyr")];
const BOTH = `${element('id="first" app="juniper"')}<onceword-verify id="second" app="zephyr"></onceword-verify>`;

describe("two applications on one api", () => {
  test("have a signup each on one page, in a new tab and after a reload, with mail and proofs of their own", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const [first, second] = [page.locator("#first"), page.locator("#second")];
    await host(page, BOTH, { origin: APPS_URL });
    await start(first, email);
    await sees(first, "We sent a code to");

    const tab = await page.context().newPage();
    await host(tab, BOTH, { origin: APPS_URL });
    await sees(tab.locator("#first"), "We sent a code to");
    await readsStatus(tab);
    assert.equal(await addressInput(tab.locator("#second")).inputValue(), "");
    await tab.close();

    await page.reload();
    await start(second, email);
    await sees(second, "We sent a code to");
    await page.reload();
    const mails = [await mail(email), await mail(email, 2)];
    assert.deepEqual(
      mails.map(({ body }) => body.includes("Zephyr")),
      [false, true],
    );
    await enterCode(second, mails[1].code);
    await sees(second, "Email verified");
    await enterCode(first, mails[0].code);
    await sees(first, "Email verified");

    for (const [target, own, other] of [
      [first, juniper, zephyr],
      [second, zephyr, juniper],
    ]) {
      const proof = await target.evaluate((element) => element.proof);
      assert.equal((await other.redeemProof(proof)).problem.code, "PROOF_INVALID");
      assert.equal(valueOf(await own.redeemProof(proof)).email, email);
    }
  });

  test("block domains of their own, and an element follows a change of its application", async (t) => {
    const [page, email] = [await newPage(t), "ana@mail.throwaway.example.net"];
    await host(page, element('app="zephyr"'), { origin: APPS_URL });
    await start(page, email);
    await sees(page, "We don’t accept addresses from this domain");
    await audit(page, "blocked-domain");
    await page.locator("onceword-verify").evaluate((element) => element.setAttribute("app", "juniper"));
    await page.clock.fastForward(600);
    await start(page, email);
    await sees(page, "We sent a code to");
  });
});
