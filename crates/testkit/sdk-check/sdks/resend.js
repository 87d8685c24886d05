import { Resend } from "resend";
import { Webhook } from "standardwebhooks";

import { record } from "../recorder.js";
import { apiKey, attempt, from, mail, providerId, replyTo, to, verdict } from "../sample.js";

export const packages = ["resend", "standardwebhooks"];

const secret = `whsec_${btoa("a signing key of 24 bytes")}`;
const { subject, text, html } = mail;

export async function fixture() {
  const sent = await record({ status: 200, body: { id: providerId } }, async (host) => {
    const { data } = await new Resend(apiKey, { baseUrl: `http://${host}` }).emails.send(
      { from, to: [to], replyTo, subject, text, html, tags: [{ name: "attempt_id", value: attempt }] },
      { idempotencyKey: attempt },
    );
    return data?.id;
  });
  return { ...sent, webhooks: webhooks() };
}

function webhooks() {
  const now = new Date();
  const created_at = now.toISOString();
  const bounce = { type: "Permanent", subType: "General", message: "Não existe." };
  const about = { email_id: providerId, message_id: "<1@example.com>", tags: { attempt_id: attempt } };
  const data = { created_at, from, to: [to], subject, ...about };
  /** @type {import("resend").WebhookEventPayload[]} */
  const events = [
    { type: "email.bounced", created_at, data: { ...data, bounce } },
    { type: "email.opened", created_at, data },
  ];
  const [bounced, opened] = events.map((event) => JSON.stringify(event));
  const sign = (key = secret, at = now, body = bounced) => new Webhook(key).sign("msg_1", at, body);
  const otherKey = `whsec_${btoa("another key, also 24 long")}`;
  const longAgo = new Date(now.getTime() - 600_000);
  return [
    { name: "a bounce", signature: sign() },
    { name: "another type of event", signature: sign(secret, now, opened), body: opened, feedback: [] },
    { name: "two signatures, during a rotation", signature: `${sign(otherKey)} ${sign()}` },
    { name: "another key", signature: sign(otherKey) },
    { name: "another version", signature: sign().replace("v1,", "v2,") },
    { name: "a changed body", signature: sign(), body: `${bounced}\n` },
    { name: "ten minutes old", signature: sign(secret, longAgo), at: longAgo },
  ].map(({ name, signature, body = bounced, at = now, feedback = ["HardBounce"] }) => {
    const timestamp = String(Math.floor(at.getTime() / 1000));
    const headers = { "svix-id": "msg_1", "svix-timestamp": timestamp, "svix-signature": signature };
    const report = { name, settings: { webhook_secret: secret }, headers, body, feedback };
    return verdict(report, verifies(body, { id: "msg_1", timestamp, signature }));
  });
}

/**
 * @param {string} payload
 * @param {{ id: string, timestamp: string, signature: string }} headers
 */
function verifies(payload, headers) {
  try {
    return Boolean(new Resend(apiKey).webhooks.verify({ payload, headers, webhookSecret: secret }));
  } catch {
    return false;
  }
}
