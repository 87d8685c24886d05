// What the adapters share: a framework's mail becomes a request, and a failure becomes an error that is safe to log.

import { Onceword } from "../onceword.js";
import type { Outcome, TransportOptions } from "../transport.js";
import { unlessInside } from "./client-ip.js";

export interface MailerOptions extends Partial<TransportOptions> {
  /** Default: the environment's `ONCEWORD_URL`. */
  url?: string;
  /** A key with the scope `send`. Default: the environment's `ONCEWORD_API_KEY`. */
  apiKey?: string;
  /** For each try. Default 3,000. */
  timeoutMs?: number;
  /** A longer `Retry-After` is not waited out. Default 1,000. */
  maxWaitMs?: number;
}

export interface Mail {
  kind: string;
  to: string;
  code?: string | undefined;
  link?: string | undefined;
  lifetimeSeconds?: number | undefined;
  variables?: Record<string, unknown>;
}

export interface Reader {
  headers: Headers;
  clientIp: string | undefined;
  /** The application's own choice of language. Anything but a string leaves it to `Accept-Language`. */
  chooseLocale: () => unknown;
}

export type Log = (message: string) => void;

const MAX_LIFETIME_SECONDS = 30 * 24 * 60 * 60;
/** Longer than any address or real name. */
const MAX_VARIABLE_LENGTH = 254;

/** Its message holds no code, link or address. */
export class MailError extends Error {
  override name = "OncewordMailError";
  /** A quota counts earlier mail to the address, so showing this to the caller could reveal an account. */
  readonly isOverQuota: boolean;

  constructor(kind: string, failure: Failure) {
    const fate = failure.kind === "refused" ? "was not sent" : "may not have been sent";
    super(`Onceword: a mail of the kind ${kind} ${fate}. ${describe(failure)}`);
    this.isOverQuota = failure.kind === "refused" && failure.problem.status === 429;
  }
}

export class Mailer {
  readonly #sender: Onceword;
  readonly #reporter: Onceword;

  constructor({ url, apiKey, attempts, timeoutMs = 3000, maxWaitMs = 1000 }: MailerOptions) {
    const connection = {
      url: url ?? fromEnvironment("ONCEWORD_URL", "url"),
      apiKey: apiKey ?? fromEnvironment("ONCEWORD_API_KEY", "apiKey"),
      timeoutMs,
    };
    if (!/^https?:\/\//i.test(connection.url)) {
      throw new Error("Onceword: ONCEWORD_URL, or the option `url`, must start with https:// or http://.");
    }
    this.#sender = new Onceword({ ...connection, attempts, maxWaitMs });
    // A sign-in waits for its report, and a late report could withdraw a newer mail.
    this.#reporter = new Onceword({ ...connection, attempts: 1 });
  }

  /**
   * Each call has an idempotency key of its own, which only its retries share. Frameworks never retry,
   * and some send the same code again on purpose.
   */
  async send(mail: Mail, reader: Reader, log: Log): Promise<MailError | undefined> {
    const { kind, to, code, link, lifetimeSeconds = Infinity, variables = {} } = mail;
    const request = {
      kind,
      to,
      code,
      link,
      // Onceword refuses a longer lifetime, but takes a mail that states none.
      expires_in: lifetimeSeconds <= MAX_LIFETIME_SECONDS ? Math.round(lifetimeSeconds) : undefined,
      variables: asLines(variables),
      locale: await localeOf(reader, log),
      client_ip: unlessInside(reader.clientIp),
    };
    const acceptLanguage = reader.headers.get("Accept-Language");
    const outcome = await this.#sender.sendMessage(request, { acceptLanguage });
    return outcome.kind === "ok" ? undefined : new MailError(kind, outcome);
  }

  async reportUsed(kind: string, to: string, log: Log): Promise<void> {
    const outcome = await this.#reporter.reportUsed({ kind, to });
    if (outcome.kind === "ok") return;
    log(`Onceword: the use of a mail of the kind ${kind} was not recorded. ${describe(outcome)}`);
  }
}

export function secondsUntil(instant: Date | string): number {
  return (new Date(instant).getTime() - Date.now()) / 1000;
}

function fromEnvironment(variable: string, option: string): string {
  const { process } = globalThis as { process?: { env: Record<string, string | undefined> } };
  const value = process?.env[variable];
  if (!value)
    throw new Error(`Onceword: set ${variable} in the environment, or pass the option \`${option}\`.`);
  return value;
}

async function localeOf(reader: Reader, log: Log): Promise<string | undefined> {
  try {
    return asLine(await reader.chooseLocale());
  } catch {
    // The application's error may hold the address.
    log("Onceword: the option `locale` threw, so Accept-Language chose the language.");
    return undefined;
  }
}

function asLines(variables: Record<string, unknown>): Record<string, string> {
  const lines: Record<string, string> = {};
  for (const [name, value] of Object.entries(variables)) {
    const line = asLine(value);
    if (line) lines[name] = line;
  }
  return lines;
}

/** People choose their own names. What Onceword would refuse is mended or left out, so that the mail still goes. */
function asLine(text: unknown): string | undefined {
  if (typeof text !== "string" || text.length > MAX_VARIABLE_LENGTH) return undefined;
  return text.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]+/gu, " ").trim() || undefined;
}

type Failure = Exclude<Outcome<unknown>, { kind: "ok" }>;

function describe(failure: Failure): string {
  if (failure.kind === "refused") {
    const { status, code, detail } = failure.problem;
    return `${status} ${code}: ${detail}`;
  }
  const error = failure.cause as Error & { cause?: { code?: string } };
  // Only the client's own error is quoted. Those of `fetch` may repeat the API key.
  const cause = error.cause?.code ?? (error.name === "Error" ? error.message : error.name);
  return `Onceword did not answer: ${cause}.`;
}
