// A start, with a challenge token from the page if the API wants one.

import type { Outcome, Schemas } from "../client/index.js";
import type { SignupClient } from "../client/signup-client.js";
import type { Run } from "./actions.js";

interface Start {
  outcome: Outcome<Schemas["Started"]>;
  /** Whether it failed because the page's challenge is broken or missing, and not by the person's fault. */
  lacksToken: boolean;
}

/** `ask` gives nothing on a page without a challenge. It has no deadline, because a person may be solving a puzzle. */
export async function startWithChallenge(
  client: SignupClient,
  request: Schemas["StartRequest"],
  run: Run,
  ask: () => Promise<string | undefined>,
): Promise<Start> {
  let page = "not asked" as "not asked" | "failed" | "gave nothing" | "gave a token";
  const challenge = async () => {
    run.waitFor("challenged");
    page = "failed";
    const token = await ask();
    // Nobody is waiting for this mail any more.
    run.signal.throwIfAborted();
    page = token ? "gave a token" : "gave nothing";
    run.waitFor("calling");
    return token;
  };
  const outcome = await client.start(request, { challenge });
  const isRefused = outcome.kind === "refused" && outcome.problem.code === "CHALLENGE_FAILED";
  return { outcome, lacksToken: page === "failed" || (page === "gave nothing" && isRefused) };
}
