// Hands better-auth's mail over, and decides who learns of a failure.

import { clientIp } from "../client-ip.js";
import { Mailer, type Log, type MailError, type MailerOptions } from "../mailer.js";
import type { AuthOptions, Call, User } from "./call.js";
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
  /** By the options, which the plug-in copies for each call. Some endpoints get only a copy of the context. */
  readonly #awaited = new WeakMap<AuthOptions, Promise<MailError | undefined>>();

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

  /** For somebody who is signed in or has given the password. better-auth swallows this callback's errors. */
  async sendOrFailLater(mail: UserMail, call: Call): Promise<void> {
    const sending = this.#sendAndLog(mail, call);
    this.#awaited.set(call.context.options, sending);
    await sending;
  }

  /** For an `after` hook, whose error does become the answer. */
  async throwIfFailed({ context }: Call): Promise<void> {
    const failure = await this.#awaited.get(context.options);
    if (failure) throw new NotSentAnswer(failure);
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

/** better-auth knows its `APIError` by name, so the package need not import it. */
class NotSentAnswer extends Error {
  override name = "APIError";
  readonly status: string;
  readonly statusCode: number;
  readonly headers = {};
  readonly body = { code: "MAIL_NOT_SENT", message: this.message };

  constructor({ isOverQuota }: MailError) {
    super("The email could not be sent. Try again later.");
    this.status = isOverQuota ? "TOO_MANY_REQUESTS" : "SERVICE_UNAVAILABLE";
    this.statusCode = isOverQuota ? 429 : 503;
  }
}

/** better-auth mostly answers with success all the same, so this line may be the only sign of a lost mail. */
function logOf({ context }: Call): Log {
  return context.options.logger?.disabled ? console.error : context.logger.error;
}
