import { setTimeout as pause } from "node:timers/promises";

/** Generous, because a deadline is only ever reached by a failing test. */
export const DEADLINE_MS = 180_000;

/** The first truthy result of `look`. */
export async function waitFor(what, look, deadlineMs = DEADLINE_MS) {
  const deadline = Date.now() + deadlineMs;
  for (;;) {
    const found = await look();
    if (found) return found;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await pause(100);
  }
}
