import { execFileSync } from "node:child_process";
import { createHmac } from "node:crypto";

import Mailgun from "mailgun.js";

import { record } from "../recorder.js";
import { apiKey, attempt, from, mail, providerId, replyTo, searchSince, to, verdict } from "../sample.js";

export const packages = ["mailgun.js", "mailgun (Python)"];

const [domain, signingKey, messageId] = ["mg.example.com", "test-signing-key", `${attempt}@example.com`];

/** @param {string} host */
const client = (host) =>
  new Mailgun(FormData).client({ username: "api", key: apiKey, url: `http://${host}` });

export async function fixture() {
  const body = { id: `<${providerId}>`, message: "Queued. Thank you." };
  const sent = await record({ status: 200, body }, async (host) => {
    const answer = await client(host).messages.create(domain, {
      from,
      to,
      subject: mail.subject,
      text: mail.text,
      html: mail.html,
      "h:Reply-To": replyTo,
      "h:Message-Id": `<${messageId}>`,
      "v:attempt_id": attempt,
      "o:tracking": "no",
      "o:tracking-clicks": "no",
      "o:tracking-opens": "no",
    });
    return answer.id;
  });
  const searched = await record({ status: 200, body: { items: [], paging: {} } }, (host) =>
    client(host).events.get(domain, { "message-id": messageId, begin: searchSince, ascending: "yes" }),
  );
  return { ...sent, search: searched.send, webhooks: webhooks() };
}

function webhooks() {
  const [time, token] = [String(Math.floor(Date.now() / 1000)), "a".repeat(50)];
  const sign = (key = signingKey, signed = time + token) =>
    createHmac("sha256", key).update(signed).digest("hex");
  const genuine = { timestamp: time, token, signature: sign() };
  const event = { event: "delivered", "user-variables": { attempt_id: attempt } };
  return [
    { ...genuine, name: "a delivery" },
    { ...genuine, name: "another key", signature: sign(apiKey) },
    { ...genuine, name: "another token", token: "b".repeat(50) },
    { ...genuine, name: "another time", timestamp: String(Number(time) - 1) },
    { ...genuine, name: "signed in the other order", signature: sign(signingKey, token + time) },
  ].map(({ name, ...signature }) => {
    const body = JSON.stringify({ signature, "event-data": event });
    return verdict({ name, body, feedback: ["Delivered"] }, verifies(signature));
  });
}

/**
 * Mailgun's Node SDK has no verifier, and its Python SDK has.
 * @param {{ timestamp: string, token: string, signature: string }} parts
 */
function verifies({ timestamp, token, signature }) {
  const script = "import sys, mailgun.security as s; print(s.SecurityGuard.verify_webhook(*sys.argv[1:]))";
  const env = { ...process.env, PYTHONPATH: "node_modules/.python" };
  const output = execFileSync("python3", ["-c", script, signingKey, token, timestamp, signature], { env });
  return output.toString().trim() === "True";
}
