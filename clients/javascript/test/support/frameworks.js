// What the tests of the framework adapters share. The applications run in this process, as `APP_URL`.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { transform } from "esbuild";
import { fromGuide } from "./guide.js";
import { serve } from "./serve.js";
import { backend, env, mail, newAddress, valueOf } from "./stack.js";

export const APP_URL = "https://app.example.com";
export const LANGUAGES = ["en", "de"];

/** The guide's code block, which may have ten lines at most. */
export function setUpOf(language, marker) {
  const block = fromGuide(language, marker);
  assert(block.trimEnd().split("\n").length <= 10, `the set-up is longer than ten lines:\n${block}`);
  return block;
}

/** Runs the guide's set-up for an adapter, and gives its exports. `scope` is what the application has imported. */
export async function runSetUp(adapter, scope) {
  const imported = await import(adapter);
  const { code } = await transform(setUpOf("ts", `"${adapter}"`), { loader: "ts", format: "cjs" });
  const module = {};
  const run = new Function("require", "module", ...Object.keys(scope), code);
  const before = process.env;
  process.env = { ...before, ONCEWORD_URL: env.ONCEWORD_URL, ONCEWORD_API_KEY: env.ONCEWORD_API_KEY };
  try {
    run(() => imported, module, ...Object.values(scope));
  } finally {
    process.env = before;
  }
  return module.exports;
}

/** A proxy to the api that keeps each request. `fault` may return "lose request" or "lose answer". */
export async function watchedApi(fault = () => undefined) {
  const requests = [];
  const url = await serve(async (request, response) => {
    const { method, url: path, headers } = request;
    const body = await text(request);
    requests.push({ path, key: headers["idempotency-key"], ...JSON.parse(body) });
    const loss = fault(requests.length);
    if (loss === "lose request") return response.destroy();
    const answer = await fetch(env.ONCEWORD_URL + path, { method, headers, body });
    if (loss === "lose answer") return response.destroy();
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  return { requests, options: { url, apiKey: env.ONCEWORD_API_KEY, timeoutMs: 60_000, maxWaitMs: 0 } };
}

/** One address, read in the order in which its mails came. */
export class Inbox {
  address = newAddress();
  #kindsRead = [];
  #language;

  constructor(language = "en") {
    this.#language = language;
  }

  /** Waits for the next mail, and checks its kind, its language and its lifetime. */
  async next(kind, lifetime) {
    const received = await mail(this.address, this.#kindsRead.push(kind));
    const reports = await this.reports(kind);
    assert(reports.length >= this.#kindsRead.filter((read) => read === kind).length, `no new ${kind} mail`);
    assert.match(received.html, new RegExp(`<html[^>]* lang="${this.#language}"`));
    if (kind === "invitation") {
      // It states the instant of its end, and no duration.
      assert.equal(/\d:\d\d/.test(received.body), Boolean(lifetime));
      const days = (Date.parse(reports[0].expires_at) - Date.parse(reports[0].created_at)) / 86_400_000;
      if (lifetime) assert.equal(`${Number(days.toFixed(2))} days`, lifetime);
    } else {
      const stated = received.body.match(LIFETIME)?.[0].replace(/\s/, " ");
      assert.equal(stated, lifetime && this.#inWords(lifetime));
    }
    return { ...received, code: received.body.match(/^\s*(\d{6})\s*$/m)?.[1] };
  }

  /** Onceword's records of the mails to this address, of one kind or all. */
  async reports(kind) {
    const { messages } = valueOf(await backend.searchMessages({ email: this.address }));
    return messages.filter((message) => !kind || message.kind === kind);
  }

  async countUsed(kind) {
    return (await this.reports(kind)).filter(({ used_at }) => used_at).length;
  }

  #inWords(lifetime) {
    const [count, unit] = lifetime.split(" ");
    return `${count} ${this.#language === "de" ? GERMAN_UNITS[unit] : unit}`;
  }
}

const GERMAN_UNITS = { minutes: "Minuten", hour: "Stunde", hours: "Stunden", day: "Tag", days: "Tage" };
const LIFETIME = new RegExp(`\\d+\\s(${Object.entries(GERMAN_UNITS).flat().join("|")})\\b`);

/** A browser's cookies and language, in front of a function from `Request` to `Response`. */
export class Visitor {
  #cookies = new Map();
  #handler;
  #headers;

  constructor(handler, headers) {
    this.#handler = handler;
    this.#headers = headers;
  }

  get headers() {
    const cookie = [...this.#cookies].map((pair) => pair.join("=")).join("; ");
    return new Headers({ ...this.#headers, origin: APP_URL, cookie });
  }

  async fetch(url, { type, ...init } = {}) {
    const headers = this.headers;
    if (type) headers.set("Content-Type", type);
    const response = await this.#handler(new Request(new URL(url, APP_URL), { ...init, headers }));
    for (const cookie of response.headers.getSetCookie()) {
      const [, name, value] = cookie.match(/^(.*?)=([^;]*)/);
      if (value) this.#cookies.set(name, value);
      else this.#cookies.delete(name);
    }
    return response;
  }
}

export function acceptLanguage(language) {
  return { "Accept-Language": { en: "en-GB,en;q=0.9,de;q=0.8", de: "de-CH,de;q=0.9,en;q=0.8" }[language] };
}
