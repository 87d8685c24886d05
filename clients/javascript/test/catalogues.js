import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { CATALOGUES } from "./support/languages.js";

const PROMISED =
  `en pt-BR pt-PT es ca fr de it nl sv da nb fi et lv lt pl cs sk hu ro bg el hr sr sl uk ru tr ar he
  fa ur hi bn ta te mr th vi id ms fil sw ja ko zh-Hans zh-Hant`.split(/\s+/);

const formsOf = (sentence) => (typeof sentence === "string" ? { other: sentence } : sentence);
const placeholders = (text) => text.match(/\{.*?\}/g) ?? [];

/** The counts from 1 to 200, by the plural form that each takes. */
function countsByForm(language) {
  const rules = new Intl.PluralRules(language);
  const counts = {};
  for (let count = 1; count <= 200; count++) (counts[rules.select(count)] ??= []).push(count);
  return counts;
}

describe("the element's catalogues", () => {
  test("there is one for each promised language", () => {
    assert.deepEqual(
      PROMISED.filter((language) => !CATALOGUES[language]),
      [],
    );
  });

  test("each has every sentence, with English's placeholders and its own plural forms", () => {
    for (const [language, sentences] of Object.entries(CATALOGUES)) {
      assert.deepEqual(Object.keys(sentences), Object.keys(CATALOGUES.en), language);
      const counts = countsByForm(language);
      for (const [key, sentence] of Object.entries(sentences)) {
        const where = `${language}: ${key}`;
        const wanted = placeholders(formsOf(CATALOGUES.en[key]).other);
        if (typeof sentence !== "string") {
          assert.deepEqual(wanted, ["{count}"], where);
          assert.deepEqual(new Set(Object.keys(sentence)), new Set([...Object.keys(counts), "other"]), where);
        }
        for (const [form, text] of Object.entries(formsOf(sentence))) {
          // A form for just one number may say it in a word, as Arabic's dual does.
          const mayLeaveOut = counts[form]?.length === 1 && placeholders(text).length === 0;
          if (!mayLeaveOut) assert.deepEqual(placeholders(text), wanted, where);
          assert.match(text, /^\S(.*\S)?$/, where);
          assert.doesNotMatch(text, /\p{Bidi_Control}/u, where);
        }
      }
    }
  });

  test("none has left a sentence in English", () => {
    for (const [language, sentences] of Object.entries(CATALOGUES)) {
      const isEnglish = (key) =>
        sentences[key] === CATALOGUES.en[key] && sentences[key].split(" ").length > 2;
      if (language !== "en") assert.deepEqual(Object.keys(sentences).filter(isEnglish), [], language);
    }
  });

  test("only a signup's sentences speak of signing up", () => {
    const keys = Object.keys(CATALOGUES.en).filter((key) =>
      /sign.?up/i.test(formsOf(CATALOGUES.en[key]).other),
    );
    // Those two answer a start, and the element starts nothing but signups.
    assert.deepEqual(
      keys.filter((key) => !key.startsWith("signup.")),
      ["signupPaused", "notAvailable"],
    );
  });
});
