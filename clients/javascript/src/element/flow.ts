// The steps of one verification, without any DOM. Its state has four parts, each with named cases: the
// screen (state.ts), the action under way (actions.ts), the last code (guesses.ts) and the page's work (handover.ts).

import type { Outcome, Problem, Schemas, Session } from "../client/index.js";
import type { SignupClient } from "../client/signup-client.js";
import { Actions, IDLE, isAtPuzzle, type Action, type Run } from "./actions.js";
import { findAddress, suggestAddress } from "./address.js";
import { startWithChallenge } from "./challenge.js";
import { findCode } from "./code.js";
import { knownMiss, NO_GUESS } from "./guesses.js";
import { followWork, mayFollow } from "./handover.js";
import * as notices from "./notices.js";
import { pause, Polling } from "./polling.js";
import type { SavedSignup } from "./saved.js";
import {
  liveStatus,
  pendingStatus,
  showHandover,
  showPending,
  showResent,
  showTrouble,
  showUnansweredResend,
  type Ending,
  type State,
  type Status,
} from "./state.js";

export interface Host {
  /** What a start says besides the address. */
  startFields(): Omit<Schemas["StartRequest"], "email">;
  challenge(): Promise<string | undefined>;
  render(state: State): void;
  verified(proof: string, expiresAt: string, waitUntil: (work: unknown) => void): void;
  emit(event: "restart" | "refused", detail?: Problem): void;
}

type Failure = Exclude<Outcome<never>, { kind: "ok" }>;

const CANCEL_DEADLINE_MS = 2000;
/** Any later, a mail that nobody has just asked for would be a surprise. */
const RESUME_DEADLINE_MS = 60_000;

const mayHaveTakenEffect = (failure: Failure) =>
  failure.kind === "unreachable" || failure.problem.status >= 500;

export class Flow {
  readonly #client: SignupClient;
  readonly #polling = new Polling(() => void this.refresh());
  readonly #actions = new Actions((activity) => {
    this.#set({ activity });
  });
  /** Not set when the backend starts the signup. */
  readonly #saved: SavedSignup | undefined;
  /** Not set once the flow has stopped. */
  #host: Host | undefined;
  #session: Session | undefined;
  #state: State = { screen: { name: "loading" }, activity: IDLE, guess: NO_GUESS, email: "", resendAt: 0 };
  /** The address whose spelling the person has been asked about. */
  #doubted: string | undefined;
  /** The page's, until it changes. Till then a resend keeps the signup's own, which a backend may have chosen. */
  #languageAtStart: string | null | undefined;
  /** That of the newest `verified` event. */
  #waitUntil: ((work: unknown) => void) | undefined;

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
    if (!this.#saved) this.#languageAtStart = this.#host?.startFields().locale;
    this.#resume();
    this.#saved?.meetOtherTabs(
      () => pendingStatus(this.#state.screen) !== undefined,
      (offered) => {
        // Only a tab that has no signup of its own takes over another's.
        if (this.#state.screen.name !== "address" || this.#state.activity !== IDLE) return;
        this.#saved?.replace(offered);
        this.#resume();
      },
    );
  }

  stop(): void {
    this.#host = undefined;
    this.#actions.abandon();
    this.#polling.stop();
    this.#saved?.leaveOtherTabs();
  }

  /** Catches up with the server, unless an action is about to or nobody is looking. */
  async refresh(): Promise<void> {
    if (this.#state.activity === IDLE && !document.hidden) await this.#readStatus();
  }

  /** `typed` is what the input holds. */
  async press(action: Action, typed: string): Promise<void> {
    if (isAtPuzzle(this.#state.activity)) {
      this.#saved?.replace({});
      this.#actions.abandon();
      // There is no signup yet to cancel.
      if (action === "restart") return;
    }
    if (this.#state.activity !== IDLE) return;
    if (action === "start") await this.#start(typed);
    else if (action === "confirm") await this.#confirm(typed);
    else if (action === "resend") await this.#resend(typed);
    else if (action === "restart") await this.#restart();
    else await this.#act(action);
  }

  /** For a form's reset. A proof stays valid, because the form may just have sent it. */
  reset(): void {
    // There is no address form to go back to, and the signup has not been cancelled.
    if (!this.#saved && this.#state.screen.name === "verified") return;
    const session = this.#session;
    if (pendingStatus(this.#state.screen)) void session?.cancel();
    this.#actions.abandon();
    if (session ?? this.#saved) this.#leave("cancelled", "");
    if (session) this.#host?.emit("restart");
  }

  fail(message?: string): void {
    if (this.#state.screen.name === "verified") this.#set(showHandover("failed", message));
  }

  #resume(): void {
    const { token, email = "", sending, sentAt } = this.#saved?.read() ?? {};
    if (token) this.#session = this.#client.session(token);
    this.#set({ screen: { name: this.#saved && !token ? "address" : "loading" }, email });
    if (this.#session) void this.#act("load");
    // The client repeats the first idempotency key, so this finds the signup and sends no second mail.
    else if (sending && Date.now() - Number(sentAt) < RESUME_DEADLINE_MS) void this.#send(sending, sentAt);
  }

  async #start(typed: string): Promise<void> {
    const email = findAddress(typed);
    const suggestion = email !== this.#doubted && suggestAddress(email);
    this.#doubted = email;
    if (!email) this.#set({ notice: notices.INVALID_ADDRESS });
    else if (suggestion) this.#set({ notice: notices.didYouMean(suggestion) });
    else {
      const fields = this.#host?.startFields();
      this.#languageAtStart = fields?.locale;
      await this.#send(JSON.stringify({ email, ...fields }));
    }
  }

  /** `sending` is the request, as JSON. */
  #send(sending: string, sentAt = String(Date.now())): Promise<void> {
    return this.#act("start", async (run) => {
      const request = JSON.parse(sending) as Schemas["StartRequest"];
      const { email } = request;
      this.#saved?.replace({ email, sending, sentAt });
      const { outcome, lacksToken } = await startWithChallenge(this.#client, request, run, async () => {
        const token = await this.#host?.challenge();
        // The puzzle's time does not count against a reload.
        if (token && !run.signal.aborted)
          this.#saved?.replace({ email, sending, sentAt: String(Date.now()) });
        return token;
      });
      const token = outcome.kind === "ok" ? outcome.value.session_token : undefined;
      if (run.signal.aborted) {
        // An element that has been removed leaves the answer to the next one, if the tab still waits for it.
        const isAwaited = !this.#host && this.#saved?.read().sending === sending;
        if (isAwaited && outcome.kind !== "unreachable") this.#saved.replace({ token, email });
        return;
      }
      this.#saved?.replace({ token, email });
      if (outcome.kind === "ok") {
        this.#session = this.#client.session(outcome.value.session_token);
        this.#set({ email });
        return;
      }
      const notice = this.#explain(outcome);
      if (lacksToken) console.error("onceword-verify: the challenge event gave no token", outcome);
      this.#set({ notice: lacksToken ? notices.CHALLENGE_UNAVAILABLE : notice });
    });
  }

  async #confirm(typed: string): Promise<void> {
    if (this.#state.guess.name === "unanswered") await this.#act("confirm");
    const { screen, guess, trouble } = this.#state;
    const session = this.#session;
    if (screen.name !== "code" || !session) return;
    const before = screen.status;
    const code = findCode(typed, before.code_length);
    const known = code && knownMiss(guess, code, before);
    if (guess.name === "unanswered") this.#set({ notice: trouble });
    else if (!code) this.#set({ notice: notices.incompleteCode(before.code_length) });
    else if (known) this.#set({ notice: known });
    else
      await this.#act("confirm", async ({ signal }) => {
        const outcome = await session.confirm(code);
        if (signal.aborted) return;
        if (outcome.kind === "ok") {
          this.#show({ ...before, ...outcome.value });
          return;
        }
        const notice = this.#explain(outcome);
        // The page may have answered the refusal by resetting its form.
        if (session !== this.#session) return;
        if (mayHaveTakenEffect(outcome)) this.#set({ notice, guess: { name: "unanswered", code, before } });
        else if (notice?.tone === "invalid")
          this.#set({ notice, guess: { name: "wrong", code, before, notice } });
        else if (outcome.kind === "refused" && outcome.problem.code === "CODE_EXPIRED")
          this.#set({ screen: { ...screen, name: "expired" } });
        else this.#set({ notice });
      });
  }

  async #resend(typed: string): Promise<void> {
    const before = pendingStatus(this.#state.screen);
    const session = this.#session;
    if (!before || !session || Date.now() < this.#state.resendAt) return;
    await this.#act("resend", async ({ signal }) => {
      const locale = this.#host?.startFields().locale;
      if (locale !== this.#languageAtStart) this.#languageAtStart = undefined;
      const outcome = await session.resend(this.#languageAtStart ? undefined : { locale });
      if (signal.aborted) return;
      if (outcome.kind === "ok") {
        // After a replay, what was typed may be the new code.
        this.#set(
          showResent(before, outcome.value.retry_after_seconds, outcome.replayed ? undefined : typed),
        );
        return;
      }
      const code = outcome.kind === "refused" && outcome.problem.code;
      // An earlier press did arrive, in another language. The status tells what came of it.
      if (code === "IDEMPOTENCY_KEY_REUSED") {
        this.#set(showUnansweredResend(this.#state.screen));
        return;
      }
      const notice = this.#explain(outcome);
      const isUnanswered = mayHaveTakenEffect(outcome) && code !== "RESEND_PAUSED";
      this.#set(isUnanswered ? showUnansweredResend(this.#state.screen, notice) : { notice });
    });
  }

  #restart(): Promise<void> {
    return this.#act("restart", async ({ signal }) => {
      this.#saved?.replace({});
      // The person moves on even if this fails: the session then ends by itself.
      await Promise.race([this.#session?.cancel(), pause(CANCEL_DEADLINE_MS)]);
      if (signal.aborted) return;
      this.#leave("cancelled");
      this.#host?.emit("restart");
    });
  }

  /** Does the work, and then reads the status. */
  #act(action: Action | "load", work?: (run: Run) => Promise<void>): Promise<void> {
    return this.#actions.run(action, async (run) => {
      this.#polling.stop();
      this.#set({ notice: undefined, trouble: undefined });
      try {
        await work?.(run);
      } catch (fault) {
        console.error("onceword-verify:", fault);
        if (!run.signal.aborted) this.#set({ notice: notices.FAULT });
      }
      if (run.signal.aborted) return;
      const read = this.#readStatus();
      // With the work's result on screen, the person can go on while the status catches up.
      if (!work || !("status" in this.#state.screen)) await read;
    });
  }

  /** Tells the page of a refusal, and gives the words for the person. */
  #explain(failure: Failure): notices.Notice | undefined {
    if (failure.kind === "unreachable") return notices.OFFLINE;
    this.#host?.emit("refused", failure.problem);
    return notices.noticeFor(failure.problem, liveStatus(this.#state.screen));
  }

  async #readStatus(): Promise<void> {
    const session = this.#session;
    if (!session || !this.#host) return;
    try {
      const outcome = await this.#polling.read(session);
      if (!outcome) return;
      if (outcome.kind === "ok") this.#show(outcome.value);
      else if (outcome.kind === "unreachable") this.#set(showTrouble(this.#state, notices.OFFLINE));
      else if (outcome.problem.code === "SESSION_INVALID") this.#endSession();
      else this.#set(showTrouble(this.#state, notices.UNAVAILABLE));
    } catch (fault) {
      console.error("onceword-verify:", fault);
      if (session === this.#session) this.#set(showTrouble(this.#state, notices.FAULT));
    }
    this.#polling.schedule(this.#state);
  }

  /** A finished signup stays on screen when its session is over. */
  #endSession(): void {
    const { screen, handover, activity } = this.#state;
    const isFinished = screen.name === "verified" && (screen.status.proof_redeemed || handover === "done");
    if (!isFinished || activity.action === "retry") {
      this.#leave("over");
      return;
    }
    this.#saved?.replace({});
    this.#set({ screen: { ...screen, status: { ...screen.status, proof: null } } });
  }

  #show(status: Status): void {
    this.#state = { ...this.#state, purpose: status.purpose, trouble: undefined };
    switch (status.status) {
      case "pending":
        this.#set(showPending(this.#state, status));
        return;
      case "locked":
        this.#set({ screen: { name: "ended", why: "locked" }, notice: undefined });
        return;
      case "verified":
        this.#showVerified(status);
        return;
      default:
        throw new Error("the answer is no status");
    }
  }

  #showVerified(status: Status): void {
    const { proof, proof_expires_at, proof_redeemed } = status;
    if (proof_redeemed) this.#saved?.replace({});
    const screen = { name: "verified", status } as const;
    // "Try again" on the verified screen hands the proof to the page once more.
    const isNews = this.#state.screen.name !== "verified" || this.#state.activity.action === "retry";
    if (!proof && proof_redeemed === false) this.#leave("lapsed");
    else if (!isNews) this.#set({ screen });
    else if (!proof || !proof_expires_at) this.#leave("used");
    else {
      this.#set({ screen, notice: undefined, handover: undefined });
      this.#handOver(proof, proof_expires_at);
    }
  }

  #handOver(proof: string, expiresAt: string): void {
    const session = this.#session;
    const waitUntil = followWork((next) => {
      const { screen, handover } = this.#state;
      // The work of an earlier event counts only if it succeeds, because then it has used the proof.
      const counts = session === this.#session && (waitUntil === this.#waitUntil || next === "done");
      if (counts && screen.name === "verified" && mayFollow(handover, next)) this.#set(showHandover(next));
    });
    this.#waitUntil = waitUntil;
    this.#host?.verified(proof, expiresAt, waitUntil);
  }

  /** `email` is offered again in the address form. */
  #leave(why: Ending, email = this.#state.email): void {
    this.#session = undefined;
    this.#polling.stop();
    if (this.#host) this.#saved?.replace({});
    // Whoever comes back to the page after finishing a signup is there for another.
    const isBack = why === "used" && this.#state.screen.name === "loading";
    this.#set({
      screen: this.#saved && (isBack || why === "cancelled") ? { name: "address" } : { name: "ended", why },
      email: isBack ? "" : email,
      guess: NO_GUESS,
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
