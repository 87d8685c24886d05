import assert from "node:assert/strict";
import { describe, test } from "node:test";
import {
  audit,
  BROWSERS,
  button,
  codeInput,
  element,
  enterCode,
  host,
  openSignup,
  sees,
  STATUS_URL,
} from "./support/browser.js";
import { backend, countMessages, mail, newAddress, otherThan, valueOf } from "./support/stack.js";
import { addressInput, hold, openAnonymous, start, START_URL, think } from "./support/steps.js";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };

/** The digits in the script whose zero is at this code point. */
const inScript = (zero, digits) =>
  digits.replace(/\d/g, (digit) => String.fromCodePoint(zero + Number(digit)));

async function paste(page, input, text) {
  await input.fill("");
  await page.evaluate((text) => navigator.clipboard.writeText(text), text);
  await page.keyboard.press("ControlOrMeta+V");
  return input.inputValue();
}

describe("the element's code input", () => {
  test("takes a pasted code out of its surroundings, and spends no guess on half a code", async (t) => {
    const { page, code, session } = await openSignup(t, CLIPBOARD);
    for (const text of [code.slice(0, 5), `${code}1`, "11111111 22222222"]) {
      await enterCode(page, text);
      await sees(page, "Enter all 8 digits");
    }
    await audit(page, "incomplete-code");
    assert.equal(valueOf(await session.status()).attempts_left, 5);

    const [head, tail] = [code.slice(0, 4), code.slice(4)];
    for (const text of [
      ` ${head} ${tail}\r\n`,
      `${head}\u2011${tail}`,
      `${head}\u30fc${tail}`,
      `${code}\nCode label: K7`,
      `${code} 10 minutes`,
      `${head} ${tail} 10 minutes`,
      `2030-01-15 Your code is ${code}\n\n${code}`,
      `\u202a${head}\u200b\ufe0f${tail}\u202c`,
      // Full-width, Arabic, Persian, Devanagari, Thai, Adlam, and the second of two runs that touch.
      ...[0xff10, 0x660, 0x6f0, 0x966, 0xe50, 0x1e950, 0x116da].map((zero) => inScript(zero, code)),
    ]) {
      assert.equal(await paste(page, codeInput(page), text), code, text);
    }
    await enterCode(page, `${head} - ${tail}`);
    await sees(page, "Email verified");
  });

  for (const browser of BROWSERS) {
    test(`takes a code from an Arabic keypad, with direction marks, in ${browser}`, async (t) => {
      const { page, code } = await openSignup(t, { browser });
      await enterCode(page, `\u202a${inScript(0x660, code)}\u202c`);
      await sees(page, "Email verified");
    });
  }
});

describe("the element's address input", () => {
  test("takes the one address that pasted text plainly is, and does not choose between two", async (t) => {
    const { page, email } = await openAnonymous(t, CLIPBOARD);
    for (const text of [
      `Ana Lima <${email}>`,
      `"Lima, Ana (Sales)" <${email}>;`,
      `'${email}' <${email}>`,
      `Ana [mailto:${email}]`,
      `MAILTO:${encodeURIComponent(email)}?subject=Hi`,
      `\u202a${email}\u202c\u200b`,
      email.replace("@", "＠"),
    ]) {
      assert.equal(await paste(page, addressInput(page), text), email, text);
    }
    await start(page, `Bea <bea@example.org>, Ana <${email}>`);
    await sees(page, "We can’t send to that address");
    await start(page, `Ana Lima <${email}>`);
    await sees(page, `We sent a code to ${email}`);
  });

  test("shows the address as it was typed, also after a reload", async (t) => {
    const { page } = await openAnonymous(t);
    const email = `Crala.${newAddress()}`;
    await start(page, email);
    await sees(page, new RegExp(email));
    await page.reload();
    await sees(page, new RegExp(email));
  });

  test("shows a domain in its own letters, also where only the server knows the address", async (t) => {
    const { page } = await openAnonymous(t);
    await start(page, "hans@müller.con");
    await button(page, "Did you mean hans@müller.com?").waitFor();
    await start(page, "hans@müller.example");
    await sees(page, "hans@müller.example");
    await button(page, "Use a different address").click();
    assert.equal(await addressInput(page).inputValue(), "hans@müller.example");

    for (const domain of ["bücher-köln.example", "почта.пример.example", "例え.テスト.example"]) {
      const { session_token } = valueOf(await backend.start({ email: `hans@${domain}` }));
      await host(page, element(`session="${session_token}"`));
      await sees(page, `h***@${domain}`);
    }
  });

  test("is locked while the address or the code is on its way, and open after a refusal", async (t) => {
    const { page, email } = await openAnonymous(t, CLIPBOARD);
    const input = page.locator("input");
    const resists = async (sent, pasted) => {
      await input.press("x");
      await page.evaluate((text) => navigator.clipboard.writeText(text), pasted);
      await input.press("ControlOrMeta+V");
      assert.equal(await input.inputValue(), sent);
    };
    const starting = await hold(page, START_URL, () => start(page, email));
    await resists(email, "Bea <bea@example.org>");
    await audit(page, "locked-address");
    await starting.continue();

    const { code } = await mail(email);
    const confirming = await hold(page, `${STATUS_URL}/confirm`, () => enterCode(page, otherThan(code)));
    await resists(otherThan(code), code);
    await confirming.continue();
    await enterCode(page, code);
    await sees(page, "Email verified");
  });

  test("asks about a mistyped domain before it sends, and takes either answer", async (t) => {
    const { page } = await openAnonymous(t);
    await start(page, "ana@gmial.com");
    await button(page, "Did you mean ana@gmail.com?").waitFor();
    await audit(page, "did-you-mean");
    assert.equal(await countMessages("ana@gmial.com"), 0);
    await button(page, "Did you mean ana@gmail.com?").click();
    await mail("ana@gmail.com");

    await think(page);
    await button(page, "Use a different address").click();
    await start(page, "bea@gmial.com");
    await sees(page, "If not, send it as it is");
    await think(page);
    await button(page, "Send me a code").click();
    await mail("bea@gmial.com");
  });

  test("knows slips from real domains", async (t) => {
    const { page } = await openAnonymous(t);
    const json = { status: 400, code: "INVALID_ADDRESS" };
    await page.route(START_URL, (route) =>
      route.fulfill({ status: 400, json, contentType: "application/problem+json" }),
    );
    for (const [typed, meant] of Object.entries({
      "gmai.com": "gmail.com",
      "GMAILL.COM": "gmail.com",
      "gnail.co": "gmail.com",
      "hotmial.com.br": "hotmail.com.br",
      "example.con": "example.com",
      "mail.example.comcom": "mail.example.com",
      "example.c": "example.com",
      "example,org": "example.org",
      "gmail.c": "gmail.com",
      "gmail.comcom": "gmail.com",
      "gmail.com.com": "gmail.com",
      "gmail..com": "gmail.com",
      "gmail.de": "gmail.com",
      gmailcom: "gmail.com",
      gmail: "gmail.com",
      "yahoo.cok": "yahoo.com",
      "outlook.com1": "outlook.com",
    })) {
      await start(page, `Ana@${typed}`);
      await button(page, `Did you mean Ana@${meant}?`).waitFor();
    }
    for (const domain of [
      "Gmail.com",
      "mail.com",
      "ymail.com",
      "yahoo.co.uk",
      "hotmail.fr",
      "hotmail.ca",
      "example.co",
      "example.cam",
      "example.company",
      "gmail.example.org",
      "email.de",
    ]) {
      await Promise.all([page.waitForResponse(START_URL), start(page, `ana@${domain}`)]);
      await sees(page, "We can’t send to that address");
    }
  });
});
