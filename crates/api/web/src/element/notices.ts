// What the person is told about the last thing they did. The server's own sentences are for developers.

import type { Problem } from "../client/index.js";
import type { Messages } from "./messages/index.js";

export interface Notice {
  /** `invalid` is an error in what was typed. */
  tone: "success" | "error" | "invalid";
  text: (messages: Messages) => string;
}

export const OFFLINE: Notice = { tone: "error", text: (m) => m.offline };
export const UNAVAILABLE: Notice = { tone: "error", text: (m) => m.unavailable };
export const RESENT: Notice = { tone: "success", text: (m) => m.resent };
export const INVALID_ADDRESS: Notice = { tone: "invalid", text: (m) => m.invalidAddress };

export function incompleteCode(length: number): Notice {
  return { tone: "invalid", text: (m) => m.incompleteCode(length) };
}

/** `undefined` where the screen that follows says it all. */
export function noticeFor(problem: Problem): Notice | undefined {
  const { attempts_left: tries, retry_after_seconds: wait } = problem;
  const error = (text: Notice["text"]): Notice => ({ tone: "error", text });
  const missed = (sentence: "wrongCode" | "oldCode"): Notice | undefined =>
    tries ? { tone: "invalid", text: (m) => `${m[sentence]} ${unbroken(m.triesLeft(tries))}` } : undefined;
  switch (problem.code) {
    case "CODE_EXPIRED":
    case "ATTEMPTS_EXHAUSTED":
    case "ALREADY_VERIFIED":
    case "SESSION_INVALID":
      return undefined;
    case "CODE_INVALID":
      return missed("wrongCode");
    case "CODE_SUPERSEDED":
      return missed("oldCode");
    case "INVALID_FIELD":
      // Another tab's resend can change the code's length.
      if (problem.field === "code") return { tone: "invalid", text: (m) => m.oldCode };
      break;
    case "INVALID_ADDRESS":
      return INVALID_ADDRESS;
    case "SIGNUP_LIMITED":
      return error((m) => m.limited(when(m, wait)));
    case "RESEND_LIMITED":
      return problem.next_action === "restart" ? undefined : error((m) => m.tooSoon(when(m, wait)));
    case "SIGNUP_PAUSED":
      return error((m) => m.signupPaused);
    case "RESEND_PAUSED":
      return error((m) => m.resendPaused);
    case "API_KEY_INVALID":
      console.error(`onceword-verify: ${problem.detail}`);
      return error((m) => m.notAvailable);
    case "SIGNUP_NOT_ADMITTED":
      return error((m) => m.notAvailable);
    case "UNAVAILABLE":
      return UNAVAILABLE;
  }
  return error((m) => m.unexpected(problem.trace_id));
}

const unbroken = (text: string) => text.replaceAll(" ", "\u00a0");

/** Rounded up, so that coming back at the time named works. */
function when(messages: Messages, seconds: number | null | undefined): string {
  if (!seconds) return messages.now;
  const [unit, size] =
    seconds > 5400
      ? (["hour", 3600] as const)
      : seconds > 90
        ? (["minute", 60] as const)
        : (["second", 1] as const);
  return new Intl.RelativeTimeFormat(messages.locale).format(Math.ceil(seconds / size), unit);
}
