// Checks a post of an event, by the Standard Webhooks specification.

import type { Schemas } from "./transport.js";

const TOLERANCE_SECONDS = 300;

/** A `Headers` object, or a plain one such as Node's `request.headers`. */
export type WebhookHeaders =
  { get(name: string): string | null } | Readonly<Record<string, string | readonly string[] | undefined>>;

/** The post is not one that Onceword has just made. The message quotes nothing of it. */
export class WebhookError extends Error {
  override readonly name = "WebhookError";

  constructor(
    readonly code: "HEADER_MISSING" | "TIMESTAMP_INVALID" | "SIGNATURE_INVALID",
    message: string,
  ) {
    super(message);
  }
}

/**
 * Gives the event of a post that one of the secrets has signed within 5 minutes of now.
 * Rejects with a `WebhookError` for any other post, and with a `TypeError` for an argument that cannot work.
 *
 * @param body The request's body as it came, not parsed.
 * @param secrets As in `events.webhook_secret`, or a list.
 */
export async function verifyWebhook(
  body: string | Uint8Array | ArrayBuffer,
  headers: WebhookHeaders,
  secrets: string | readonly string[],
): Promise<Schemas["Event"]> {
  const keys = keysOf(secrets);
  const bytes = bytesOf(body);
  const id = header(headers, "webhook-id");
  const timestamp = header(headers, "webhook-timestamp");
  const signatures = header(headers, "webhook-signature").split(/,? +/);
  if (!/^\d+$/.test(timestamp) || Math.abs(Date.now() / 1000 - Number(timestamp)) > TOLERANCE_SECONDS) {
    const message = "webhook-timestamp is not within 5 minutes of now: the post is old, or a clock is wrong";
    throw new WebhookError("TIMESTAMP_INVALID", message);
  }

  const signed = await new Blob([`${id}.${timestamp}.`, bytes]).arrayBuffer();
  for (const key of keys) {
    const expected = await sign(key, signed);
    if (signatures.some((signature) => isSame(expected, signature)))
      return JSON.parse(new TextDecoder().decode(bytes)) as Schemas["Event"];
  }
  throw new WebhookError(
    "SIGNATURE_INVALID",
    "no signature fits: the secret is wrong, or the body was changed",
  );
}

function keysOf(secrets: unknown): Uint8Array<ArrayBuffer>[] {
  const texts = [secrets].flat().flatMap((text) => (typeof text === "string" ? text.split(/[\s,]+/) : []));
  const keys = texts.filter(Boolean).map((text) => {
    const [, base64] = /^(?:whsec_)?([A-Za-z\d+/]{2,})={0,2}$/.exec(text) ?? [];
    if (!base64 || base64.length % 4 === 1) throw new TypeError("a webhook secret must be whsec_ and base64");
    return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  });
  if (keys.length === 0) throw new TypeError("no webhook secret was given");
  return keys;
}

function bytesOf(body: unknown): Uint8Array<ArrayBuffer> {
  if (typeof body === "string") return new TextEncoder().encode(body);
  // Unlike `instanceof`, these hold for a value of another realm, as under Jest.
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (Object.prototype.toString.call(body) === "[object ArrayBuffer]")
    return new Uint8Array(body as ArrayBuffer);
  throw new TypeError("the body must be the request's text or bytes, before any JSON parser has read it");
}

function header(headers: WebhookHeaders, name: string): string {
  const value: unknown =
    typeof headers.get === "function"
      ? headers.get(name)
      : Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  const text = [value].flat().join(" ").trim();
  if (!text) throw new WebhookError("HEADER_MISSING", `the header ${name} is missing`);
  return text;
}

async function sign(key: Uint8Array<ArrayBuffer>, content: ArrayBuffer): Promise<string> {
  const hmac = await crypto.subtle.importKey("raw", key, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const digest = new Uint8Array(await crypto.subtle.sign("HMAC", hmac, content));
  return `v1,${btoa(String.fromCharCode(...digest))}`;
}

/** Takes as long wherever the two differ. */
function isSame(expected: string, given: string): boolean {
  let difference = expected.length ^ given.length;
  for (let at = 0; at < expected.length; at++) difference |= expected.charCodeAt(at) ^ given.charCodeAt(at);
  return difference === 0;
}
