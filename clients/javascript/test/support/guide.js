// The snippets of the docs, so that the tests run what readers copy.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { randomUUID } from "node:crypto";
import { madeUp } from "./network.js";
import { env } from "./stack.js";

const read = (page) => readFile(new URL(`../../../../docs/${page}`, import.meta.url), "utf8");
const GUIDE = (await read("frontend.md")) + (await read("frameworks.md"));

/** The first code block in this language that holds the text, pointed at the test's stack. */
export function fromGuide(language, text = "") {
  const blocks = [...GUIDE.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))];
  const block = blocks.map(([, code]) => code).find((code) => code.includes(text));
  assert(block, `the guide has no ${language} block with "${text}"`);
  return block.replaceAll("https://onceword.example.com", env.ONCEWORD_URL);
}

/**
 * Plays the backend that the snippets post to, which passes the request on to redeem as it came.
 * Gives its `accounts`. Set `fault` to a function that answers in its place.
 */
export function playBackend() {
  const backend = { accounts: [], fault: undefined };
  madeUp.set(`${env.DEMO_URL}/api/signup`, async (request, body) => {
    if (backend.fault) return backend.fault();
    const headers = {
      Authorization: `Bearer ${env.ONCEWORD_API_KEY}`,
      "Content-Type": request.headers["content-type"],
      "Idempotency-Key": randomUUID(),
    };
    const answer = await fetch(`${env.ONCEWORD_URL}/v1/signup/proofs/redeem`, {
      method: "POST",
      headers,
      body,
    });
    const { email, code } = await answer.json();
    backend.accounts.push(email ?? code);
    return { status: answer.status };
  });
  return backend;
}
