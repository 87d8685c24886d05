// The real stack, as scripts/dev starts it, with three additions: the server's clock stands still until
// a test moves it, mail passes a gate on its way to Mailpit, and the example's calls to the api can be lost.
// It has five more applications: `juniper`, `zephyr`, which blocks a domain, `guarded`, with a challenge,
// `herald`, with events and a webhook, and `postal`, which alone sends over SMTP.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { parseEnv, promisify } from "node:util";
import pg from "pg";
import { Onceword } from "../../lib/index.js";
import { MAIL_SERVER_URL } from "./mail-server.js";
import { receiver } from "./receiver.js";
import { serve } from "./serve.js";
import { verifier } from "./verifier.js";
import { waitFor } from "./wait.js";

/** Long enough for a first build of the services. */
const START_DEADLINE_MS = 30 * 60_000;

/** By address: a function that may hold a submit up, and may return a status to refuse it with. */
export const gate = new Map();

const gateUrl = await serve(async (request, response) => {
  const { method, url } = request;
  const body = method === "POST" ? await text(request) : undefined;
  const refusal = body && (await gate.get(JSON.parse(body).To?.[0].Email)?.());
  const answer = refusal
    ? Response.json({ Error: "invalid To address" }, { status: refusal })
    : await fetch(env.MAILPIT_URL + url, { method, body });
  response.writeHead(answer.status, { "Content-Type": "application/json" }).end(await answer.text());
});

/** By path: a function that may hold a call of the example up, and may return "lose request" or "lose answer". */
export const backendFaults = new Map();

const privateUrl = await serve(async (request, response) => {
  const { method, url, headers } = request;
  const body = await text(request);
  const fault = await backendFaults.get(url)?.();
  if (fault === "lose request") return response.destroy();
  const answer = await fetch(env.ONCEWORD_URL + url, { method, headers, body });
  if (fault === "lose answer") return response.destroy();
  response.writeHead(answer.status, { "Content-Type": "application/json" }).end(await answer.text());
});

/** The origin of the other applications' pages. It has the example's style sheet and icon. */
export const APPS_URL = await serve(async (request, response) => {
  const answer = await fetch(env.DEMO_URL + request.url);
  response
    .writeHead(answer.status, { "Content-Type": answer.headers.get("Content-Type") })
    .end(await answer.text());
});

/** The settings of an application, as environment variables. */
function application(name, more) {
  const domain = `${name.toLowerCase()}.example`;
  const settings = {
    MAIL__FROM: `hello@${domain}`,
    IDENTITY__SENDER_DOMAINS: domain,
    BRAND__NAME: name,
    CORS_ORIGINS: APPS_URL,
    SIGNUP__ALLOW_ANONYMOUS: "true",
    PROVIDERS: "mailpit",
    ...more,
  };
  const variables = Object.entries(settings).map(([key, value]) => [
    `ONCEWORD__APPS__${name.toUpperCase()}__${key}`,
    value,
  ]);
  return Object.fromEntries(variables);
}

const folder = await mkdtemp(join(tmpdir(), "onceword-browser-"));
const dev = spawn(fileURLToPath(new URL("../../../../scripts/dev", import.meta.url)), {
  stdio: ["ignore", "ignore", "inherit"],
  env: {
    ...process.env,
    ONCEWORD_DEV_DIR: folder,
    ONCEWORD_PRIVATE_URL: privateUrl,
    ONCEWORD__PROVIDERS__MAILPIT__URL: gateUrl,
    ONCEWORD__PROVIDERS__MAILPIT__TIMEOUT: "2m",
    ONCEWORD__PROVIDERS__RELAY__KIND: "smtp",
    ONCEWORD__PROVIDERS__RELAY__URL: MAIL_SERVER_URL,
    ONCEWORD__PROVIDERS__RELAY__TIMEOUT: "4s",
    ONCEWORD__APPS__DEFAULT__PROVIDERS: "mailpit",
    ONCEWORD__SIGNUP__MAX_SENDS: "3",
    ONCEWORD__SIGNUP__IP_SENDS_PER_HOUR: "10000",
    ...application("Juniper"),
    ...application("Postal", { PROVIDERS: "relay", SIGNUP__IP_SENDS_PER_HOUR: "1" }),
    ...application("Zephyr", { SIGNUP__BLOCKED_DOMAINS: "throwaway.example.net" }),
    ...application("Herald", {
      EVENTS__ENABLED: "true",
      EVENTS__WEBHOOK_URL: receiver.url,
      EVENTS__WEBHOOK_SECRET: `${receiver.newSecret}, ${receiver.oldSecret}`,
    }),
    ...application("Guarded", {
      SIGNUP__CHALLENGE__KIND: "turnstile",
      SIGNUP__CHALLENGE__SECRET: verifier.secret,
      SIGNUP__CHALLENGE__URL: verifier.url,
    }),
  },
});
const stopped = once(dev, "exit");
process.on("exit", () => dev.kill());

await waitFor(
  "scripts/dev",
  () => {
    assert.equal(dev.exitCode, null, `scripts/dev stopped; its logs are in ${folder}`);
    return existsSync(join(folder, "env"));
  },
  START_DEADLINE_MS,
);

export const env = parseEnv(await readFile(join(folder, "env"), "utf8"));
export const backend = new Onceword({ url: env.ONCEWORD_URL, apiKey: env.ONCEWORD_API_KEY });

let keys = 0;

/** A client with a new API key of that application. */
export async function backendOf(app, scopes = "signup,messages") {
  const create = ["api-keys", "create", `${app}-${++keys}`, "--scopes", scopes, "--app", app];
  const { stdout } = await promisify(execFile)(join(folder, "onceword"), create);
  return new Onceword({ url: env.ONCEWORD_URL, apiKey: stdout.trim() });
}

/** `onceword`, with the settings of this stack. */
export const COMMAND = join(folder, "onceword");

export const database = new pg.Client(env.DATABASE_URL);
await database.connect();

after(async () => {
  await database.end();
  dev.kill();
  await stopped;
  await rm(folder, { recursive: true });
});

let serverTime = Date.now();

export async function advanceServerClock(seconds) {
  serverTime += seconds * 1000;
  await database.query(
    `CREATE OR REPLACE FUNCTION onceword_now() RETURNS timestamptz LANGUAGE sql VOLATILE
     AS $$SELECT timestamptz '${new Date(serverTime).toISOString()}'$$`,
  );
}

await advanceServerClock(0);

/** Sets the operator's switch, and waits until the api has noticed. */
export async function pauseSignups(isPaused) {
  await database.query("UPDATE app_switches SET signups_paused = $1 WHERE app = 'default'", [isPaused]);
  await waitFor("the api to read the switch", async () => {
    const { problem } = await backend.start({ email: newAddress() });
    return (problem?.code === "SIGNUP_PAUSED") === isPaused;
  });
}

let addresses = 0;

export function newAddress() {
  return `ana${++addresses}@example.com`;
}

/** The value of an outcome that has to be `ok`. */
export function valueOf(outcome) {
  assert.equal(outcome.kind, "ok", JSON.stringify(outcome));
  return outcome.value;
}

/** Counts what was accepted, so unlike the inbox it cannot miss a mail that is still on its way. */
export async function countMessages(email) {
  return valueOf(await backend.searchMessages({ email })).messages.length;
}

const mailpit = async (path) => (await fetch(`${env.MAILPIT_URL}/api/v1/${path}`)).json();

/** Waits for the mail with this number, counted from 1, to the address. */
export async function mail(address, number = 1) {
  const { ID } = await waitFor(`mail ${number} to ${address}`, async () => {
    const { messages } = await mailpit("messages?limit=1000");
    return messages.filter(({ To }) => To[0].Address === address).reverse()[number - 1];
  });
  const { Subject: subject, Text: body, HTML: html } = await mailpit(`message/${ID}`);
  return { subject, body, html, code: body.match(/\b\d{6,12}\b/)?.[0], link: body.match(/http\S+/)?.[0] };
}

export function otherThan(code) {
  return code.replace(/^\d/, (digit) => String((Number(digit) + 1) % 10));
}
