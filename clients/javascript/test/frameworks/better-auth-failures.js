import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { emailOTP, magicLink, organization, twoFactor } from "better-auth/plugins";
import { onceword } from "onceword/better-auth";
import { newAuth, PASSWORD, Person } from "../support/better-auth.js";
import { APP_URL, watchedApi } from "../support/frameworks.js";
import { newAddress } from "../support/stack.js";

/** An application, and somebody who has signed up there without a mail. */
async function signedUp(fault, options) {
  const api = await watchedApi(fault);
  const mail = onceword({ ...api.options, invitationLink: () => APP_URL });
  const auth = newAuth({
    emailAndPassword: { enabled: true, autoSignIn: false, ...mail.emailAndPassword },
    emailVerification: mail.emailVerification,
    user: { deleteUser: { enabled: true, ...mail.deleteUser } },
    plugins: [
      mail.plugin,
      emailOTP({ ...mail.emailOTP, disableSignUp: true }),
      magicLink(mail.magicLink),
      twoFactor({ otpOptions: mail.otpOptions }),
      organization(mail.organization),
    ],
    ...options,
  });
  const ana = new Person(auth);
  await ana.signUp();
  return { ana, logged: auth.logged, requests: api.requests };
}

const PUBLIC_PATHS = [
  "/request-password-reset",
  "/send-verification-email",
  "/email-otp/send-verification-otp",
  "/email-otp/request-password-reset",
  "/sign-in/magic-link",
];

async function assertSameAnswers(ana, paths) {
  const compare = async (path) => {
    const ask = (email) => ana.attempt(path, { email, type: "sign-in" });
    assert.deepEqual(...(await Promise.all([ask(ana.email), ask(newAddress())])), path);
  };
  await Promise.all(paths.map(compare));
}

function assertNoSecrets(logged, requests) {
  const secrets = requests.flatMap(({ to, code, link }) => [to, code, link?.match(/[\w-]{24,}/)[0]]);
  for (const secret of secrets.filter(Boolean)) assert(!logged.join().includes(secret), secret);
}

async function useUpQuota(logged, ask) {
  for (let count = 0; logged.length === 0; count++) {
    assert(count < 100, "no quota was reached");
    await ask();
  }
}

describe("better-auth when Onceword fails", () => {
  test("a lost answer makes no second mail, and a code that is sent again does", async () => {
    const { ana, logged, requests } = await signedUp((count) => count === 1 && "lose answer");
    for (let round = 0; round < 2; round++) {
      await ana.post("/email-otp/send-verification-otp", { email: ana.email, type: "sign-in" });
    }
    assert.equal(requests.length, 3);
    assert.equal(new Set(requests.map(({ code }) => code)).size, 1);
    assert.equal((await ana.inbox.reports()).length, 2);
    assert.deepEqual(logged, []);
  });

  test("an outage is in the log, without secrets, and no answer reveals the account", async () => {
    const { ana, logged, requests } = await signedUp(() => "lose request");
    await ana.post("/request-password-reset", { email: ana.email });
    assert.equal(requests.length, 3);
    assert.match(logged[0], /^Onceword: a mail of the kind password_reset may not have been sent.*UND_ERR/);

    await assertSameAnswers(ana, PUBLIC_PATHS);
    await ana.signUp();
    assert.match(logged.at(-1), /account_exists/);
    assertNoSecrets(logged, requests);
  });

  test("an outage is shown where that reveals nothing", async () => {
    const { ana } = await signedUp(() => "lose request");
    assert.equal((await ana.attempt("/sign-in/magic-link", { email: ana.email })).status, 500);
    await ana.signIn();
    assert.equal((await ana.attempt("/send-verification-email", { email: ana.email })).status, 500);
  });

  test("an outage stops no sign-in", async () => {
    const { ana, logged } = await signedUp((count) => count > 1 && "lose request");
    await ana.post("/sign-in/magic-link", { email: ana.email });
    await ana.follow((await ana.inbox.next("sign_in", "5 minutes")).link);
    assert.equal((await ana.user()).email, ana.email);
    assert.match(logged.join(), /the use of a mail of the kind sign_in was not recorded/);
  });

  test("a quota that is used up is in the log, and reveals no account", async () => {
    const { ana, logged, requests } = await signedUp();
    await useUpQuota(logged, () =>
      ana.post("/email-otp/send-verification-otp", { email: ana.email, type: "sign-in" }),
    );
    assert.match(logged[0], /sign_in was not sent. 429 SEND_LIMITED/);
    await assertSameAnswers(ana, ["/email-otp/send-verification-otp", "/sign-in/magic-link"]);
    assertNoSecrets(logged, requests);
  });

  for (const [type, path] of [
    ["sign-in", "/sign-in/email-otp"],
    ["forget-password", "/email-otp/reset-password"],
  ]) {
    test(`past the quota, the last mailed ${type} code still works`, async () => {
      const { ana, logged, requests } = await signedUp();
      const { email } = ana;
      await useUpQuota(logged, () => ana.post("/email-otp/send-verification-otp", { email, type }));
      await ana.post(path, { email, otp: requests.at(-2).code, password: PASSWORD });
    });
  }

  test("a stranger cannot use up the second factor's quota, and its own end is shown", async () => {
    const { ana, logged } = await signedUp();
    await ana.signIn();
    await ana.post("/two-factor/enable", { password: PASSWORD, method: "otp" });
    await ana.signIn();
    await useUpQuota(logged, () => ana.post("/sign-in/magic-link", { email: ana.email }));
    logged.length = 0;
    const statuses = [];
    await useUpQuota(logged, async () => statuses.push((await ana.attempt("/two-factor/send-otp")).status));
    assert.deepEqual([statuses[0], statuses.at(-1)], [200, 429]);
  });

  for (const advanced of [{}, { backgroundTasks: { handler() {} } }]) {
    test(`an outage is shown to who is signed in, with ${JSON.stringify(advanced)}`, async () => {
      const { ana, logged, requests } = await signedUp(() => "lose request", { advanced });
      await ana.signIn();
      await ana.post("/organization/create", { name: "Juniper", slug: "juniper" });
      for (const path of ["/organization/invite-member", "/delete-user", "/two-factor/send-otp"]) {
        const { status, body } = await ana.attempt(path, { email: newAddress(), role: "member" });
        assert.deepEqual([status, JSON.parse(body).code], [503, "MAIL_NOT_SENT"], path);
      }
      assert.equal(logged.length, 3);
      assertNoSecrets(
        logged,
        requests.map(({ to, code }) => ({ to, code })),
      );
    });
  }

  test("with background tasks, no answer waits for Onceword", async () => {
    const tasks = [];
    const advanced = { backgroundTasks: { handler: (task) => tasks.push(task) } };
    const { ana, logged } = await signedUp(() => "lose request", { advanced });
    await ana.post("/request-password-reset", { email: ana.email });
    assert.deepEqual(logged, []);
    await Promise.all(tasks);
    assert.match(logged.join(), /password_reset may not have been sent/);
  });

  test("a refusal names its cause, even if the logger is off", async (t) => {
    const { mock } = t.mock.method(console, "error", () => {});
    const options = { baseURL: "https://elsewhere.example", logger: { disabled: true } };
    const { ana, requests } = await signedUp(undefined, { ...options, trustedOrigins: ["https://*.com"] });
    await ana.post("/request-password-reset", { email: ana.email });
    const logged = mock.calls.map((call) => call.arguments[0]);
    assert.match(logged.join(), /403 LINK_ORIGIN_NOT_ALLOWED.*identity\.link_origins/);
    assertNoSecrets(logged, requests);
  });

  test("a mistake in the set-up stops the start, and says what to add", () => {
    const complete = { url: "https://onceword.example.com", apiKey: "key" };
    assert.throws(() => onceword({ ...complete, url: "onceword:8080" }), /must start with https/);
    assert.throws(() => onceword({ url: complete.url }), /set ONCEWORD_API_KEY/);
    assert.throws(() => onceword(complete).organization, /`invitationLink`/);
  });
});
