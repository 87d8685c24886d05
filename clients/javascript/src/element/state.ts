// What the element shows. The server's status decides the screen: nothing here judges by the device's
// clock whether a code or a proof has expired.

import type { Schemas } from "../client/index.js";
import type { Purpose } from "./messages.js";
import { RESENT, type Notice } from "./notices.js";

export type Status = Schemas["SignupStatus"];
export type Action = "start" | "confirm" | "resend" | "restart" | "retry";
export type Ending = "locked" | "over" | "used" | "lapsed" | "cancelled";

export type Screen =
  | { name: "loading" }
  | { name: "address" }
  | { name: "code" | "expired" | "exhausted" | "verified"; status: Status; awaitsLabel?: true }
  | { name: "ended"; why: Ending };

export interface State {
  screen: Screen;
  /** The address as it was typed here. Empty when the backend started the signup. */
  email: string;
  /** Not known of a session from the backend until its status has been read. */
  purpose?: Purpose;
  busy?: Action | "load" | undefined;
  /** Whether the person has been waiting for `busy` long enough to wonder. */
  isSlow?: boolean;
  /** Whether a start is waiting for the page's challenge token. */
  awaitsChallenge?: boolean;
  /** About the last thing that the person did. It stays until they act again or the screen changes. */
  notice?: Notice | undefined;
  /** Why the status cannot be read. It goes when the status can. */
  trouble?: Notice | undefined;
  /** How the page's own work with the proof is going, if the page says. */
  handover?: "working" | "done" | "failed" | undefined;
  /** By the wall clock, which unlike a timer keeps running while the tab sleeps. */
  resendAt: number;
}

/** The status of a signup on screen that still waits for its code. */
export function pendingStatus(screen: Screen): Status | undefined {
  return "status" in screen && screen.name !== "verified" ? screen.status : undefined;
}

export function isUndelivered({ delivery, domain_takes_no_mail }: Status): boolean {
  return delivery === "failed" || (!!domain_takes_no_mail && delivery !== "delivered");
}

export function proofOf(screen: Screen): string | undefined {
  return (screen.name === "verified" && screen.status.proof) || undefined;
}

/** What changes when the server says that the signup is pending. */
export function showPending({ screen, notice, resendAt }: State, status: Status): Partial<State> {
  const isNewCode = "status" in screen && status.sends_left < screen.status.sends_left;
  // A mail that counts as failed may still have arrived, so its code stays open until it is refused.
  const mayHaveArrived = status.delivery === "failed" && (isNewCode || screen.name !== "expired");
  const isLive = status.next_action === "confirm" || mayHaveArrived;
  const name = status.attempts_left === 0 ? "exhausted" : isLive ? "code" : "expired";
  // Waits come rounded to seconds. Taking each anew would make the countdown stutter.
  const told = status.retry_after_seconds && Date.now() + status.retry_after_seconds * 1000;
  return {
    screen: { name, status },
    notice: isNewCode ? RESENT : name === screen.name ? notice : undefined,
    resendAt: Math.abs(told - resendAt) > 1500 ? told : resendAt,
  };
}

/** What changes when a resend is accepted, until the next status brings the new label. */
export function showResent(before: Status, waitSeconds: number): Partial<State> {
  const status: Status = { ...before, delivery: "queued", code_label: "", sends_left: before.sends_left - 1 };
  return {
    screen: { name: "code", status, awaitsLabel: true },
    notice: RESENT,
    resendAt: Date.now() + waitSeconds * 1000,
  };
}
