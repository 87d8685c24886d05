import { Intents, randomKey } from "./intents.js";
import { Session } from "./session.js";
import { tabStorage, type KeyValueStore } from "./storage.js";
import { Transport, type Call, type Outcome, type Schemas, type TransportOptions } from "./transport.js";

export interface OncewordOptions extends TransportOptions {
  /** For backends only. */
  apiKey?: string;
  /** Keeps the idempotency keys of unanswered requests. Default: `sessionStorage`, else memory. */
  storage?: KeyValueStore;
}

export interface Repeatable {
  /** Give the same key to repeat a call safely, as from a job queue. Default: a random one. */
  idempotencyKey?: string;
}

export interface StartOptions extends Repeatable {
  /**
   * Gives a fresh `challenge_token`. It is not called for the replay of a start that was accepted.
   * If it throws, the outcome is `unreachable`.
   */
  challenge?: () => Promise<string | undefined>;
}

export type Answer<Name extends keyof Schemas> = Promise<Outcome<Schemas[Name]>>;

/** The calls that a page makes. The element is built on this, so its bundle has no backend calls. */
export class SignupClient {
  readonly #transport: Transport;
  readonly #storage: KeyValueStore | undefined;
  readonly #intents: Intents;
  readonly #apiKey: string | undefined;

  constructor({ apiKey, storage, ...transport }: OncewordOptions) {
    this.#transport = new Transport(transport);
    this.#storage = storage;
    this.#intents = new Intents(storage ?? tabStorage());
    this.#apiKey = apiKey;
  }

  /**
   * A start's key recovers its session. A client without an API key is one person's, so it repeats the key
   * of an unanswered start. A backend serves many people, who must never share a session, so it does not.
   */
  start(
    request: Schemas["StartRequest"],
    { idempotencyKey, challenge }: StartOptions = {},
  ): Answer<"Started"> {
    const send = async (key: string, isRepeat: boolean): Answer<"Started"> => {
      if (!challenge) return this.#sendStart(request, key);
      const replay = isRepeat ? await this.#sendStart(request, key) : undefined;
      if (replay && (replay.kind !== "refused" || replay.problem.code !== "CHALLENGE_FAILED")) return replay;
      return challenge().then(
        (challenge_token) => this.#sendStart({ ...request, challenge_token }, key),
        (cause: unknown) => ({ kind: "unreachable", cause }),
      );
    };
    if (this.#apiKey || idempotencyKey) return send(idempotencyKey ?? randomKey(), Boolean(idempotencyKey));
    const { app, email, locale } = request;
    return this.#intents.run(`start:${app ?? ""}${JSON.stringify([email, locale])}`, send);
  }

  session(token: string): Session {
    // Memory of its own goes when the session object does, so a long-lived client does not grow.
    return new Session(this.#transport, new Intents(this.#storage ?? tabStorage()), token);
  }

  protected send<T>(call: Call): Promise<Outcome<T>> {
    return this.#transport.send({ ...call, bearer: this.#apiKey });
  }

  #sendStart(body: Schemas["StartRequest"], key: string): Answer<"Started"> {
    const hasSingleUseToken = Boolean(body.challenge_token);
    return this.send({ method: "POST", path: "/v1/signup", body, key, hasSingleUseToken });
  }
}
