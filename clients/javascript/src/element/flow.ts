// The steps of one verification, without any DOM.

import type { Outcome, Problem, Schemas, Session } from "../client/index.js";
import type { SignupClient } from "../client/signup-client.js";
import { findAddress, suggestAddress } from "./address.js";
import { Challenge } from "./challenge.js";
import { findCode } from "./code.js";
import * as notices from "./notices.js";
import { pause, Polling } from "./polling.js";
import type { SavedSignup } from "./saved.js";
import { pendingStatus, showPending, showResent, type Ending, type State, type Status } from "./state.js";

export interface Host {
  /** What a start says besides the address. */
  startFields(): Omit<Schemas["StartRequest"], "email">;
  challenge(): Promise<string | undefined>;
  render(state: State): void;
  verified(proof: string, expiresAt: string): void;
  emit(event: "restart" | "refused", detail?: Problem): void;
}

const SLOW_AFTER_MS = 3000;
const CANCEL_DEADLINE_MS = 2000;
const HANDOVER_DEADLINE_MS = 30_000;
/** Any later, a mail that nobody has just asked for would be a surprise. */
const RESUME_DEADLINE_MS = 60_000;

function allSucceed(works: unknown[]): Promise<boolean> {
  const check = async (work: unknown) => {
    const result = await work;
    if (result instanceof Response && !result.ok) throw new Error();
  };
  return Promise.all(works.map(check)).then(
    () => true,
    () => false,
  );
}

export class Flow {
  readonly #client: SignupClient;
  readonly #challenge = new Challenge();
  readonly #polling = new Polling(() => void this.refresh());
  /** Not set when the backend starts the signup. */
  readonly #saved: SavedSignup | undefined;
  /** Not set once the flow has stopped. */
  #host: Host | undefined;
  #session: Session | undefined;
  #state: State = { screen: { name: "loading" }, email: "", resendAt: 0 };
  /** Advances whenever a status read that is under way would bring stale news. */
  #epoch = 0;
  /** The address whose spelling the person has been asked about. */
  #doubted: string | undefined;
  /** The last wrong code, and what was said of it. */
  #missed: { guess: string; notice: notices.Notice } | undefined;
  /** A code that may or may not have been counted, and the status before it. */
  #unanswered: { guess: string; before: Status } | undefined;
  /** Whether the handover has failed only by its deadline, which a late success takes back. */
  #isOverdue = false;

  /** `source` is the token of a signup that the backend started, or the place for one that starts here. */
  constructor(client: SignupClient, source: string | SavedSignup, host: Host) {
    this.#client = client;
    this.#host = host;
    if (typeof source !== "string") this.#saved = source;
    else if (source) this.#session = client.session(source);
    if (this.#saved) this.#state.purpose = "signup";
  }

  get state(): State {
    return this.#state;
  }

  begin(): void {
    this.#resume();
    this.#saved?.meetOtherTabs(
      () => pendingStatus(this.#state.screen) !== undefined,
      (offered) => {
        // Only a tab in which nothing has happened yet takes over another's signup.
        if (this.#epoch > 0) return;
        this.#saved?.replace(offered);
        this.#resume();
      },
    );
  }

  stop(): void {
    this.#host = undefined;
    this.#epoch++;
    this.#polling.stop();
    this.#saved?.leaveOtherTabs();
  }

  /** Catches up with the server, unless an action is about to or nobody is looking. */
  async refresh(): Promise<void> {
    if (!this.#state.busy && !document.hidden) await this.#readStatus();
  }

  retry(): Promise<void> {
    return this.#act("retry");
  }

  async start(typed: string): Promise<void> {
    const email = findAddress(typed);
    const suggestion = email !== this.#doubted && suggestAddress(email);
    this.#doubted = email;
    if (!email) this.#set({ notice: notices.INVALID_ADDRESS });
    else if (suggestion) this.#set({ notice: notices.didYouMean(suggestion) });
    else await this.#send({ email, ...this.#host?.startFields() });
  }

  async confirm(typed: string): Promise<void> {
    // No code leaves until the status has told what became of the last one.
    if (this.#unanswered) await this.#act("confirm");
    if (this.#unanswered) {
      this.#set({ notice: this.#state.trouble });
      return;
    }
    const { screen } = this.#state;
    const session = this.#session;
    if (screen.name !== "code" || !session) return;
    const code = findCode(typed, screen.status.code_length);
    const guess = `${screen.status.sends_left}:${code ?? ""}`;
    // The same wrong code would cost another guess, and get the same answer.
    const known = this.#missed?.guess === guess ? { ...this.#missed.notice } : undefined;
    if (!code || known) {
      this.#set({ notice: known ?? notices.incompleteCode(screen.status.code_length) });
      return;
    }
    await this.#act("confirm", async () => {
      const outcome = await session.confirm(code);
      if (session !== this.#session) return;
      if (outcome.kind === "ok") {
        this.#show({ ...screen.status, ...outcome.value });
        return;
      }
      if (outcome.kind === "unreachable" || outcome.problem.status >= 500)
        this.#unanswered = { guess, before: screen.status };
      const notice = this.#explain(outcome);
      if (notice?.tone === "invalid") this.#missed = { guess, notice };
      const hasExpired = outcome.kind === "refused" && outcome.problem.code === "CODE_EXPIRED";
      this.#set(hasExpired ? { screen: { ...screen, name: "expired" } } : { notice });
    });
  }

  async resend(): Promise<void> {
    const status = pendingStatus(this.#state.screen);
    const session = this.#session;
    if (!status || !session || Date.now() < this.#state.resendAt) return;
    await this.#act("resend", async () => {
      const outcome = await session.resend();
      if (session !== this.#session) return;
      if (outcome.kind === "ok") this.#set(showResent(status, outcome.value.retry_after_seconds));
      else this.#set({ notice: notices.ofResend(this.#explain(outcome)) });
    });
  }

  restart(): Promise<void> {
    return this.#act("restart", async () => {
      this.#saved?.replace({});
      // The person moves on even if this fails: the session then ends by itself.
      await Promise.race([this.#session?.cancel(), pause(CANCEL_DEADLINE_MS)]);
      this.#leave("cancelled");
      this.#host?.emit("restart");
    });
  }

  /** For a form's reset. A proof stays valid, because the form may just have sent it. */
  reset(): void {
    // There is no address form to go back to, and the signup has not been cancelled.
    if (!this.#saved && this.#state.screen.name === "verified") return;
    const session = this.#session;
    if (pendingStatus(this.#state.screen)) void session?.cancel();
    this.#epoch++;
    this.#challenge.stop?.();
    if (session ?? this.#saved) this.#leave("cancelled", "");
    if (session) this.#host?.emit("restart");
  }

  /**
   * Follows the page's work with the proof. A rejection, an HTTP error and no answer are failures.
   * `works` belongs to one event, and this is called again whenever it grows.
   */
  async handOver(works: unknown[]): Promise<void> {
    if (this.#state.screen.name !== "verified") return;
    const session = this.#session;
    const count = works.length;
    const isCurrent = () => session === this.#session && count === works.length;
    // The page may call `fail` at any time, and its own words stay.
    const isWorking = () => this.#state.handover === "working";
    if (this.#state.handover !== "failed") this.#set({ handover: "working", notice: notices.FINISHING });
    const succeeded = allSucceed(works);
    const inTime = await Promise.race([succeeded, pause(HANDOVER_DEADLINE_MS)]);
    if (!inTime && isCurrent() && isWorking()) {
      this.fail();
      this.#isOverdue = inTime === undefined;
    }
    if ((await succeeded) && isCurrent() && (isWorking() || this.#isOverdue))
      this.#set({ handover: "done", notice: undefined });
  }

  fail(message?: string): void {
    if (this.#state.screen.name !== "verified") return;
    this.#isOverdue = false;
    this.#set({ handover: "failed", notice: notices.pageFailed(message) });
  }

  #resume(): void {
    const { token, email = "", sending, sentAt } = this.#saved?.read() ?? {};
    if (token) this.#session = this.#client.session(token);
    this.#set({ screen: { name: this.#saved && !token ? "address" : "loading" }, email });
    if (this.#session) void this.#act("load");
    // The client repeats the first idempotency key, so this finds the signup and sends no second mail.
    else if (sending && Date.now() - Number(sentAt) < RESUME_DEADLINE_MS)
      void this.#send(JSON.parse(sending) as Schemas["StartRequest"], sentAt);
  }

  #send(request: Schemas["StartRequest"], sentAt = String(Date.now())): Promise<void> {
    return this.#act("start", async () => {
      const { email } = request;
      const sending = JSON.stringify(request);
      const epoch = this.#epoch;
      this.#saved?.replace({ email, sending, sentAt });
      const outcome = await this.#client.start(request, { challenge: () => this.#askForToken(epoch) });
      // After a reset or a removal, the answer counts only while the tab still waits for this start.
      if (epoch !== this.#epoch && this.#saved?.read().sending !== sending) return;
      if (outcome.kind === "ok") {
        const token = outcome.value.session_token;
        this.#saved?.replace({ token, email });
        this.#session = this.#client.session(token);
        this.#set({ email });
      } else if (this.#host || outcome.kind === "refused") {
        this.#saved?.replace({ email });
        const notice = this.#explain(outcome);
        const lacksToken = this.#challenge.isToBlameFor(outcome);
        if (lacksToken) console.error("onceword-verify: the challenge event gave no token", outcome);
        this.#set({ notice: lacksToken ? notices.CHALLENGE_UNAVAILABLE : notice });
      }
    });
  }

  async #askForToken(epoch: number): Promise<string | undefined> {
    this.#set({ awaitsChallenge: true });
    const token = await this.#challenge
      .token(async () => this.#host?.challenge())
      .finally(this.#set.bind(this, { awaitsChallenge: false }));
    // After a reset or a removal, nobody is waiting for this mail.
    if (epoch !== this.#epoch) throw new Error();
    return token;
  }

  /** Runs one action at a time, and then reads the status. */
  async #act(busy: State["busy"], action?: () => Promise<void>): Promise<void> {
    if (this.#state.busy) return;
    this.#epoch++;
    this.#polling.hurry();
    this.#set({ busy, notice: undefined, trouble: undefined });
    const slowTimer = setTimeout(this.#set.bind(this, { isSlow: true }), SLOW_AFTER_MS);
    await action?.();
    const read = this.#readStatus();
    // With the action's result on screen, the person can go on while the status catches up.
    if (!action || !("status" in this.#state.screen)) await read;
    clearTimeout(slowTimer);
    this.#set({ busy: undefined, isSlow: false });
  }

  /** Tells the page of a refusal, and gives the words for the person. */
  #explain(outcome: Exclude<Outcome<never>, { kind: "ok" }>): notices.Notice | undefined {
    if (outcome.kind === "unreachable") return notices.OFFLINE;
    this.#host?.emit("refused", outcome.problem);
    return notices.noticeFor(outcome.problem, pendingStatus(this.#state.screen)?.code_label);
  }

  async #readStatus(): Promise<void> {
    if (!this.#session || !this.#host) return;
    const epoch = ++this.#epoch;
    const outcome = await this.#session.status();
    if (epoch !== this.#epoch) return;
    const { screen } = this.#state;
    if (outcome.kind === "ok") {
      this.#set({ trouble: undefined });
      this.#show(outcome.value);
      this.#settleGuess(outcome.value);
    } else if (outcome.kind === "refused" && outcome.problem.code === "SESSION_INVALID") {
      this.#endSession();
    } else {
      const trouble = outcome.kind === "refused" ? notices.UNAVAILABLE : notices.OFFLINE;
      this.#set({ screen: "status" in screen ? screen : { name: "loading" }, trouble });
    }
    this.#polling.schedule(this.#state.screen);
  }

  /** A code that got no answer was wrong if it has cost a try. */
  #settleGuess({ attempts_left, sends_left, code_label }: Status): void {
    if (!this.#unanswered) return;
    const { guess, before } = this.#unanswered;
    this.#unanswered = undefined;
    const wasCounted = sends_left === before.sends_left && attempts_left < before.attempts_left;
    const notice = wasCounted && notices.wrongCode(code_label, attempts_left);
    if (!notice || this.#state.screen.name !== "code") return;
    this.#missed = { guess, notice };
    this.#set({ notice });
  }

  /** A finished signup stays on screen when its session is over. */
  #endSession(): void {
    const { screen, handover, busy } = this.#state;
    if (
      screen.name !== "verified" ||
      busy === "retry" ||
      !(screen.status.proof_redeemed || handover === "done")
    ) {
      this.#leave("over");
      return;
    }
    this.#saved?.replace({});
    this.#set({ screen: { ...screen, status: { ...screen.status, proof: null } } });
  }

  #show(status: Status): void {
    const { proof, proof_expires_at } = status;
    this.#state = { ...this.#state, purpose: status.purpose };
    if (status.proof_redeemed) this.#saved?.replace({});
    const screen = { name: "verified", status } as const;
    // "Try again" on the verified screen hands the proof to the page once more.
    const isNews = this.#state.screen.name !== "verified" || this.#state.busy === "retry";
    if (status.status === "pending") this.#set(showPending(this.#state, status));
    else if (status.status === "locked")
      this.#set({ screen: { name: "ended", why: "locked" }, notice: undefined });
    else if (!proof && status.proof_redeemed === false) this.#leave("lapsed");
    else if (!isNews) this.#set({ screen });
    else if (!proof || !proof_expires_at) this.#leave("used");
    else {
      this.#set({ screen, notice: undefined, handover: undefined });
      this.#host?.verified(proof, proof_expires_at);
    }
  }

  /** `email` is offered again in the address form. */
  #leave(why: Ending, email = this.#state.email): void {
    this.#session = this.#missed = this.#unanswered = undefined;
    if (this.#host) this.#saved?.replace({});
    // Whoever comes back to the page after finishing a signup is there for another.
    const isBack = why === "used" && this.#state.screen.name === "loading";
    this.#set({
      screen: this.#saved && (isBack || why === "cancelled") ? { name: "address" } : { name: "ended", why },
      email: isBack ? "" : email,
      notice: undefined,
      trouble: undefined,
      handover: undefined,
      resendAt: 0,
    });
  }

  #set(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    this.#host?.render(this.#state);
  }
}
