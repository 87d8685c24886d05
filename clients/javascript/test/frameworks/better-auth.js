import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { authOfGuide, PASSWORD, Person } from "../support/better-auth.js";
import { APP_URL, Inbox, LANGUAGES } from "../support/frameworks.js";
import { otherThan } from "../support/stack.js";

for (const language of LANGUAGES) {
  describe(`better-auth as the guide sets it up, in ${language}`, { concurrency: true }, () => {
    let auth;
    before(async () => (auth = await authOfGuide()));
    after(() => assert.deepEqual(auth.logged, []));

    async function signedIn() {
      const person = new Person(auth, language);
      await person.signUp();
      await person.follow((await person.inbox.next("verify_address", "1 hour")).link);
      await person.signIn();
      return person;
    }

    test("a link verifies a signup, and a second signup only tells the owner", async () => {
      const ana = await signedIn();
      assert.equal((await ana.user()).emailVerified, true);
      assert.equal(await ana.inbox.countUsed("verify_address"), 1);

      await new Person(auth, language).signUp({ email: ana.email, name: "Stranger" });
      assert.doesNotMatch((await ana.inbox.next("account_exists")).body, /Stranger/);
    });

    test("a link resets the password, and a notice follows", async () => {
      const ana = await signedIn();
      await ana.post("/request-password-reset", { email: ana.email, redirectTo: "/reset" });
      const { link, body } = await ana.inbox.next("password_reset", "1 hour");
      assert.match(body, /\bAna\b/);
      const token = (await ana.follow(link)).searchParams.get("token");
      assert.equal(await ana.inbox.countUsed("password_reset"), 0);

      await ana.post("/reset-password", { token, newPassword: "a new password" });
      await ana.signIn("a new password");
      await ana.inbox.next("password_changed");
      assert.equal(await ana.inbox.countUsed("password_reset"), 1);
    });

    test("links to the old and the new address change it", async () => {
      const ana = await signedIn();
      const newInbox = new Inbox(language);
      await ana.post("/change-email", { newEmail: newInbox.address });
      await ana.follow((await ana.inbox.next("confirm_action", "1 hour")).link);
      await ana.follow((await newInbox.next("verify_address", "1 hour")).link);
      assert.equal((await ana.user()).email, newInbox.address);
      assert.equal(await ana.inbox.countUsed("confirm_action"), 1);
      assert.equal(await newInbox.countUsed("verify_address"), 1);
    });

    test("a link deletes the account", async () => {
      const ana = await signedIn();
      await ana.post("/delete-user");
      const { link, body } = await ana.inbox.next("confirm_action", "24 hours");
      assert.match(body, /delete|lösch/i);
      await ana.follow(link);
      assert.equal(
        (await ana.attempt("/sign-in/email", { email: ana.email, password: PASSWORD })).status,
        401,
      );
      assert.equal(await ana.inbox.countUsed("confirm_action"), 1);
    });

    test("a magic link signs in", async () => {
      const ana = new Person(auth, language);
      await ana.post("/sign-in/magic-link", { email: ana.email });
      await ana.follow((await ana.inbox.next("sign_in", "5 minutes")).link);
      assert.equal((await ana.user()).email, ana.email);
      assert.equal(await ana.inbox.countUsed("sign_in"), 1);
    });

    test("codes verify an address, reset the password and sign in", async () => {
      const ana = new Person(auth, language);
      const { email, inbox } = ana;
      const codeFor = async (type, kind) => {
        await ana.post("/email-otp/send-verification-otp", { email, type });
        return (await inbox.next(kind, "5 minutes")).code;
      };
      await ana.signUp();
      await inbox.next("verify_address", "1 hour");

      await ana.post("/email-otp/verify-email", {
        email,
        otp: await codeFor("email-verification", "verify_address"),
      });
      assert.equal(await inbox.countUsed("verify_address"), 1);

      const otp = await codeFor("forget-password", "password_reset");
      await ana.post("/email-otp/reset-password", { email, otp, password: "a new password" });
      await inbox.next("password_changed");
      assert.equal(await inbox.countUsed("password_reset"), 1);

      const signInCode = await codeFor("sign-in", "sign_in");
      assert.equal(
        (await ana.attempt("/sign-in/email-otp", { email, otp: otherThan(signInCode) })).status,
        400,
      );
      assert.equal(await inbox.countUsed("sign_in"), 0);
      await ana.post("/sign-in/email-otp", { email, otp: signInCode });
      assert.equal((await ana.user()).email, email);
      assert.equal(await inbox.countUsed("sign_in"), 1);
    });

    test("a code is the second factor", async () => {
      const ana = await signedIn();
      await ana.post("/two-factor/enable", { password: PASSWORD, method: "otp" });
      await ana.post("/sign-out");
      assert.equal((await ana.signIn()).twoFactorRedirect, true);
      await ana.post("/two-factor/send-otp");
      const { code } = await ana.inbox.next("confirm_action", "3 minutes");
      assert.equal((await ana.attempt("/two-factor/verify-otp", { code: otherThan(code) })).status, 401);
      assert.equal(await ana.inbox.countUsed("confirm_action"), 0);

      await ana.post("/two-factor/verify-otp", { code });
      assert.equal((await ana.user()).email, ana.email);
      assert.equal(await ana.inbox.countUsed("confirm_action"), 1);
    });

    test("an invitation's link names it, and accepting one does not use up another", async () => {
      const [owner, guest] = await Promise.all([signedIn(), signedIn()]);
      const invitations = [];
      for (const name of ["Juniper", "Zephyr"]) {
        const { id } = await owner.post("/organization/create", { name, slug: `${name}-${language}` });
        await owner.post("/organization/invite-member", {
          email: guest.email,
          role: "member",
          organizationId: id,
        });
        const { link, body } = await guest.inbox.next("invitation", "2 days");
        assert.match(body, new RegExp(`: Ana\\b.*: ${name}`, "s"));
        invitations.push(link.replace(`${APP_URL}/invitations/`, ""));
      }
      for (const [used, invitationId] of invitations.entries()) {
        const { member } = await guest.post("/organization/accept-invitation", { invitationId });
        assert.equal(member.role, "member");
        assert.equal(await guest.inbox.countUsed("invitation"), used);
      }
    });
  });
}
