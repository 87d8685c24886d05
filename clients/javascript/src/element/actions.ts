// Runs what the person asks for, one action at a time.
//
//   idle ── run ──► calling ◄──► challenged
//     ▲                │              │
//     └── the action ends, throws or is abandoned

export type Action = "start" | "confirm" | "resend" | "restart" | "retry";

/** `calling` waits for the API, and `challenged` for the page's challenge token. */
type Wait = "calling" | "challenged";

export type Activity =
  | { name: "idle"; action?: never; isSlow?: never }
  /** `isSlow` says that the person has waited long enough to wonder. */
  | { name: Wait; action: Action | "load"; isSlow: boolean };

export const IDLE: Activity = { name: "idle" };

const SLOW_AFTER_MS = 3000;

/** A puzzle takes as long as it takes, and may never end, so the person may break this wait off. */
export function isAtPuzzle({ name, isSlow }: Activity): boolean {
  return name === "challenged" && isSlow;
}

/** One action under way. Once `signal` is aborted, nobody waits for its result. */
export interface Run {
  signal: AbortSignal;
  waitFor(wait: Wait): void;
}

export class Actions {
  readonly #onChange: (activity: Activity) => void;
  #running: AbortController | undefined;
  #slowTimer: number | undefined;

  constructor(onChange: (activity: Activity) => void) {
    this.#onChange = onChange;
  }

  async run(action: Action | "load", work: (run: Run) => Promise<void>): Promise<void> {
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    const waitFor = (name: Wait) => {
      if (signal.aborted) return;
      clearTimeout(this.#slowTimer);
      this.#slowTimer = setTimeout(this.#onChange, SLOW_AFTER_MS, { name, action, isSlow: true });
      this.#onChange({ name, action, isSlow: false });
    };
    try {
      waitFor("calling");
      await work({ signal, waitFor });
    } finally {
      if (!signal.aborted) this.abandon();
    }
  }

  abandon(): void {
    this.#running?.abort();
    this.#running = undefined;
    clearTimeout(this.#slowTimer);
    this.#onChange(IDLE);
  }
}
