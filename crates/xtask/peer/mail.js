// Posts a code to the provider, in Resend's protocol. `node:http` costs less CPU than `fetch` or an SDK.

import { Agent, request } from "node:http";

import { settings } from "./settings.js";

const agent = new Agent({ keepAlive: true });
const url = new URL("/emails", settings.providerUrl);

/**
 * @param {string} to
 * @param {string} code
 * @param {string} filling
 */
function mailOf(to, code, filling) {
  const text = `Your code is ${code}.`;
  const html = `<p>${text}</p><p>${filling}</p>`;
  return JSON.stringify({ from: "hello@example.com", to: [to], subject: "Your code", text, html });
}

// Brings a mail to the size of Onceword's, with no template to render.
const filling = "".padEnd(settings.mailBytes - mailOf("", "", "").length, "Welcome. ");

/**
 * @param {string} to
 * @param {string} code
 * @returns {Promise<void>}
 */
export function sendCode(to, code) {
  const headers = { authorization: "Bearer re_bench", "content-type": "application/json" };
  return new Promise((resolve, reject) => {
    const post = request(url, { method: "POST", agent, headers }, (answer) => {
      if (answer.statusCode !== 200) reject(new Error(`the provider answered ${answer.statusCode}`));
      answer.on("error", reject).on("end", resolve).resume();
    });
    post.on("error", reject).end(mailOf(to, code, filling));
  });
}
