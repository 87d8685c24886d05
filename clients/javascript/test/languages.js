import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { audit, BROWSERS, button, element, host, newPage, sees, STATUS_URL } from "./support/browser.js";
import { fromGuide } from "./support/guide.js";
import { CATALOGUES } from "./support/languages.js";
import { madeUp } from "./support/network.js";
import { backend, countMessages, env, mail, newAddress, otherThan, valueOf } from "./support/stack.js";
import { hasFocus, setLanguage, start, START_URL } from "./support/steps.js";
import { waitFor } from "./support/wait.js";

const { ar, de, pl } = CATALOGUES;
const GERMAN_URL = `${env.ONCEWORD_URL}/v1/languages/de.json`;

const card = (page) => page.locator(".card");
const speaks = (page, language) => page.locator(`.card[lang="${language}"]`).waitFor();

async function type(page, text) {
  await page.locator("input").fill(text);
  await page.clock.fastForward(600);
  await page.locator("input").press("Enter");
}

/** Holds the German file back, until the function that it gives is called. */
async function holdGerman(page) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(GERMAN_URL, (route) => released.then(() => route.continue()));
  return release;
}

/** The language files that the page asks for from now on. */
function watchFiles(page) {
  const files = [];
  page.on("request", (request) => request.url().includes("/languages/") && files.push(request.url()));
  return files;
}

/** Goes through the languages on the screen as it is, and names those in which something sticks out. */
function overflowing(page) {
  return page.locator("onceword-verify").evaluate(async (element, languages) => {
    const card = element.shadowRoot.querySelector(".card");
    const found = [];
    for (const language of languages) {
      await new Promise((resolve) => {
        new MutationObserver((_, watch) => card.lang === language && resolve(watch.disconnect())).observe(
          card,
          {
            attributeFilter: ["lang"],
          },
        );
        element.lang = language;
      });
      const { left, right } = card.getBoundingClientRect();
      const sticksOut = (node) => {
        const box = node.getBoundingClientRect();
        const isCutOff = node.localName !== "input" && node.scrollWidth > node.clientWidth + 1;
        return box.width > 1 && (box.left < left || box.right > right || isCutOff);
      };
      const isWide = document.documentElement.scrollWidth > innerWidth;
      if (isWide || [...card.querySelectorAll("*")].some(sticksOut)) found.push(language);
      if (/\{\w+\}|undefined/.test(card.innerText)) found.push(`${language}: ${card.innerText}`);
    }
    element.removeAttribute("lang");
    return found;
  }, Object.keys(CATALOGUES));
}

describe("the element's languages", () => {
  for (const browser of BROWSERS) {
    test(`are matched by script and region, in ${browser}`, async (t) => {
      const page = await newPage(t, { browser, locale: "en-US" });
      await host(page, element());
      // Neighbours differ, so that each step has to change the language.
      const matches = `zh-HK zh-Hant, zh zh-Hans, zh-TW zh-Hant, zh-Hans-HK zh-Hans, pt-AO pt-PT, pt pt-BR, no nb, tl fil,
        iw he, in id, nn-NO nb, sr-Latn-RS sr, hi-IN hi, ES-419 es, is en, pt_pt.UTF-8 pt-PT, !? en, de-CH-1996 de`;
      for (const pair of matches.split(/,\s+/)) {
        const [wanted, language] = pair.split(" ");
        await setLanguage(page, wanted);
        await speaks(page, language);
      }
    });
  }

  test("one file is fetched, and the card waits for it unseen, with its room and the focus", async (t) => {
    const page = await newPage(t);
    const release = await holdGerman(page);
    const files = watchFiles(page);
    await page.clock.pauseAt(Date.now() + 60_000);
    await host(page, element("autofocus"), { lang: "de-AT" });
    assert.equal(await card(page).innerText(), "");
    assert((await page.locator("onceword-verify").boundingBox()).height > 300);
    release();
    await sees(page, de.addressTitle);
    assert(await hasFocus(page.locator("input")));

    const remount = (old) => {
      const fresh = old.cloneNode();
      old.replaceWith(fresh);
      return fresh.shadowRoot.querySelector("h2").innerText;
    };
    assert.equal(await page.locator("onceword-verify").evaluate(remount), de.addressTitle);
    assert.deepEqual(files, [GERMAN_URL]);
  });

  test("English stands in while the file is slow or fails", async (t) => {
    const page = await newPage(t);
    t.after(() => madeUp.delete(GERMAN_URL));
    for (const answer of [{ status: 404 }, { body: "<html>" }, { body: "null" }]) {
      madeUp.set(GERMAN_URL, { ...answer, headers: { "Access-Control-Allow-Origin": "*" } });
      await host(page, element(), { lang: "de" });
      await sees(page, "Verify your email");
      assert.equal(await card(page).getAttribute("lang"), "en");
    }
    madeUp.delete(GERMAN_URL);
    await page.evaluate(() => dispatchEvent(new Event("online")));
    await sees(page, de.addressTitle);

    const release = await holdGerman(page);
    await page.reload();
    await page.clock.fastForward(2000);
    await page.getByLabel("Email address").fill("ana@");
    release();
    assert.equal(await page.getByLabel(de.addressLabel, { exact: true }).inputValue(), "ana@");
  });

  test("a file that fails is asked for again, and the last failure is reported", async (t) => {
    const page = await newPage(t);
    const [files, errors] = [watchFiles(page), []];
    page.on("console", (line) => line.text().startsWith("onceword-verify") && errors.push(line.text()));
    const timePassesUntil = (what, look) => waitFor(what, () => page.clock.fastForward(5000).then(look));
    let failures = 2;
    await page.route(GERMAN_URL, (route) =>
      failures-- > 0 ? route.fulfill({ status: 502 }) : route.continue(),
    );
    await host(page, element(), { lang: "de" });
    await timePassesUntil("German", async () => (await card(page).getAttribute("lang")) === "de");
    assert.deepEqual([files.length, errors], [3, []]);

    failures = Infinity;
    await page.reload();
    await timePassesUntil("the report", () => errors.length);
    assert.equal(files.length, 3 + 4);
    assert(errors[0].includes(GERMAN_URL));
  });

  test("a file that hangs is asked for again", async (t) => {
    const page = await newPage(t);
    await page.route(GERMAN_URL, () => {}, { times: 1 });
    await host(page, element(), { lang: "de" });
    await waitFor("German", async () => {
      await page.clock.fastForward(5000);
      return (await card(page).getAttribute("lang")) === "de";
    });
  });

  test("a heading gets the autofocus when its file comes after the status", async (t) => {
    const page = await newPage(t);
    const { session_token } = valueOf(await backend.start({ email: newAddress() }));
    valueOf(await backend.session(session_token).cancel());
    const release = await holdGerman(page);
    await page.clock.pauseAt(Date.now() + 60_000);
    await host(page, element(`autofocus session="${session_token}"`), { lang: "de" });
    await page.locator('.card[data-screen="ended"]').waitFor({ state: "attached" });
    release();
    await sees(page, de.endedTitle);
    assert(await hasFocus(page.locator("h2")));
  });

  test("a bundle of the package holds none but English, and fetches the one that it needs", async (t) => {
    const stdin = {
      contents: `import "onceword/element"`,
      resolveDir: fileURLToPath(new URL(".", import.meta.url)),
    };
    const [{ text: script }] = (await build({ stdin, bundle: true, write: false, charset: "utf8" }))
      .outputFiles;
    assert(script.includes(CATALOGUES.en.endedTitle), "a sentence that is not ASCII can be found");
    assert(!script.includes(de.addressTitle));
    const page = await newPage(t);
    const files = watchFiles(page);
    await host(page, `<onceword-verify api="${env.ONCEWORD_URL}"></onceword-verify>`, { script, lang: "de" });
    await sees(page, de.addressTitle);
    assert.deepEqual(files, [GERMAN_URL]);
  });

  test("the api serves each to any origin, and nothing else from that folder", async () => {
    const get = (file) =>
      fetch(`${env.ONCEWORD_URL}/v1/languages/${file}`, { headers: { Origin: "https://elsewhere.example" } });
    for (const [language, sentences] of Object.entries(CATALOGUES)) {
      const response = await get(`${language}.json`);
      assert.equal(response.headers.get("Access-Control-Allow-Origin"), "*");
      assert.deepEqual(await response.json(), sentences);
    }
    for (const file of ["is.json", "de", "..%2Fpackage.json"]) {
      assert.equal((await (await get(file)).json()).code, "NOT_FOUND");
    }
  });

  test("Arabic runs right to left around an address and a code that do not, and counts take their plural form", async (t) => {
    const [page, email] = [await newPage(t), `1.${newAddress()}`];
    await host(page, element(), { lang: "ar-EG" });
    await speaks(page, "ar");
    await type(page, "1.ana@gmial.com");
    await sees(page, "\u20681.ana@gmail.com\u2069");
    await type(page, email);
    await sees(page, ar.codeTitle);
    const direction = (target) => target.evaluate((node) => getComputedStyle(node).direction);
    const parts = [card(page), page.getByText(email), page.locator("input")];
    assert.deepEqual(await Promise.all(parts.map(direction)), ["rtl", "ltr", "ltr"]);
    assert.match(await page.getByRole("timer").innerText(), /1:00/);

    const { code } = await mail(email);
    const triesLeft = (form, count) => form.replace("{count}", count).replaceAll(" ", "\u00a0");
    for (const [count, arabic, polish] of [
      [4, "few", "few"],
      [3, "few", "few"],
      [2, "two", "few"],
      [1, "one", "one"],
    ]) {
      await type(page, otherThan(code).slice(0, -1) + count);
      await sees(page, triesLeft(ar.triesLeft[arabic], count));
      await setLanguage(page, "pl");
      await sees(page, triesLeft(pl.triesLeft[polish], count));
      await setLanguage(page, "ar");
    }
    await audit(page, "arabic");
  });

  test("no screen overflows at 320 px in any of them", async (t) => {
    const [page, email] = [await newPage(t), `a.rather.long.name.without.a.break.${newAddress()}`];
    const check = async (screen) => assert.deepEqual(await overflowing(page), [], screen);
    // All at once, so that the first round does not wait for them in turn.
    await host(page, element());
    const prefetch = (urls) =>
      Promise.all(urls.map((url) => fetch(url, { credentials: "omit" }).then((file) => file.text())));
    await page.evaluate(
      prefetch,
      Object.keys(CATALOGUES).map((language) => GERMAN_URL.replace("de.json", `${language}.json`)),
    );
    await type(page, "a.rather.long.name.without.a.break@gmial.com");
    await check("a suggestion");
    await type(page, email);
    await sees(page, "We sent a code to");
    await type(page, otherThan((await mail(email)).code));
    await sees(page, "That code isn’t right");
    await check("a wrong code");

    // The other screens are drawn from the real status with some fields changed.
    let changes;
    await page.route(STATUS_URL, async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, json: { ...(await response.json()), ...changes } });
    });
    const show = async (fields, text) => {
      changes = fields;
      await page.evaluate(() => dispatchEvent(new Event("online")));
      await sees(page, text);
      await check(text);
    };
    await show({ delivery: "delayed", purpose: "change_email" }, "Confirm your new email address");
    await show({ delivery: "failed", purpose: "confirm_email" }, "change it in your account");
    await show({ delivery: "sent", next_action: "resend" }, "That code has expired");
    await show({ attempts_left: 0, sends_left: 0 }, "Too many wrong tries");
    await show({ status: "locked" }, "run out of tries or codes");
    const proof = { status: "verified", proof: "p", proof_expires_at: "2999-01-01T00:00:00Z" };
    await show({ ...proof, purpose: "change_email" }, "New address verified");
    await page.locator("onceword-verify").evaluate((element) => element.fail());
    await check("an unfinished change");
  });
});

describe("a page's own sentences", () => {
  test("replace the element's, as text, whether they are set before or after it has loaded", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const errors = [];
    page.on("console", (line) => line.text().startsWith("onceword-verify") && errors.push(line.text()));
    const script = `${fromGuide("js", ".messages")} import("${env.ONCEWORD_URL}/v1/onceword.js");`;
    await host(page, `<onceword-verify api="${env.ONCEWORD_URL}"></onceword-verify>`, { script });
    await page.getByLabel("Email address").fill(email);
    await button(page, "Join the club").click();
    await sees(page, `Your code is on its way to ${email}`);
    await sees(page, "Check your email");
    await type(page, otherThan((await mail(email)).code));
    await sees(page, /4\smore\stries/);

    const messages = { codeTitle: "<b>$&</b>", sent: "See {address} now", nope: "x", confirm: 7 };
    await page.locator("onceword-verify").evaluate((element, own) => (element.messages = own), messages);
    await sees(page, "<b>$&</b>");
    await sees(page, `See ${email} now`);
    await button(page, "Verify").waitFor();
    assert.deepEqual(errors, [
      "onceword-verify: messages.nope is not a known key",
      "onceword-verify: messages.confirm is not text",
    ]);
  });

  test("are reported and left out if they cannot be shown, or have an unknown purpose", async (t) => {
    const page = await newPage(t);
    const errors = [];
    page.on("console", (line) => line.text().startsWith("onceword-verify") && errors.push(line.text()));
    await host(page, element("required"));
    const messages = { required: "", triesLeft: { one: 1, other: "x" }, "sigunp.start": "x", lookFor: "" };
    const use = (element, messages) => Object.assign(element, { messages }).validationMessage;
    assert.equal(await page.locator("onceword-verify").evaluate(use, messages), CATALOGUES.en.required);
    assert.deepEqual(errors, [
      "onceword-verify: messages.required is not text",
      "onceword-verify: messages.triesLeft is not text",
      "onceword-verify: messages.sigunp.start is not a known key",
    ]);
  });
});

describe("the browser's time zone", () => {
  test("goes with the start, and with its repeat after a lost answer", async (t) => {
    const [page, email] = [await newPage(t, { timezoneId: "Pacific/Chatham" }), newAddress()];
    const starts = [];
    await page.route(START_URL, async (route) => {
      const request = route.request();
      starts.push([request.postDataJSON().time_zone, request.headers()["idempotency-key"]]);
      if (starts.length === 1) return route.fetch().then(() => route.abort("connectionreset"));
      await route.continue();
    });
    await host(page, element());
    await start(page, email);
    await sees(page, "We sent a code to");
    const [[, key]] = starts;
    assert.deepEqual(starts, [
      ["Pacific/Chatham", key],
      ["Pacific/Chatham", key],
    ]);
    assert.equal(await countMessages(email), 1);
  });
});
