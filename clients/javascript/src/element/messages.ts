// The sentence for a key: the page's own, else the translation's, else the English one.

import { ENGLISH } from "./catalogue.js";
import type { Schemas } from "../client/index.js";

export type Purpose = Schemas["Purpose"];
export type Key = Exclude<keyof typeof ENGLISH, `${string}.${string}`>;

/** Text with at most one `{placeholder}`. One with `{count}` may have a text for each plural form. */
export type Sentence = string | (Partial<Record<Intl.LDMLPluralRule, string>> & { other: string });

/** `PURPOSE.KEY` takes the place of `KEY` for that purpose. */
export type Sentences = Partial<Record<Key | `${Purpose}.${Key}`, Sentence>>;

export interface Translation {
  locale: string;
  sentences: Sentences;
}

export interface Messages {
  /** Without a `value`, the placeholder stays. */
  (key: Key, value?: string | number): string;
  locale: string;
  direction: "ltr" | "rtl";
}

export const IN_ENGLISH: Translation = { locale: "en", sentences: ENGLISH };

const RIGHT_TO_LEFT = ["ar", "fa", "he", "ur"];

export function messagesFor({ locale, sentences }: Translation, own: Sentences, purpose?: Purpose): Messages {
  const isRightToLeft = RIGHT_TO_LEFT.includes(locale);
  const say = (key: Key, value?: string | number) => {
    const find = (all: Sentences) => (purpose && all[`${purpose}.${key}`]) ?? all[key];
    const sentence = find(own) ?? find(sentences) ?? find(ENGLISH) ?? "";
    const text =
      typeof sentence === "string"
        ? sentence
        : (sentence[new Intl.PluralRules(locale).select(Number(value))] ?? sentence.other);
    // Between these marks, an address or a label keeps its own direction.
    const filling = isRightToLeft && typeof value === "string" ? `\u2068${value}\u2069` : String(value);
    return value === undefined ? text : text.replace(/\{\w+\}/g, () => filling);
  };
  return Object.assign(say, { locale, direction: isRightToLeft ? "rtl" : "ltr" } as const);
}

/** The page's sentences without those that cannot be used, which are reported. */
export function usableSentences(given: Sentences | null | undefined): Sentences {
  const isUsable = ([key, sentence]: [string, unknown]) => {
    const text = (sentence as { other?: unknown } | undefined)?.other ?? sentence;
    const name = key.replace(/^(signup|change_email|confirm_email)\./, "");
    const forms = Object.values<unknown>({ ...(sentence as object), other: text });
    // A browser refuses an empty validation message.
    const isBad = forms.some((form) => typeof (form ?? text) !== "string") || (name === "required" && !text);
    const fault = name in ENGLISH ? isBad && "text" : "a known key";
    if (fault) console.error(`onceword-verify: messages.${key} is not ${fault}`);
    return !fault;
  };
  return Object.fromEntries(Object.entries(given ?? {}).filter(isUsable));
}
