// What the person is told about the last thing they did. The server's own sentences are for developers.

import type { Problem } from "../client/index.js";
import type { Key, Messages } from "./messages.js";
import type { Status } from "./state.js";

export interface Notice {
  /** `invalid` is an error in what was typed. */
  tone: "info" | "success" | "error" | "invalid";
  text: (messages: Messages) => string;
  /** An address that one press sends the code to. */
  suggestion?: string;
  /** Typed text that this news makes useless. The input is emptied if it still holds just that. */
  outdates?: string | undefined;
  /** Takes this notice's place once the status shows that no new code was sent. */
  ifNoNewCode?: Notice;
}

export const OFFLINE: Notice = { tone: "error", text: (m) => m("offline") };
export const UNAVAILABLE: Notice = { tone: "error", text: (m) => m("unavailable") };
export const FAULT: Notice = { tone: "error", text: (m) => m("unfinished") };
export const SLOW: Notice = { tone: "info", text: (m) => m("slow") };
export const CHALLENGE_WAITING: Notice = { tone: "info", text: (m) => m("challengeWaiting") };
export const CHALLENGE_UNAVAILABLE: Notice = { tone: "error", text: (m) => m("challengeUnavailable") };
export const FINISHING: Notice = { tone: "info", text: (m) => m("finishing") };
export const RESENT: Notice = { tone: "success", text: (m) => m("resent") };
export const INVALID_ADDRESS: Notice = { tone: "invalid", text: (m) => m("invalidAddress") };

export function incompleteCode(length: number): Notice {
  return { tone: "invalid", text: (m) => m("incompleteCode", length) };
}

/** `label` is that of the live code: the code in hand may be right for a signup in a tab that is gone. */
export function wrongCode(label: string | undefined, tries: Problem["attempts_left"]): Notice | undefined {
  return missed((m) => (label ? m("wrongCodeFor", label) : m("wrongCode")), tries);
}

function missed(sentence: Notice["text"], tries: Problem["attempts_left"]): Notice | undefined {
  return tries
    ? { tone: "invalid", text: (m) => `${sentence(m)} ${unbroken(m("triesLeft", tries))}` }
    : undefined;
}

export function didYouMean(suggestion: string): Notice {
  return { tone: "info", text: (m) => m("keepAddress"), suggestion };
}

export function pageFailed(message: string | undefined): Notice {
  return { tone: "error", text: (m) => message || m("unfinished") };
}

/** The heading still speaks of the earlier code, so a fault has to say whether another is coming. */
export function unansweredResend(cause?: Notice): Notice {
  const saying = (key: Key): Notice => ({
    tone: "error",
    text: (m) => (cause ? `${m(key)} ${cause.text(m)}` : m(key)),
  });
  return { ...saying("resendUnknown"), ifNoNewCode: saying("notResent") };
}

/** `undefined` where the screen that follows says it all. `live` is the status if its code can be used. */
export function noticeFor(problem: Problem, live: Status | undefined): Notice | undefined {
  const { attempts_left: tries, retry_after_seconds: wait } = problem;
  const error = (text: Notice["text"]): Notice => ({ tone: "error", text });
  switch (problem.code) {
    case "CODE_EXPIRED":
    case "ATTEMPTS_EXHAUSTED":
    case "ALREADY_VERIFIED":
    case "SESSION_INVALID":
      return undefined;
    case "CODE_INVALID":
      return wrongCode(live?.code_label, tries);
    case "CODE_SUPERSEDED":
      return missed((m) => m("oldCode"), tries);
    case "INVALID_FIELD":
      // Another tab's resend can change the code's length.
      if (problem.field === "code") return { tone: "invalid", text: (m) => m("oldCode") };
      break;
    case "INVALID_ADDRESS":
      return INVALID_ADDRESS;
    case "ADDRESS_NOT_ALLOWED":
      return { tone: "invalid", text: (m) => m("addressNotAllowed") };
    case "CHALLENGE_FAILED":
      return error((m) => m("challengeFailed"));
    case "CHALLENGE_UNAVAILABLE":
      return CHALLENGE_UNAVAILABLE;
    case "SIGNUP_LIMITED":
      return error((m) => m("limited", when(m, wait)));
    case "RESEND_LIMITED":
      return problem.next_action === "restart" ? undefined : error((m) => m("tooSoon", when(m, wait)));
    case "SIGNUP_PAUSED":
      return error((m) => m("signupPaused"));
    case "RESEND_PAUSED":
      return error((m) => m(live ? "resendPaused" : "resendPausedNoCode"));
    case "API_KEY_INVALID":
      console.error(`onceword-verify: ${problem.detail}`);
      return error((m) => m("notAvailable"));
    case "SIGNUP_NOT_ADMITTED":
      return error((m) => m("notAvailable"));
    case "UNAVAILABLE":
      return UNAVAILABLE;
  }
  return error((m) => m("unexpected", problem.trace_id));
}

const unbroken = (text: string) => text.replaceAll(" ", "\u00a0");

/** Rounded up, so that coming back at the time named works. */
function when({ locale }: Messages, wait: number | null | undefined): string {
  const seconds = wait ?? 0;
  const [unit, size] =
    seconds > 5400
      ? (["hour", 3600] as const)
      : seconds > 90
        ? (["minute", 60] as const)
        : (["second", 1] as const);
  // ASCII digits, as in the code and the countdown. `auto` words a wait of 0 as "now".
  const words = new Intl.RelativeTimeFormat(`${locale}-u-nu-latn`, { numeric: seconds ? "always" : "auto" });
  return words.format(Math.ceil(seconds / size), unit);
}
