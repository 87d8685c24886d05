// A console of the tests' own, so that they can restart it, and a real OpenID provider for it to trust.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { promisify } from "node:util";
import Provider from "oidc-provider";
import { button, newPage } from "./browser.js";
import { serve } from "./serve.js";
import { COMMAND } from "./stack.js";
import { waitFor } from "./wait.js";

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

const listen = await freeAddress();
export const CONSOLE_URL = `http://${listen}`;

/** The provider's accounts, by login. */
export const ACCOUNTS = {
  listed: { email: "Listed@Example.com", email_verified: true },
  writer: { email: "writer@example.com", email_verified: true, groups: ["staff", "juniper-comms"] },
  unlisted: { email: "unlisted@example.com", email_verified: true, groups: ["staff"] },
  pretender: { email: "listed@example.com", email_verified: false },
};

/** `isDown` makes the provider answer everything with 503. */
export const identityProvider = { isDown: false };

// The library leaves the login page to its user. Its own sample page would load a font from elsewhere.
const ISSUER = await serve(async (request, response) => {
  if (identityProvider.isDown) return response.writeHead(503).end();
  if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
  if (request.method === "GET") {
    const form = `<link rel="icon" href="data:,"><form method="post"><input name="login" aria-label="Login"><button>Continue</button></form>`;
    return response.writeHead(200, { "Content-Type": "text/html" }).end(form);
  }
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "console" });
  grant.addOIDCScope("openid email groups");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
});

const CLIENT_SECRET = "the client's + secret";
const provider = new Provider(ISSUER, {
  clients: [
    { client_id: "console", client_secret: CLIENT_SECRET, redirect_uris: [`${CONSOLE_URL}/oidc/callback`] },
  ],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...ACCOUNTS[sub] }) }),
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["signs the provider's cookies"] },
  ttl: Object.fromEntries(
    ["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((name) => [name, 3600]),
  ),
});

const SETTINGS = {
  LISTEN: listen,
  OPERATOR_LISTEN: "127.0.0.1:0",
  URL: CONSOLE_URL,
  OIDC__ISSUER: ISSUER,
  OIDC__CLIENT_ID: "console",
  OIDC__CLIENT_SECRET: CLIENT_SECRET,
  OIDC__SCOPES: "groups",
  ACCESS__HELP__ROLES: "support",
  ACCESS__HELP__PEOPLE: "listed@example.com",
  ACCESS__COMMS__ROLES: "editor",
  ACCESS__COMMS__GROUPS: "juniper-comms",
  ACCESS__COMMS__APPS: "juniper",
};

const children = [];
process.on("exit", () => children.forEach((child) => child.kill()));

/** A console with these settings in place of the usual ones. `log` gathers what it writes. */
export async function launchConsole(changed) {
  const settings = { ...SETTINGS, ...changed };
  const variables = Object.entries(settings).map(([name, value]) => [`ONCEWORD__CONSOLE__${name}`, value]);
  // A debug build on a busy machine needs long to check every kind of mail in one transaction.
  const env = { ...process.env, ONCEWORD__DATABASE__TIMEOUT: "20s", ...Object.fromEntries(variables) };
  const child = spawn(COMMAND, ["console"], { env, stdio: ["ignore", "pipe", "inherit"] });
  children.push(child);
  const launched = { env, log: "", stop: async () => child.kill("SIGKILL") && once(child, "exit") };
  child.stdout.on("data", (line) => (launched.log += line));
  await waitFor("the console", () => {
    assert.equal(child.exitCode, null, "the console stopped");
    return fetch(`http://${settings.LISTEN}/sign-in`).catch(() => false);
  });
  return launched;
}

let running;
export const startConsole = async () => (running = await launchConsole());
export const stopConsole = () => running.stop();

await startConsole();
after(stopConsole);

export async function personalKey(name, roles, ...flags) {
  const create = ["console", "keys", "create", `${name}@example.com`, "--roles", roles, ...flags];
  return (await promisify(execFile)(COMMAND, create)).stdout.trim();
}

/** A browser of its own, at the sign-in page. */
export async function openConsole(t, options) {
  const page = await newPage(t, { baseURL: CONSOLE_URL, ...options });
  await page.goto(CONSOLE_URL);
  return page;
}

/** Signs `NAME@example.com` in with a new key. */
export async function signIn(t, name, roles, options) {
  const page = await openConsole(t, options);
  await page.getByLabel("Personal key").fill(await personalKey(name, roles));
  await button(page, "Sign in with a key").click();
  await button(page, "Sign out").waitFor();
  await page.waitForLoadState();
  return page;
}

export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const areas = (page) =>
  page.getByRole("navigation", { name: "Main" }).getByRole("link").allTextContents();

export async function find(page, subject) {
  await page.getByLabel("Address or id").fill(subject);
  await Promise.all([page.waitForEvent("load"), button(page, "Find").click()]);
}
