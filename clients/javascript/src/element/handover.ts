// The page's own work with the proof, which it announces through `waitUntil`.

/** `overdue` has failed only by the deadline, which a late success takes back. */
export type Handover = "working" | "overdue" | "failed" | "done";

const DEADLINE_MS = 30_000;

/** Where the page's work can lead from each state. Only "Try again" leaves `failed`, so the page's own words stay. */
const NEXT: Record<Handover, Handover[]> = {
  working: ["overdue", "failed", "done"],
  overdue: ["working", "failed", "done"],
  failed: [],
  done: ["working"],
};

export function mayFollow(now: Handover | undefined, next: Handover): boolean {
  return !now || NEXT[now].includes(next);
}

export function hasFailed(handover: Handover | undefined): boolean {
  return handover === "overdue" || handover === "failed";
}

/** The `waitUntil` of one event. A rejection and an HTTP error are failures, and all the work has to succeed. */
export function followWork(report: (handover: Handover) => void): (work: unknown) => void {
  let unfinished = 0;
  let deadline: number | undefined;
  const follow = async (work: unknown) => {
    unfinished++;
    clearTimeout(deadline);
    deadline = setTimeout(report, DEADLINE_MS, "overdue");
    report("working");
    const result = await work;
    if (result instanceof Response && !result.ok) throw new Error();
    if (--unfinished) return;
    clearTimeout(deadline);
    report("done");
  };
  return (work) => {
    follow(work).catch(() => {
      clearTimeout(deadline);
      report("failed");
    });
  };
}
