import { proofOf, type Screen } from "./state.js";

const FIRST_MS = 1000;
const LONGEST_MS = 30_000;

/** When to read the status: soon at first, while the mail is on its way, and then ever less often. */
export class Polling {
  readonly #poll: () => void;
  #waitMs = FIRST_MS;
  #timer: number | undefined;

  constructor(poll: () => void) {
    this.#poll = poll;
  }

  hurry(): void {
    this.#waitMs = FIRST_MS;
  }

  schedule(screen: Screen): void {
    this.stop();
    // A mail can bounce, and a code or a proof can run out, at any time.
    const canChangeByItself = screen.name === "loading" || screen.name === "code" || proofOf(screen);
    // The other screens are watched briefly, for a resend whose answer was lost.
    if (!canChangeByItself && (screen.name === "verified" || this.#waitMs === LONGEST_MS)) return;
    this.#timer = setTimeout(this.#poll, this.#waitMs);
    this.#waitMs = Math.min(this.#waitMs * 1.5, LONGEST_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }
}

export function pause(ms: number): Promise<undefined> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
