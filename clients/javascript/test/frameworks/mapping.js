// These fail when a new version of a framework has a mail that its adapter does not map.

import assert from "node:assert/strict";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { emailOTP } from "better-auth/plugins";
import { onceword } from "onceword/better-auth";
import { OTP_KINDS } from "../../lib/frameworks/better-auth/mails.js";

const MODULES = fileURLToPath(new URL("../../node_modules", import.meta.url));

/** Each match in the files with this ending, as `FILE NAME`. */
async function findIn(folder, ending, pattern) {
  const files = (await readdir(join(MODULES, folder), { recursive: true })).filter((file) =>
    file.endsWith(ending),
  );
  const found = [];
  for (const file of files) {
    const source = await readFile(join(MODULES, folder, file), "utf8");
    for (const [, name] of source.matchAll(pattern)) found.push(`${file} ${name}`);
  }
  return [...new Set(found)].sort();
}

describe("the adapters map every mail", () => {
  const mail = onceword({ url: "https://onceword.example.com", apiKey: "key", invitationLink: String });

  test("of better-auth's options and plug-ins", async () => {
    const groups = {
      "types/init-options": [
        mail.emailAndPassword,
        mail.emailVerification,
        mail.changeEmail,
        mail.deleteUser,
      ],
      "email-otp/types": [mail.emailOTP],
      "magic-link/index": [mail.magicLink],
      "organization/types": [mail.organization],
      "two-factor/otp/index": [mail.otpOptions],
    };
    const mapped = Object.entries(groups).flatMap(([file, options]) =>
      options
        .flatMap(Object.keys)
        .filter((name) => name.startsWith("send"))
        .map((name) => `${file}.d.mts ${name}`),
    );
    const others = [
      // It calls `sendVerificationOTP`.
      "email-otp/index.d.mts sendVerificationEmail",
      // Text messages.
      "phone-number/types.d.mts sendOTP",
      "phone-number/types.d.mts sendPasswordResetOTP",
    ];
    // Any member named like a sender, but for switches and endpoints.
    const sender = /^\s*(send\w*)(?:\(|\??: (?!boolean|.*Endpoint<))/gm;
    const senders = [
      ...(await findIn("@better-auth/core/dist", ".d.mts", sender)),
      ...(await findIn("better-auth/dist/plugins", ".d.mts", sender)),
    ];
    assert.deepEqual(senders.sort(), [...mapped, ...others].sort());
  });

  test("of better-auth's events, which may call for a notice", async () => {
    const events = await findIn(
      "@better-auth/core/dist/types",
      "init-options.d.mts",
      /^\s*(on[A-Z]\w*)\??:/gm,
    );
    assert.deepEqual(
      events.map((event) => event.split(" ")[1]),
      ["onAPIError", "onError", "onExistingUserSignUp", "onPasswordReset"],
    );
  });

  test("of better-auth's types of code", () => {
    const { options } = emailOTP(mail.emailOTP).endpoints.createVerificationOTP.options.body.shape.type;
    assert.deepEqual(Object.keys(OTP_KINDS).sort(), options.toSorted());
  });

  test("of Auth.js", async () => {
    assert.deepEqual(await findIn("@auth/core/lib", ".js", /\.((?:send|notify)\w*)(?:\?\.)?\(/g), [
      "actions/signin/send-token.js sendVerificationRequest",
    ]);
  });
});
