// What became of the last code that was sent. A wrong code costs a try each time that it arrives.

import { wrongCode, type Notice } from "./notices.js";
import type { Status } from "./state.js";

export type LastGuess =
  | { name: "none" }
  /** It may or may not have been counted. No other code leaves until the status has told. */
  | { name: "unanswered"; code: string; before: Status }
  | { name: "wrong"; code: string; before: Status; notice: Notice };

export const NO_GUESS: LastGuess = { name: "none" };

/** What was said of this code, if it is known to be wrong and no new one has been sent since. */
export function knownMiss(last: LastGuess, code: string, now: Status): Notice | undefined {
  const isSame = last.name === "wrong" && last.code === code && last.before.sends_left === now.sends_left;
  // A copy, so that the view takes it for news.
  return isSame ? { ...last.notice } : undefined;
}

/** A code that got no answer was wrong if it has cost a try. */
export function settleGuess(last: LastGuess, now: Status): LastGuess {
  if (last.name !== "unanswered") return last;
  const { code, before } = last;
  const wasCounted = now.sends_left === before.sends_left && now.attempts_left < before.attempts_left;
  const notice = wasCounted && wrongCode(now.code_label, now.attempts_left);
  return notice ? { name: "wrong", code, before, notice } : NO_GUESS;
}
