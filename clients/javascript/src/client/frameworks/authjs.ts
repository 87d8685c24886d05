// Auth.js has one mail, the sign-in link. The types here are the parts of Auth.js's own that are read.

import { clientIp, type ClientIpOptions } from "./client-ip.js";
import { Mailer, secondsUntil, type Log, type MailerOptions } from "./mailer.js";

export interface AuthjsOptions extends MailerOptions, ClientIpOptions {
  /** The reader's language, if you know it better than `Accept-Language` does. May be async. */
  locale?: (reader: { email: string; headers: Headers }) => unknown;
  /** Also shows the token as a code, for a short one from `generateVerificationToken`. */
  showCode?: boolean;
  /** Only logs a failure. Set it if your `signIn` callback hides which addresses have an account. */
  hideFailures?: boolean;
  /** Default `console.error`. */
  log?: Log;
}

export interface VerificationRequest {
  identifier: string;
  url: string;
  token: string;
  expires: Date;
  request: Request;
}

export interface SignInEvent {
  account?: { type: string; providerAccountId: string } | null;
}

export interface AuthjsAdapter {
  /** For `providers`. Spread it to change its `id`, `maxAge` or any other option of an e-mail provider. */
  provider: {
    id: string;
    type: "email";
    name: string;
    sendVerificationRequest: (request: VerificationRequest) => Promise<void>;
  };
  /** For `events.signIn`. It reports that the link was used. */
  onSignIn: (event: SignInEvent) => Promise<void>;
}

export function onceword(options: AuthjsOptions = {}): AuthjsAdapter {
  const { locale, showCode, hideFailures, log = console.error } = options;
  const mailer = new Mailer(options);

  async function send({ identifier: email, url, token, expires, request: { headers } }: VerificationRequest) {
    const code = showCode ? token : undefined;
    const failure = await mailer.send(
      { kind: "sign_in", to: email, link: url, code, lifetimeSeconds: secondsUntil(expires) },
      { headers, clientIp: clientIp(headers, options), chooseLocale: () => locale?.({ email, headers }) },
      log,
    );
    if (!failure) return;
    if (hideFailures || failure.isOverQuota) log(failure.message);
    else throw failure;
  }

  return {
    provider: {
      id: "email",
      type: "email",
      name: "Email",
      sendVerificationRequest(request) {
        const sending = send(request);
        // Auth.js hashes the token before it awaits this. A rejection in that gap would end the process.
        sending.catch(() => undefined);
        return sending;
      },
    },
    async onSignIn({ account }) {
      if (account?.type === "email") await mailer.reportUsed("sign_in", account.providerAccountId, log);
    },
  };
}
