import type { components, paths } from "./openapi.js";

export type Schemas = components["schemas"];
export type Problem = Schemas["Problem"];

export type Outcome<T> =
  | { kind: "ok"; value: T; replayed: boolean }
  | { kind: "refused"; problem: Problem }
  /** No answer came from Onceword, so the request may or may not have taken effect. */
  | { kind: "unreachable"; cause: unknown };

export interface TransportOptions {
  /** Where the API is, such as `https://onceword.example.com`. */
  url: string;
  /** Tries for each call, the first included. Default 3. */
  attempts?: number;
  /** For each try. Default 10,000. */
  timeoutMs?: number;
  /** A longer `Retry-After` is not waited out: the call returns instead. Default 5,000. */
  maxWaitMs?: number;
}

export interface Call {
  method: "GET" | "POST" | "DELETE";
  path: keyof paths | `/v1/messages/${string}` | `/v1/events?${string}`;
  bearer?: string | undefined;
  key?: string;
  headers?: Record<string, string>;
  body?: object;
  /** Set where a repeat is not free, so that a lost answer is not followed by another try. */
  costsEachTime?: boolean;
  /** Set where the body holds a token that a refused try may have used up, so that a refusal is final. */
  hasSingleUseToken?: boolean;
}

const FIRST_BACKOFF_MS = 400;

/** Sends calls, and repeats those that may succeed later. It never throws. */
export class Transport {
  readonly #options: TransportOptions;

  constructor(options: TransportOptions) {
    this.#options = { ...options, url: new URL(options.url).href.replace(/\/$/, "") };
  }

  async send<T>(call: Call): Promise<Outcome<T>> {
    const { attempts = 3, maxWaitMs = 5000 } = this.#options;
    for (let attempt = 1; ; attempt++) {
      const { outcome, retryAfterMs } = await this.#try<T>(call);
      const mayRepeat =
        outcome.kind === "refused"
          ? outcome.problem.retryable && !call.hasSingleUseToken
          : outcome.kind !== "ok" && !call.costsEachTime;
      if (!mayRepeat || attempt >= attempts || retryAfterMs > maxWaitMs) return outcome;
      const backoffMs =
        Math.min(FIRST_BACKOFF_MS * 2 ** (attempt - 1), maxWaitMs) * (0.5 + Math.random() / 2);
      await new Promise((resolve) => setTimeout(resolve, Math.max(retryAfterMs, backoffMs)));
    }
  }

  async #try<T>(call: Call): Promise<{ outcome: Outcome<T>; retryAfterMs: number }> {
    const { url, timeoutMs = 10_000 } = this.#options;
    let retryAfterMs = 0;
    try {
      const response = await fetch(url + call.path, {
        method: call.method,
        headers: {
          ...call.headers,
          ...(call.bearer && { Authorization: `Bearer ${call.bearer}` }),
          ...(call.key && { "Idempotency-Key": call.key }),
          ...(call.body && { "Content-Type": "application/json" }),
        },
        body: JSON.stringify(call.body),
        credentials: "omit",
        redirect: "error",
        signal: AbortSignal.timeout(timeoutMs),
      });
      retryAfterMs = (Number(response.headers.get("Retry-After")) || 0) * 1000;
      return { outcome: await read<T>(response), retryAfterMs };
    } catch (cause) {
      return { outcome: { kind: "unreachable", cause }, retryAfterMs };
    }
  }
}

async function read<T>(response: Response): Promise<Outcome<T>> {
  if (response.ok) {
    const value = (response.status === 204 ? undefined : await response.json()) as T;
    return { kind: "ok", value, replayed: response.headers.get("Idempotent-Replayed") === "true" };
  }
  if (response.headers.get("Content-Type")?.startsWith("application/problem+json")) {
    return { kind: "refused", problem: (await response.json()) as Problem };
  }
  await response.body?.cancel();
  throw new Error(`HTTP ${response.status} from something other than Onceword, such as a proxy`);
}
