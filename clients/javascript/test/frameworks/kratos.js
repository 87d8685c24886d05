import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { dispatch, templateData } from "../support/courier.js";
import { Inbox, LANGUAGES } from "../support/frameworks.js";

const CODE = "482913";
const dataOf = (traits, code = CODE) => templateData({ id: "identity-1", traits }, code);

const EXPECTED = {
  recovery_invalid: { kind: "no_account" },
  recovery_valid: { kind: "password_reset", link: "recovery_url" },
  recovery_code_invalid: { kind: "no_account" },
  recovery_code_valid: { kind: "password_reset", code: CODE },
  verification_invalid: { kind: "no_account" },
  verification_valid: { kind: "verify_address", link: "verification_url" },
  verification_code_invalid: { kind: "no_account" },
  verification_code_valid: { kind: "verify_address", code: CODE, link: "verification_url" },
  login_code_valid: { kind: "sign_in", code: CODE },
  registration_code_valid: { kind: "verify_address", code: CODE },
  verifiable_address_changed: { kind: "email_changed" },
  authenticator_key_added: { kind: "security_notice" },
};

describe("Ory Kratos's courier, as the guide sets it up", { concurrency: true }, () => {
  for (const language of LANGUAGES) {
    test(`sends every type of mail in ${language}`, async () => {
      const { stub, ...mails } = dataOf({ name: { first: "Ana" }, locale: language });
      await assert.rejects(dispatch("ana@example.com", "stub", stub), /sends no free text/);

      const check = async ([type, data]) => {
        const { kind, code, link } = EXPECTED[type];
        const inbox = new Inbox(language);
        const hasAccount = kind !== "no_account";
        await dispatch(
          inbox.address,
          type,
          hasAccount ? data : { ...data, transient_payload: { locale: language } },
        );
        const mail = await inbox.next(kind, (code ?? link) && "15 minutes");
        assert.equal(mail.code, code, type);
        if (link) assert.equal(mail.link, data[link]);
        assert.equal(/\bAna\b/.test(mail.body), hasAccount, type);
      };
      await Promise.all(Object.entries(mails).map(check));
    });
  }

  test("makes no second mail of a retry, but one of a new code or a later change", async () => {
    const inbox = new Inbox();
    const { login_code_valid: first, authenticator_key_added: added } = dataOf({});
    for (const [type, data, count] of [
      ["login_code_valid", first, 1],
      ["login_code_valid", first, 1],
      ["login_code_valid", dataOf({}, "771204").login_code_valid, 2],
      ["authenticator_key_added", added, 3],
      ["authenticator_key_added", added, 3],
      ["authenticator_key_added", { ...added, added_at: "2026-04-21T12:00:09Z" }, 4],
    ]) {
      await dispatch(inbox.address, type, data);
      assert.equal((await inbox.reports()).length, count);
    }
  });

  test("takes the browser's language where Kratos passes it on", async () => {
    const inbox = new Inbox("de");
    const request_headers = { "Accept-Language": ["de-CH,de;q=0.9,en;q=0.8"] };
    await dispatch(inbox.address, "login_code_valid", dataOf({}).login_code_valid, { request_headers });
    await inbox.next("sign_in", "15 minutes");
  });

  test("does not tell an address that stays that it was replaced", async () => {
    const inbox = new Inbox();
    const identity = { verifiable_addresses: [{ value: inbox.address }, { value: "+15555550100" }] };
    await dispatch(
      inbox.address,
      "verifiable_address_changed",
      templateData(identity).verifiable_address_changed,
    );
    await inbox.next("security_notice");
  });

  test("lets no trait, payload or lifetime stop a mail", async () => {
    const odd = [
      [{ name: "A\r\nB\u2028", locale: "no language at all" }, { expires_in_minutes: 0 }],
      [{ name: { first: "x".repeat(5000) }, locale: 7 }, { expires_in_minutes: 60 * 24 * 60 }],
      [{ name: ["Ana"] }, { expires_in_minutes: undefined, transient_payload: { locale: {} } }],
      [null, { expires_in_minutes: 0, transient_payload: null }],
    ];
    const check = async ([traits, more]) => {
      const inbox = new Inbox();
      await dispatch(inbox.address, "recovery_code_valid", {
        ...dataOf(traits).recovery_code_valid,
        ...more,
      });
      assert.equal((await inbox.next("password_reset", undefined)).code, CODE);
    };
    await Promise.all(odd.map(check));
  });

  test("fails with the cause for a text message, and for a type that is new", async () => {
    const data = dataOf({}).login_code_valid;
    await assert.rejects(
      dispatch("+15555550100", "login_code_valid", data, { message_type: "sms" }),
      /sends no sms/,
    );
    await assert.rejects(dispatch("ana@example.com", "welcome", data), /mapped to the type welcome/);
  });
});
