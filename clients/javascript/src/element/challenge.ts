// Gets a challenge token from the page, for a start.

import type { Outcome } from "../client/index.js";

const DEADLINE_MS = 30_000;
/** The vendors' tokens last two minutes or more. */
const KEEP_MS = 90_000;

export class Challenge {
  /** Ends the wait for a token, as the deadline does. */
  stop: (() => void) | undefined;
  #newest: Promise<string | undefined> | undefined;
  /** A token that came after its wait serves the next press until then, so a slow puzzle is solved only once. */
  #keptUntil = 0;
  #last: string | undefined;
  #fault: unknown;

  /** `ask` gives nothing on a page without a challenge. Rejects if its promise does, or is too slow. */
  async token(ask: () => Promise<string | undefined>): Promise<string | undefined> {
    const asked = (this.#newest = (Date.now() < this.#keptUntil && this.#newest) || ask());
    this.#keptUntil = 0;
    try {
      const over = new Promise<void>((resolve) => setTimeout((this.stop = resolve), DEADLINE_MS));
      const inTime = await Promise.race([asked.then((token) => ({ token })), over]);
      if (inTime) return (this.#last = inTime.token);
      asked.then(() => asked === this.#newest && (this.#keptUntil = Date.now() + KEEP_MS), console.error);
      throw new Error("timed out");
    } catch (fault) {
      this.#fault = fault;
      throw fault;
    }
  }

  /** Whether a start failed because the page's challenge is broken or missing, and not by the person's fault. */
  isToBlameFor(outcome: Exclude<Outcome<never>, { kind: "ok" }>): boolean {
    if (outcome.kind === "unreachable") return outcome.cause === this.#fault;
    return outcome.problem.code === "CHALLENGE_FAILED" && !this.#last;
  }
}
