// Keeps a signup that the element started itself, so that a remount, a reload or a new tab carries on with it.
// The token leads to the proof, so it is never put in storage that outlives the tab.

import type { KeyValueStore } from "../client/index.js";

const FIELDS = ["token", "email", "sending", "sentAt"] as const;

/** An offer that comes later is for another tab, or would interrupt the person. */
const OFFER_DEADLINE_MS = 1000;

/** `sending` is the request of a start that has no answer yet, as JSON. `sentAt` is when it first left. */
export type Saved = Partial<Record<(typeof FIELDS)[number], string>>;

export class SavedSignup {
  readonly #storage: KeyValueStore;
  readonly #slot: string;
  #otherTabs: BroadcastChannel | undefined;

  constructor(storage: KeyValueStore, apiUrl: string, app: string | undefined) {
    this.#storage = storage;
    this.#slot = `onceword:signup:${apiUrl}${app ? ` ${app}` : ""}`;
  }

  read(): Saved {
    const saved: Saved = {};
    for (const field of FIELDS) saved[field] = this.#storage.getItem(`${this.#slot}:${field}`) ?? undefined;
    return saved;
  }

  replace(saved: Saved): void {
    for (const field of FIELDS) {
      const value = saved[field];
      if (value) this.#storage.setItem(`${this.#slot}:${field}`, value);
      else this.#storage.removeItem(`${this.#slot}:${field}`);
    }
  }

  /** Asks the origin's other tabs for their signup if this one has none, and answers them while `isOffered`. */
  meetOtherTabs(isOffered: () => boolean, onOffer: (saved: Saved) => void): void {
    try {
      const tabs = (this.#otherTabs = new BroadcastChannel(this.#slot));
      const askedAt = this.read().token ? 0 : Date.now();
      tabs.onmessage = ({ data }: MessageEvent<Saved | "ask">) => {
        if (data === "ask") {
          if (isOffered()) tabs.postMessage(this.read());
        } else if (Date.now() - askedAt < OFFER_DEADLINE_MS) onOffer(data);
      };
      if (askedAt) tabs.postMessage("ask");
    } catch {
      // A browser that forbids storage may forbid this too. Each tab then has a signup of its own.
    }
  }

  leaveOtherTabs(): void {
    this.#otherTabs?.close();
  }
}
