import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Auth } from "@auth/core";
import { onceword } from "onceword/authjs";
import { acceptLanguage, Inbox, LANGUAGES, runSetUp, Visitor, watchedApi } from "../support/frameworks.js";

/** As much of a database adapter as a sign-in by mail needs. */
function newDatabase() {
  const users = new Map();
  const tokens = new Map();
  return {
    createUser: (user) => users.set(user.email, user).get(user.email),
    getUserByEmail: (email) => users.get(email) ?? null,
    createVerificationToken: (entry) => tokens.set(entry.token, entry),
    useVerificationToken({ token }) {
      const entry = tokens.get(token);
      tokens.delete(token);
      return entry;
    },
  };
}

class Person extends Visitor {
  constructor(config, language = "en", headers = {}) {
    const logged = [];
    const complete = {
      adapter: newDatabase(),
      session: { strategy: "jwt" },
      basePath: "/auth",
      secret: "a secret that only these tests use",
      trustHost: true,
      logger: { error: (error) => logged.push(error.stack) },
      ...config,
    };
    super((request) => Auth(request, complete), { ...acceptLanguage(language), ...headers });
    this.inbox = new Inbox(language);
    this.logged = logged;
  }

  /** The page that follows the form. */
  async askForLink(provider = "email") {
    const { csrfToken } = await (await this.fetch("/auth/csrf")).json();
    const body = new URLSearchParams({ csrfToken, email: this.inbox.address });
    const response = await this.fetch(`/auth/signin/${provider}`, { method: "POST", body });
    return new URL(response.headers.get("Location")).pathname.split("/").at(-1);
  }

  async signedInAs() {
    return (await (await this.fetch("/auth/session")).json())?.user.email;
  }
}

describe("Auth.js", () => {
  for (const language of LANGUAGES) {
    test(`as the guide sets it up, a link in ${language} signs in`, async () => {
      const { config } = await runSetUp("onceword/authjs", { adapter: newDatabase() });
      const ana = new Person(config, language);
      assert.equal(await ana.askForLink(), "verify-request");
      const { link, code } = await ana.inbox.next("sign_in", "24 hours");
      assert.equal(code, undefined);
      await ana.fetch(link.replace("token=", "token=0"));
      assert.equal(await ana.inbox.countUsed("sign_in"), 0);

      await ana.fetch(link);
      assert.equal(await ana.signedInAs(), ana.inbox.address);
      assert.equal(await ana.inbox.countUsed("sign_in"), 1);
    });
  }

  test("a provider keeps its id, lifetime and short code, and the mail has the stored language", async () => {
    const { options, requests } = await watchedApi();
    const mail = onceword({
      ...options,
      showCode: true,
      locale: async () => "de",
      trustedProxies: ["10.0.0.1"],
    });
    const provider = {
      ...mail.provider,
      id: "resend",
      maxAge: 600,
      generateVerificationToken: () => "482913",
    };
    const ana = new Person({ providers: [provider] }, "en", { "X-Forwarded-For": "203.0.113.8, 10.0.0.1" });
    ana.inbox = new Inbox("de");
    await ana.askForLink("resend");
    const { code } = await ana.inbox.next("sign_in", "10 minutes");
    await ana.fetch(
      `/auth/callback/resend?${new URLSearchParams({ token: code, email: ana.inbox.address })}`,
    );
    assert.equal(await ana.signedInAs(), ana.inbox.address);
    assert.equal(requests[0].client_ip, "203.0.113.8");

    await mail.onSignIn({ account: { type: "oauth", providerAccountId: ana.inbox.address } });
    assert.equal(requests.length, 1);
  });

  test("a proxy's address is not passed as the client's", async () => {
    const { options, requests } = await watchedApi();
    const config = { providers: [onceword(options).provider] };
    for (const peer of ["127.0.0.1", "::1", "10.1.2.3", "::ffff:172.18.0.1", "fd00::2", "172.32.0.1"]) {
      await new Person(config, "en", { "X-Forwarded-For": peer }).askForLink();
    }
    assert.deepEqual(
      requests.flatMap(({ client_ip }) => client_ip ?? []),
      ["172.32.0.1"],
    );
  });

  test("an outage leads to the error page and into the log, without link or address", async () => {
    const { options, requests } = await watchedApi(() => "lose request");
    const ana = new Person({ providers: [onceword(options).provider] });
    assert.equal(await ana.askForLink(), "error");
    assert.deepEqual(
      requests.map(({ key }) => key),
      Array(3).fill(requests[0].key),
    );
    assert.match(ana.logged.join(), /sign_in may not have been sent/);
    assert.doesNotMatch(ana.logged.join(), /@example|token=/);
  });

  test("an application that hides who has an account can hide an outage too", async () => {
    const { options } = await watchedApi(() => "lose request");
    const logged = [];
    const { provider } = onceword({ ...options, hideFailures: true, log: (line) => logged.push(line) });
    assert.equal(await new Person({ providers: [provider] }).askForLink(), "verify-request");
    assert.match(logged.join(), /sign_in may not have been sent/);
  });

  test("a quota that is used up is only logged", async () => {
    const { options } = await watchedApi();
    const logged = [];
    const ana = new Person({
      providers: [onceword({ ...options, log: (line) => logged.push(line) }).provider],
    });
    for (let count = 0; logged.length === 0; count++) {
      assert(count < 100, "no quota was reached");
      assert.equal(await ana.askForLink(), "verify-request");
    }
    assert.match(logged[0], /429 SEND_LIMITED/);
  });
});
