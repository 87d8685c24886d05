import type { KeyValueStore } from "./storage.js";
import type { Outcome } from "./transport.js";

/** 128 random bits. `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function randomKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * One idempotency key for each thing that a person meant to do. The key is stored before the request
 * leaves and dropped once the answer is final, so a double tap, a retry and a reload all repeat it.
 */
export class Intents {
  readonly #storage: KeyValueStore;

  constructor(storage: KeyValueStore) {
    this.#storage = storage;
  }

  /** `isRepeat` tells `send` that the key has been used before, with no final answer. */
  async run<T>(
    intent: string,
    send: (key: string, isRepeat: boolean) => Promise<Outcome<T>>,
  ): Promise<Outcome<T>> {
    const name = `onceword:key:${intent}`;
    const unanswered = this.#storage.getItem(name);
    const key = unanswered ?? randomKey();
    this.#storage.setItem(name, key);
    const outcome = await send(key, key === unanswered);
    // After a 5xx the request may or may not have been committed.
    const isFinal = outcome.kind === "ok" || (outcome.kind === "refused" && outcome.problem.status < 500);
    if (isFinal && this.#storage.getItem(name) === key) this.#storage.removeItem(name);
    return outcome;
  }

  /** Closes the intent if `effect` has changed since it was last seen: it went through, answered or not. */
  observe(intent: string, effect: string): void {
    const name = `onceword:seen:${intent}`;
    if ((this.#storage.getItem(name) ?? effect) !== effect)
      this.#storage.removeItem(`onceword:key:${intent}`);
    this.#storage.setItem(name, effect);
  }

  /** For an intent that cannot come again. */
  forget(intent: string): void {
    this.#storage.removeItem(`onceword:key:${intent}`);
    this.#storage.removeItem(`onceword:seen:${intent}`);
  }
}
