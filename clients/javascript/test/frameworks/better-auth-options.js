import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { getIP } from "better-auth/api";
import { emailOTP, magicLink, organization, phoneNumber, twoFactor } from "better-auth/plugins";
import { onceword } from "onceword/better-auth";
import { clientIp } from "../../lib/frameworks/client-ip.js";
import { newAuth, PASSWORD, Person } from "../support/better-auth.js";
import { APP_URL, Inbox, LANGUAGES, watchedApi } from "../support/frameworks.js";

const DAY = 24 * 60 * 60;

async function newAdapter(options) {
  const api = await watchedApi();
  const invitationLink = ({ id }) => `${APP_URL}/invitations/${id}`;
  return { mail: onceword({ ...api.options, invitationLink, ...options }), requests: api.requests };
}

describe("better-auth with options of the application's own", { concurrency: true }, () => {
  test("each mail states the lifetime that the application set", async () => {
    const { mail } = await newAdapter();
    const auth = newAuth({
      emailAndPassword: { enabled: true, ...mail.emailAndPassword, resetPasswordTokenExpiresIn: 11 * 60 },
      emailVerification: { ...mail.emailVerification, sendOnSignUp: true, expiresIn: 12 * 60 },
      user: { deleteUser: { enabled: true, ...mail.deleteUser, deleteTokenExpiresIn: 13 * 60 } },
      plugins: [
        mail.plugin,
        emailOTP({ ...mail.emailOTP, expiresIn: 14 * 60 }),
        magicLink({ ...mail.magicLink, expiresIn: 15 * 60 }),
        twoFactor({ otpOptions: { ...mail.otpOptions, period: 16 } }),
        organization({ ...mail.organization, invitationExpiresIn: 60 * DAY }),
      ],
    });
    const ana = new Person(auth);
    const { email, inbox } = ana;
    await ana.signUp();
    await inbox.next("verify_address", "12 minutes");
    for (const [path, kind, lifetime, more] of [
      ["/request-password-reset", "password_reset", "11 minutes"],
      ["/delete-user", "confirm_action", "13 minutes"],
      ["/email-otp/send-verification-otp", "sign_in", "14 minutes", { type: "sign-in" }],
      ["/sign-in/magic-link", "sign_in", "15 minutes"],
      ["/two-factor/send-otp", "confirm_action", "16 minutes"],
    ]) {
      await ana.post(path, { email, ...more });
      await inbox.next(kind, lifetime);
    }

    // Onceword states no lifetime of over 30 days.
    const guest = new Inbox();
    await ana.post("/organization/create", { name: "Juniper", slug: "juniper" });
    await ana.post("/organization/invite-member", { email: guest.address, role: "member" });
    await guest.next("invitation", undefined);

    // A sign-in's cookie expires before this code.
    await ana.post("/two-factor/enable", { password: PASSWORD, method: "otp" });
    await ana.signIn();
    await ana.post("/two-factor/send-otp");
    await inbox.next("confirm_action", "10 minutes");
  });

  for (const language of LANGUAGES) {
    test(`codes stand in for the link of a signup, and change the address, in ${language}`, async () => {
      const { mail } = await newAdapter();
      const otpOptions = { overrideDefaultEmailVerification: true, changeEmail: { enabled: true } };
      const auth = newAuth({
        emailAndPassword: { enabled: true, requireEmailVerification: true },
        plugins: [emailOTP({ ...mail.emailOTP, ...otpOptions }), mail.plugin],
      });
      const ana = new Person(auth, language);
      await ana.signUp();
      const { code } = await ana.inbox.next("verify_address", "5 minutes");
      await ana.post("/email-otp/verify-email", { email: ana.email, otp: code });
      await ana.signIn();

      const newInbox = new Inbox(language);
      const newEmail = newInbox.address;
      await ana.post("/email-otp/request-email-change", { newEmail });
      const otp = (await newInbox.next("verify_address", "5 minutes")).code;
      await ana.post("/email-otp/change-email", { newEmail, otp });
      assert.equal((await ana.user()).email, newEmail);
      assert.equal(await newInbox.countUsed("verify_address"), 1);
    });
  }

  test("the plug-in turns no feature on", async () => {
    const { mail, requests } = await newAdapter();
    const auth = newAuth({
      emailAndPassword: { enabled: true },
      user: { deleteUser: { enabled: true } },
      plugins: [mail.plugin, twoFactor()],
    });
    const ana = new Person(auth);
    await ana.signUp();
    for (const path of ["/request-password-reset", "/send-verification-email", "/two-factor/send-otp"]) {
      assert.equal((await ana.attempt(path, { email: ana.email })).status, 400, path);
    }
    assert.equal((await ana.post("/delete-user")).message, "User deleted");
    assert.deepEqual(requests, []);
  });

  test("the application's own callbacks run once each, and it can turn a notice off", async () => {
    const { mail } = await newAdapter({ notices: ["password_changed"] });
    const called = [];
    const own = (name) => ({
      [name]: (data, request) => called.push([name, (data.user ?? data).email, request.method]),
    });
    const auth = newAuth({
      emailAndPassword: {
        enabled: true,
        requireEmailVerification: true,
        ...mail.emailAndPassword,
        ...own("onPasswordReset"),
        ...own("onExistingUserSignUp"),
      },
      emailVerification: { ...mail.emailVerification, ...own("afterEmailVerification") },
      user: { deleteUser: { enabled: true, ...mail.deleteUser, ...own("afterDelete") } },
      plugins: [mail.plugin],
    });
    const ana = new Person(auth);
    const { email, inbox } = ana;
    await ana.signUp();
    await ana.follow((await inbox.next("verify_address", "1 hour")).link);
    await ana.signUp();
    await ana.post("/request-password-reset", { email, redirectTo: "/reset" });
    const page = await ana.follow((await inbox.next("password_reset", "1 hour")).link);
    await ana.post("/reset-password", { token: page.searchParams.get("token"), newPassword: PASSWORD });
    await inbox.next("password_changed");
    await ana.signIn();
    await ana.post("/delete-user");
    await ana.follow((await inbox.next("confirm_action", "24 hours")).link);

    assert.deepEqual(await inbox.reports("account_exists"), []);
    assert.deepEqual(called, [
      ["afterEmailVerification", email, "GET"],
      ["onExistingUserSignUp", email, "POST"],
      ["onPasswordReset", email, "POST"],
      ["afterDelete", email, "GET"],
    ]);
  });

  test("a reset by phone mails no made-up address", async () => {
    const { mail, requests } = await newAdapter();
    let otp;
    const keep = ({ code }) => (otp = code);
    const signUpOnVerification = { getTempEmail: () => "phone@example.com" };
    const phone = phoneNumber({ sendOTP: keep, sendPasswordResetOTP: keep, signUpOnVerification });
    const ana = new Person(newAuth({ emailAndPassword: { enabled: true }, plugins: [mail.plugin, phone] }));
    const number = { phoneNumber: "+15555550100" };
    await ana.post("/phone-number/send-otp", number);
    await ana.post("/phone-number/verify", { ...number, code: otp });
    await ana.post("/phone-number/request-password-reset", number);
    await ana.post("/phone-number/reset-password", { ...number, otp, newPassword: PASSWORD });
    assert.deepEqual(requests, []);
  });

  test("a call from the server passes the language and the client's address", async () => {
    const { mail, requests } = await newAdapter();
    const auth = newAuth({
      emailAndPassword: { enabled: true, ...mail.emailAndPassword },
      advanced: { ipAddress: { trustedProxies: ["10.0.0.0/8"] } },
      plugins: [mail.plugin],
    });
    const ana = new Person(auth, "de", { "X-Forwarded-For": "198.51.100.1, 203.0.113.7, 10.1.2.3" });
    const { user } = await ana.signUp();
    await auth.api.requestPasswordReset({ body: { email: ana.email }, headers: ana.headers });
    await ana.inbox.next("password_reset", "1 hour");
    await auth.options.emailAndPassword.sendResetPassword({ user, url: APP_URL }, { headers: ana.headers });
    await ana.inbox.next("password_reset", "1 hour");
    assert.deepEqual(
      requests.map(({ client_ip }) => client_ip),
      ["203.0.113.7", "203.0.113.7"],
    );
  });

  test("the client's address is the one that better-auth finds", () => {
    const lists = [
      "203.0.113.7",
      "unknown",
      "1.2.3.4.",
      "01.2.3.4",
      "203.0.113.7:443",
      "10.0.0.1",
      "::1]/[",
      "",
    ];
    lists.push("198.51.100.1, 203.0.113.7", "198.51.100.1, 10.200.0.1, ::ffff:10.0.0.2", "unknown, 10.0.0.1");
    lists.push("2001:0db8:0000:0000:0000:0000:0000:0001, fd12::1", "203.0.113.7, fe00::1, 192.0.2.1");
    for (const trustedProxies of [undefined, ["10.0.0.0/8", "fc00::/7", "192.0.2.1", "fe00::/9", "none"]]) {
      for (const more of [{}, { disableIpTracking: true }, { ipAddressHeaders: ["x-other", "x-real-ip"] }]) {
        for (const list of lists) {
          const headers = new Headers({ "X-Forwarded-For": list, "X-Real-IP": "192.0.2.9" });
          const ipAddress = { trustedProxies, ipv6Subnet: 128, ...more };
          assert.equal(
            clientIp(headers, ipAddress) ?? null,
            getIP(headers, { advanced: { ipAddress } }),
            list,
          );
        }
      }
    }
  });

  test("a stored language goes before the browser's, also where better-auth names no user", async () => {
    const { mail } = await newAdapter({ locale: ({ user }) => user.locale });
    const auth = newAuth({
      emailAndPassword: { enabled: true },
      user: { additionalFields: { locale: { type: "string" } } },
      plugins: [mail.plugin, magicLink(mail.magicLink)],
    });
    const browser = new Person(auth, "en");
    const german = new Inbox("de");
    await browser.signUp({ email: german.address, locale: "de" });
    await browser.post("/sign-in/magic-link", { email: german.address });
    await german.next("sign_in", "5 minutes");

    // This `locale` throws for an address without an account.
    await browser.post("/sign-in/magic-link", { email: browser.email });
    await browser.inbox.next("sign_in", "5 minutes");
    assert.match(auth.logged.join(), /the option `locale` threw/);
  });

  test("no name stops a mail", async () => {
    const { mail } = await newAdapter();
    const auth = newAuth({
      emailAndPassword: { enabled: true },
      emailVerification: { ...mail.emailVerification, sendOnSignUp: true },
      plugins: [mail.plugin, organization(mail.organization)],
    });
    const names = [
      "A\r\nB\0\u0085\u2028",
      "half \ud83d",
      "x".repeat(5000),
      " ",
      "<b>{{ 1 }}",
      "evil.example/pay",
    ];
    const invite = async (name, index) => {
      const ana = new Person(auth);
      const guest = new Inbox();
      await ana.signUp({ name });
      await ana.post("/organization/create", { name, slug: `slug-${index}` });
      await ana.post("/organization/invite-member", { email: guest.address, role: "member" });
      assert.deepEqual(auth.logged, []);
      await ana.inbox.next("verify_address", "1 hour");
      assert.doesNotMatch((await guest.next("invitation", "2 days")).html, /<b>\{|evil\.example/);
    };
    for (const [index, name] of names.entries()) await invite(name, index);
  });
});
