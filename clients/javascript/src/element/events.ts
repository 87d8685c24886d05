import type { Problem } from "../client/index.js";

export interface VerifiedEvent extends CustomEvent<{ proof: string; proof_expires_at: string }> {
  /**
   * Shows that the page is finishing the signup. If `work` rejects, gives a `Response` that is not ok, or
   * takes over 30 seconds, the element says so and offers to try again, which fires this event again.
   * With several calls, all the work has to succeed.
   */
  waitUntil(work: PromiseLike<unknown>): void;
}

export interface ChallengeEvent extends CustomEvent<null> {
  /**
   * Gives the start a fresh token of Turnstile, hCaptcha or reCAPTCHA. Call it before the listener returns.
   * If the promise rejects, the element says that the check is not available. It waits as long as the person does.
   */
  respondWith(token: string | PromiseLike<string>): void;
}

export type RestartEvent = CustomEvent<null>;
export type RefusedEvent = CustomEvent<Problem>;

declare global {
  // They bubble, so any element, the document and the window can listen.
  interface GlobalEventHandlersEventMap {
    verified: VerifiedEvent;
    challenge: ChallengeEvent;
    restart: RestartEvent;
    refused: RefusedEvent;
  }
}

export function createEvent(name: string, detail?: object): CustomEvent {
  return new CustomEvent(name, { detail, bubbles: true, composed: true });
}
