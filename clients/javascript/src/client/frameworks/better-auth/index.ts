// In better-auth, giving a mail callback turns its feature on. So the adapter sets none of them itself:
// the application puts each where its own was.

import { currentCall, type AuthContext, type Call } from "./call.js";
import { Delivery, type DeliveryOptions } from "./delivery.js";
import { reportUseAfter, withListeners, type Notice } from "./events.js";
import * as mails from "./mails.js";

export interface BetterAuthAdapterOptions extends DeliveryOptions {
  /** The page of yours that accepts an invitation. Needed for `organization`, since better-auth makes no link. */
  invitationLink?: (invitation: mails.InvitationData) => string;
  /** The notices that `plugin` sends. Default: both. */
  notices?: Notice[];
}

export function onceword(options: BetterAuthAdapterOptions = {}) {
  const { invitationLink, notices = ["password_changed", "account_exists"] } = options;
  const delivery = new Delivery(options);
  let startedContext: AuthContext | undefined;

  /** An application may also call a callback itself, outside of any endpoint. */
  function callOf(source: unknown): Call {
    const call = currentCall();
    if (call) return call;
    if (!startedContext) throw new Error("Onceword: add the adapter's `plugin` to better-auth's `plugins`.");
    return { context: startedContext, headers: (source as { headers?: Headers } | undefined)?.headers };
  }

  function callback<Data>(toMail: (data: Data, call: Call) => mails.UserMail) {
    return async (data: Data, source?: unknown): Promise<void> => {
      const call = callOf(source);
      await delivery.send(toMail(data, call), call);
    };
  }

  /** For a caller who is known, so that a failure reveals no account. */
  function visibleCallback<Data>(toMail: (data: Data, call: Call) => mails.UserMail) {
    return async (data: Data, source?: unknown): Promise<void> => {
      const call = callOf(source);
      await delivery.sendOrFailLater(toMail(data, call), call);
    };
  }

  async function sendVerificationEmail(data: mails.LinkData, source?: unknown): Promise<void> {
    const call = callOf(source);
    const mail = mails.verification(data);
    if (call.path === "/send-verification-email" && call.context.session) {
      return delivery.sendOrThrow(mail, call);
    }
    await delivery.send(mail, call);
    // The old address has just confirmed a change, and this mail is its second step.
    const { email, updateTo } = mails.claimsOf(data.token);
    if (call.path === "/verify-email" && updateTo) await delivery.reportUsed("confirm_action", email, call);
  }

  async function sendMagicLink(data: { email: string; url: string }, source?: unknown): Promise<void> {
    const call = callOf(source);
    await delivery.sendOrThrow(mails.magicLink(data, call), call);
  }

  return {
    /** For `plugins`. It reports used secrets, sends the notices, and shows failures to who is signed in. */
    plugin: {
      id: "onceword" as const,
      init(context: unknown): void {
        startedContext = context as AuthContext;
      },
      hooks: {
        before: [
          onEveryCall((call) => {
            // Each call has a context of its own, so the application's options stay as they are.
            call.context.options = withListeners(call, delivery, notices);
          }),
        ],
        after: [
          onEveryCall((call) => reportUseAfter(call, delivery)),
          onEveryCall((call) => delivery.throwIfFailed(call)),
        ],
      },
    },
    emailAndPassword: { sendResetPassword: callback(mails.reset) },
    emailVerification: { sendVerificationEmail },
    changeEmail: { sendChangeEmailConfirmation: callback(mails.changeConfirmation) },
    deleteUser: { sendDeleteAccountVerification: visibleCallback(mails.deleteConfirmation) },
    // A new code would end the last one that was mailed, even if a quota then refuses its own mail.
    emailOTP: { sendVerificationOTP: callback(mails.otp), resendStrategy: "reuse" as const },
    magicLink: { sendMagicLink },
    otpOptions: { sendOTP: visibleCallback(mails.secondFactor) },
    get organization() {
      if (!invitationLink) throw new Error("Onceword: invitations need the option `invitationLink`.");
      const toMail = (data: mails.InvitationData) => mails.invitation(data, invitationLink(data));
      return { sendInvitationEmail: visibleCallback(toMail) };
    },
  };
}

function onEveryCall(listen: (call: Call) => unknown) {
  return {
    matcher: () => true,
    // An empty result leaves the request and the answer unchanged.
    async handler(call: unknown): Promise<object> {
      await listen(call as Call);
      return {};
    },
  };
}
