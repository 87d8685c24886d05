// Listens for what happens in better-auth: a secret was used, or a notice is due.

import type { AuthOptions, Call, User } from "./call.js";
import type { Delivery } from "./delivery.js";
import { toUser } from "./mails.js";

export type Notice = "password_changed" | "account_exists";

/** A copy of the call's options, in which each event also reaches Onceword. The application's own callbacks stay. */
export function withListeners(call: Call, delivery: Delivery, notices: Notice[]): AuthOptions {
  const { options } = call.context;
  const { emailAndPassword, emailVerification, user: userOptions } = options;
  const notify = async (kind: Notice, user: User) => {
    if (notices.includes(kind)) await delivery.send(toUser(kind, user), call);
  };

  async function afterReset({ user }: { user: User }) {
    const isByPhone = call.path?.startsWith("/phone-number/");
    if (!isByPhone) await delivery.reportUsed("password_reset", user.email, call);
    // Who signed up by phone has a made-up address.
    if (!isByPhone || user.emailVerified) await notify("password_changed", user);
  }

  return {
    ...options,
    emailAndPassword: {
      ...emailAndPassword,
      onPasswordReset: both(emailAndPassword?.onPasswordReset, afterReset),
      onExistingUserSignUp: both(emailAndPassword?.onExistingUserSignUp, ({ user }) =>
        notify("account_exists", user),
      ),
    },
    emailVerification: {
      ...emailVerification,
      afterEmailVerification: both(emailVerification?.afterEmailVerification, (user) =>
        delivery.reportUsed("verify_address", user.email, call),
      ),
    },
    ...(userOptions?.deleteUser?.sendDeleteAccountVerification !== undefined && {
      user: {
        ...userOptions,
        deleteUser: {
          ...userOptions.deleteUser,
          afterDelete: both(userOptions.deleteUser.afterDelete, (user) =>
            delivery.reportUsed("confirm_action", user.email, call),
          ),
        },
      },
    }),
  };
}

/** The application's callback goes first, so that it never waits for Onceword. Its error stops no notice. */
function both<Data>(
  own: ((data: Data, request?: Request) => unknown) | undefined,
  added: (data: Data) => Promise<void>,
) {
  return async (data: Data, request?: Request) => {
    try {
      await own?.(data, request);
    } finally {
      await added(data);
    }
  };
}

/** For the endpoints that take a secret and have no callback. A refusal has neither a new session nor a user. */
export async function reportUseAfter(call: Call, delivery: Delivery): Promise<void> {
  const { newSession, returned } = call.context;
  const report = async (kind: string, to: string | undefined) => {
    if (to) await delivery.reportUsed(kind, to, call);
  };
  switch (call.path) {
    case "/magic-link/verify":
    case "/sign-in/email-otp":
      return report("sign_in", newSession?.user.email);
    case "/two-factor/verify-otp":
      return report("confirm_action", returned?.user?.email);
    case "/organization/accept-invitation":
      return report("invitation", await unlessStillInvited(call, returned?.invitation?.email));
  }
}

/** A report names the newest invitation, and would withdraw that of another organization. */
async function unlessStillInvited({ context }: Call, email: string | undefined): Promise<string | undefined> {
  if (!email) return undefined;
  const where = [
    { field: "email", value: email },
    { field: "status", value: "pending" },
  ];
  return (await context.adapter.count({ model: "invitation", where })) === 0 ? email : undefined;
}
