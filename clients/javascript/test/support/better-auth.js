import assert from "node:assert/strict";
import { betterAuth } from "better-auth";
import { memoryAdapter } from "better-auth/adapters/memory";
import * as plugins from "better-auth/plugins";
import { acceptLanguage, APP_URL, Inbox, runSetUp, Visitor } from "./frameworks.js";

export const PASSWORD = "correct horse battery";

const TABLES = "user session account verification twoFactor organization member invitation".split(" ");

/** better-auth on an empty database, with its log in `logged`. */
export function newAuth(options) {
  const logged = [];
  // Hashing with scrypt would be most of these tests' time.
  const password = { hash: async (text) => text, verify: async ({ hash, password }) => hash === password };
  const auth = betterAuth({
    baseURL: APP_URL,
    secret: "a secret that only these tests use: 8Qz4xK1w",
    logger: { level: "error", log: (_level, ...parts) => logged.push(parts.join(" ")) },
    database: memoryAdapter(Object.fromEntries(TABLES.map((table) => [table, []]))),
    ...options,
    emailAndPassword: { password, ...options.emailAndPassword },
  });
  return Object.assign(auth, { logged });
}

export async function authOfGuide() {
  const scope = { ...plugins, betterAuth: newAuth };
  return (await runSetUp("onceword/better-auth", scope)).auth;
}

/** Somebody with an inbox and a browser. */
export class Person extends Visitor {
  constructor(auth, language = "en", headers = {}) {
    super(auth.handler, { ...acceptLanguage(language), ...headers });
    this.inbox = new Inbox(language);
    this.email = this.inbox.address;
  }

  /** The status and the body of the answer. */
  async attempt(path, body = {}) {
    const init = { method: "POST", type: "application/json", body: JSON.stringify(body) };
    const response = await this.fetch(`/api/auth${path}`, init);
    return { status: response.status, body: await response.text() };
  }

  async post(path, body) {
    const answer = await this.attempt(path, body);
    assert.equal(answer.status, 200, `${path}: ${answer.body}`);
    return JSON.parse(answer.body);
  }

  /** Where the link leads. */
  async follow(link) {
    const location = (await this.fetch(link)).headers.get("Location");
    assert.doesNotMatch(location, /error/);
    return new URL(location, APP_URL);
  }

  async user() {
    return (await (await this.fetch("/api/auth/get-session")).json())?.user;
  }

  signUp(fields) {
    return this.post("/sign-up/email", { name: "Ana", email: this.email, password: PASSWORD, ...fields });
  }

  signIn(password = PASSWORD) {
    return this.post("/sign-in/email", { email: this.email, password });
  }
}
