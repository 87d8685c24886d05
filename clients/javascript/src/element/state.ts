// What the element shows. The server's status decides the screen: the device's clock, which may be wrong,
// never ends a code or a proof.

import type { Schemas } from "../client/index.js";
import type { Activity } from "./actions.js";
import { settleGuess, type LastGuess } from "./guesses.js";
import { hasFailed, type Handover } from "./handover.js";
import type { Purpose } from "./messages.js";
import { FINISHING, pageFailed, RESENT, unansweredResend, type Notice } from "./notices.js";

export type Status = Schemas["SignupStatus"];
export type Ending = "locked" | "over" | "used" | "lapsed" | "cancelled";

export type Screen =
  | { name: "loading" }
  | { name: "address" }
  | { name: "code" | "expired" | "exhausted" | "verified"; status: Status; awaitsLabel?: true }
  | { name: "ended"; why: Ending };

export interface State {
  screen: Screen;
  activity: Activity;
  guess: LastGuess;
  /** The address as it was typed here. Empty when the backend started the signup. */
  email: string;
  /** Not known of a session from the backend until its status has been read. */
  purpose?: Purpose;
  /** About the last thing that the person did. It stays until they act again or the screen changes. */
  notice?: Notice | undefined;
  /** Why the status cannot be read. It goes when the status can. */
  trouble?: Notice | undefined;
  /** How the page's own work with the proof is going, if the page says. */
  handover?: Handover | undefined;
  /** By the wall clock, which unlike a timer keeps running while the tab sleeps. */
  resendAt: number;
}

/** The status of a signup on screen that still waits for its code. */
export function pendingStatus(screen: Screen): Status | undefined {
  return "status" in screen && screen.name !== "verified" ? screen.status : undefined;
}

/** The status of a signup whose code the person can have in hand and use. */
export function liveStatus(screen: Screen): Status | undefined {
  return screen.name === "code" && !isUndelivered(screen.status) ? screen.status : undefined;
}

export function isUndelivered({ delivery, domain_takes_no_mail }: Status): boolean {
  return delivery === "failed" || (!!domain_takes_no_mail && delivery !== "delivered");
}

export function proofOf(screen: Screen): string | undefined {
  return (screen.name === "verified" && screen.status.proof) || undefined;
}

/** For the code or the proof on screen, by the device's clock. It is negative once that time has passed. */
export function msUntilExpiry(screen: Screen): number {
  if (screen.name !== "code" && screen.name !== "verified") return Infinity;
  const expiry = Date.parse(screen.status.proof_expires_at ?? screen.status.expires_at);
  return (expiry || Infinity) - Date.now();
}

/** What changes when the server says that the signup is pending. */
export function showPending(
  { screen, notice, resendAt, guess: last }: State,
  status: Status,
): Partial<State> {
  const isNewCode = "status" in screen && status.sends_left < screen.status.sends_left;
  // A mail that counts as failed may still have arrived, so its code stays open until it is refused.
  const mayHaveArrived = status.delivery === "failed" && (isNewCode || screen.name !== "expired");
  const isLive = status.next_action === "confirm" || mayHaveArrived;
  const name = status.attempts_left === 0 ? "exhausted" : isLive ? "code" : "expired";
  // Waits come rounded to seconds. Taking each anew would make the countdown stutter.
  const told = status.retry_after_seconds && Date.now() + status.retry_after_seconds * 1000;
  const guess = settleGuess(last, status);
  const miss = guess !== last && guess.name === "wrong" && name === "code" ? guess.notice : undefined;
  const kept = name === screen.name ? (notice?.ifNoNewCode ?? notice) : undefined;
  return {
    screen: { name, status },
    guess,
    notice: isNewCode ? RESENT : (miss ?? kept),
    resendAt: Math.abs(told - resendAt) > 1500 ? told : resendAt,
  };
}

/** What changes when a resend is accepted, until the next status brings the new label. */
export function showResent(before: Status, waitSeconds: number, outdates?: string): Partial<State> {
  const status: Status = { ...before, delivery: "queued", code_label: "", sends_left: before.sends_left - 1 };
  return {
    screen: { name: "code", status, awaitsLabel: true },
    notice: { ...RESENT, outdates },
    resendAt: Date.now() + waitSeconds * 1000,
  };
}

/** What changes when a resend may or may not have gone through. The label on screen may be the old code's. */
export function showUnansweredResend(screen: Screen, cause?: Notice): Partial<State> {
  const notice = unansweredResend(cause);
  if (screen.name !== "code") return { notice };
  return {
    notice,
    screen: { name: "code", status: { ...screen.status, code_label: "" }, awaitsLabel: true },
  };
}

/** What changes when the status cannot be read. A proof that seems to have lapsed is held back until it can. */
export function showTrouble({ screen, handover }: State, trouble: Notice): Partial<State> {
  const mayHaveLapsed = proofOf(screen) && !handover && msUntilExpiry(screen) <= 0;
  return { screen: "status" in screen && !mayHaveLapsed ? screen : { name: "loading" }, trouble };
}

/** `message` is the page's own reason for a failure. */
export function showHandover(handover: Handover, message?: string): Partial<State> {
  if (hasFailed(handover)) return { handover, notice: pageFailed(message) };
  return { handover, notice: handover === "working" ? FINISHING : undefined };
}
