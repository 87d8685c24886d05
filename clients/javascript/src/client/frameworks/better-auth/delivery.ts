// Hands better-auth's mail over, and decides who learns of a failure.

import { clientIp } from "../client-ip.js";
import { Mailer, type Log, type MailError, type MailerOptions } from "../mailer.js";
import type { Call, User } from "./call.js";
import type { UserMail } from "./mails.js";

export interface DeliveryOptions extends MailerOptions {
  /**
   * The reader's language, if you know it better than `Accept-Language` does, as in
   * `({ user }) => user?.locale`. May be async.
   */
  locale?: (reader: { email: string; user?: User & Record<string, unknown>; headers: Headers }) => unknown;
}

export class Delivery {
  readonly #mailer: Mailer;
  readonly #locale: DeliveryOptions["locale"];

  constructor(options: DeliveryOptions) {
    this.#mailer = new Mailer(options);
    this.#locale = options.locale;
  }

  /** Only logs a failure: an error that only people with an account get would reveal the account. */
  async send(mail: UserMail, call: Call): Promise<void> {
    await call.context.runInBackgroundOrAwait(this.#sendAndLog(mail, call));
  }

  /** For mail that goes whether or not there is an account, or to somebody who is signed in. */
  async sendOrThrow(mail: UserMail, call: Call): Promise<void> {
    const failure = await this.#sendAndLog(mail, call);
    if (failure && !failure.isOverQuota) throw failure;
  }

  async reportUsed(kind: string, to: string, call: Call): Promise<void> {
    await call.context.runInBackgroundOrAwait(this.#mailer.reportUsed(kind, to, logOf(call)));
  }

  async #sendAndLog(mail: UserMail, call: Call): Promise<MailError | undefined> {
    const { options, internalAdapter } = call.context;
    const headers = new Headers(call.headers ?? call.request?.headers);
    const chooseLocale = async () => {
      if (!this.#locale) return undefined;
      const user = mail.user ?? (await internalAdapter.findUserByEmail(mail.to))?.user;
      return this.#locale({ email: mail.to, user: user && { ...user }, headers });
    };
    const reader = { headers, clientIp: clientIp(headers, options.advanced?.ipAddress), chooseLocale };
    const log = logOf(call);
    const failure = await this.#mailer.send(mail, reader, log);
    if (failure) log(failure.message);
    return failure;
  }
}

/** better-auth answers with success all the same, so this line is the only sign of a lost mail. */
function logOf({ context }: Call): Log {
  return context.options.logger?.disabled ? console.error : context.logger.error;
}
