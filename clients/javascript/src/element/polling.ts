import type { Outcome, Session } from "../client/index.js";
import { msUntilExpiry, proofOf, type State, type Status } from "./state.js";

const SHORTEST_MS = 500;
const FIRST_MS = 1000;
const LONGEST_MS = 30_000;
/** A form must not send a proof that has lapsed, even where the device's clock is wrong. */
const LONGEST_WITH_PROOF_MS = 5000;

/** Reads the status: soon at first, while the mail is on its way, and then ever less often. */
export class Polling {
  readonly #poll: () => void;
  #waitMs = FIRST_MS;
  #timer: number | undefined;
  #newestRead: Promise<Outcome<Status>> | undefined;

  constructor(poll: () => void) {
    this.#poll = poll;
  }

  /** Gives nothing if a newer read or `stop` has made the answer stale. */
  async read(session: Session): Promise<Outcome<Status> | undefined> {
    const read = (this.#newestRead = session.status());
    const outcome = await read;
    return read === this.#newestRead ? outcome : undefined;
  }

  schedule({ screen, trouble }: State): void {
    clearTimeout(this.#timer);
    // A mail can bounce, and a code or a proof can run out, at any time.
    const canChangeByItself = screen.name === "loading" || screen.name === "code" || proofOf(screen);
    // The other screens are watched briefly, for a resend whose answer was lost.
    if (!canChangeByItself && (screen.name === "verified" || (this.#waitMs === LONGEST_MS && !trouble)))
      return;
    // A read falls on the expiry, and more follow closely in case the device's clock is a little fast.
    const aroundExpiryMs = Math.max(Math.abs(msUntilExpiry(screen)), SHORTEST_MS);
    const longestMs = proofOf(screen) ? LONGEST_WITH_PROOF_MS : LONGEST_MS;
    this.#timer = setTimeout(this.#poll, Math.min(this.#waitMs, aroundExpiryMs, longestMs));
    this.#waitMs = Math.min(this.#waitMs * 1.5, LONGEST_MS);
  }

  /** Drops the read that is under way. The next schedule begins with the shortest wait. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#newestRead = undefined;
    this.#waitMs = FIRST_MS;
  }
}

export function pause(ms: number): Promise<undefined> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
