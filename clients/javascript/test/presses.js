import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  BROWSERS,
  button,
  codeInput,
  element,
  enterCode,
  host,
  newPage,
  openSignup,
  sees,
  sleepTab,
} from "./support/browser.js";
import { countMessages, gate, mail, newAddress, otherThan, valueOf } from "./support/stack.js";
import { addressInput, openAnonymous, readsStatus, resend, start, think } from "./support/steps.js";

/** A slow double click: two presses 450 ms apart by the page's clock, with the first one's answer in between. */
async function twice(page, press, answered) {
  await think(page);
  await page.clock.pauseAt(await page.evaluate(() => Date.now()));
  await press();
  await answered();
  await page.clock.runFor(450);
  await press();
  await page.clock.resume();
}

/** Taps the place where the target is now, whatever is there later. */
async function tapAt(page, target) {
  await target.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await target.boundingBox();
  return () => page.mouse.click(x + width / 2, y + height / 2);
}

const enter = (page) => () => page.keyboard.press("Enter");

describe("the element under an impatient finger", () => {
  for (const browser of BROWSERS) {
    test(`does not mail the mistyped address again, in ${browser}`, async (t) => {
      const { page, email: typo } = await openAnonymous(t, { browser });
      await start(page, typo);
      await button(page, "Use a different address").focus();
      await twice(page, enter(page), () => addressInput(page).waitFor());
      const email = newAddress();
      await page.keyboard.press("ControlOrMeta+A");
      await page.keyboard.type(`${email}\n`);
      await mail(email);
      assert.equal(await countMessages(typo), 1);
    });

    test(`spends one guess on one wrong code, however slowly it is repeated, in ${browser}`, async (t) => {
      const { page, code, session } = await openSignup(t, { browser });
      await codeInput(page).fill(otherThan(code));
      await twice(page, await tapAt(page, button(page, "Verify")), () => sees(page, "4 tries left"));
      await think(page);
      await codeInput(page).press("Enter");
      await readsStatus(page);
      await sees(page, "4 tries left");
      assert.equal(valueOf(await session.status()).attempts_left, 4);
    });

    test(`does not take the second press on "Send a new code" for an empty code, in ${browser}`, async (t) => {
      const { page, email } = await openSignup(t, { browser });
      await sleepTab(page, 600);
      await sees(page, "That code has expired");
      await button(page, "Send a new code").focus();
      await twice(page, enter(page), () => sees(page, "New code requested"));
      await mail(email, 2);
      assert.match(await page.getByRole("alert").textContent(), /New code requested/);
    });
  }

  test("keeps the second tap from what the page has below it", async (t) => {
    const page = await newPage(t);
    const email = newAddress();
    await host(page, `${element()}<button id="next">Next</button>`, {
      css: "#next { width: 100%; height: 600px }",
      script: `next.onclick = () => next.remove()`,
    });
    await start(page, email);
    await codeInput(page).fill((await mail(email)).code);
    await twice(page, await tapAt(page, button(page, "Verify")), () => sees(page, "Email verified"));
    assert(await button(page, "Next").isVisible());
    await sees(page, "Email verified");
  });

  for (const width of [320, 1024]) {
    test(`moves no control while notices and the mail's progress come and go, at ${width} px`, async (t) => {
      const page = await newPage(t, { viewport: { width, height: 900 } });
      await host(page, element(), { css: "main { display: grid; align-items: center; height: 880px }" });
      const places = async () => {
        await think(page);
        const controls = await page.locator("input, button").filter({ visible: true }).all();
        return Promise.all(controls.map((control) => control.boundingBox()));
      };
      const onAddressScreen = await places();
      await start(page, "ana@localhost");
      await sees(page, "We can’t send to that address");
      assert.deepEqual(await places(), onAddressScreen);
      await start(page, "ana@gmial.com");
      await sees(page, "Did you mean");
      const [input, , submit] = await places();
      assert.deepEqual([input, submit], onAddressScreen);

      const email = newAddress();
      let letGo;
      const held = new Promise((resolve) => (letGo = resolve));
      t.after(() => letGo());
      gate.set(email, () => held);
      await start(page, email);
      await sees(page, "We’re sending a code to");
      const onCodeScreen = await places();
      letGo();
      const { code } = await mail(email);
      for (const [act, text] of [
        [() => sleepTab(page, 60), "We sent a code to"],
        [() => enterCode(page, "12"), "Enter all 8 digits"],
        [() => enterCode(page, otherThan(code)), "4 tries left"],
        [() => resend(page), "Available in"],
        [() => enterCode(page, code), "from an earlier email"],
      ]) {
        await act();
        await sees(page, text);
        assert.deepEqual(await places(), onCodeScreen, text);
      }
    });
  }
});
