// The steps of one verification, without any DOM. The server's status decides the screen: this
// file never judges by the device's clock whether a code has expired.

import type { Onceword, Outcome, Schemas, Session } from "../client/index.js";
import { tabStorage } from "../client/storage.js";
import { findCode } from "./code.js";
import { INVALID_ADDRESS, OFFLINE, RESENT, UNAVAILABLE, incompleteCode, noticeFor } from "./notices.js";
import type { Notice } from "./notices.js";

export type Status = Schemas["SignupStatus"];
export type Action = "start" | "confirm" | "resend" | "restart" | "retry";

export type Screen =
  | { name: "loading" }
  | { name: "address"; email: string }
  | { name: "code" | "expired" | "exhausted" | "verified"; status: Status }
  | { name: "ended"; why: "locked" | "over" | "used" | "cancelled" };

export interface State {
  screen: Screen;
  busy?: Action | undefined;
  notice?: Notice | undefined;
  /** By the wall clock, which unlike a timer keeps running while the tab sleeps. */
  resendAt: number;
}

export interface Host {
  render(state: State): void;
  emit(event: "verified" | "restart" | "refused", detail?: object): void;
}

const FIRST_POLL_MS = 1000;
const LONGEST_POLL_MS = 30_000;

export class Flow {
  readonly #client: Onceword;
  readonly #host: Host;
  readonly #storage = tabStorage();
  /** Where a signup that was started here is kept across reloads. Not set when the backend starts it. */
  readonly #slot: string | undefined;
  #session: Session | undefined;
  #state: State = { screen: { name: "loading" }, resendAt: 0 };
  /** Advances whenever a status read that is under way would bring stale news. */
  #epoch = 0;
  #pollMs = FIRST_POLL_MS;
  #pollTimer: number | undefined;
  #stopped = false;

  constructor(client: Onceword, source: { token: string } | { slot: string }, host: Host) {
    this.#client = client;
    this.#host = host;
    this.#slot = "slot" in source ? source.slot : undefined;
    const token = "token" in source ? source.token : this.#storage.getItem(`${source.slot}:token`);
    if (token) this.#session = client.session(token);
    else if (this.#slot) this.#state.screen = { name: "address", email: "" };
  }

  get state(): State {
    return this.#state;
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#pollTimer);
  }

  load(): Promise<void> {
    return this.#readStatus();
  }

  /** Catches up with the server, unless an action is about to or nobody is looking. */
  async refresh(): Promise<void> {
    if (!this.#state.busy && !document.hidden) await this.#readStatus();
  }

  retry(): Promise<void> {
    return this.#act("retry", () => Promise.resolve());
  }

  start(typed: string, locale: string | undefined): Promise<void> {
    return this.#act("start", async () => {
      const email = typed.trim();
      if (!email) {
        this.#set({ notice: INVALID_ADDRESS });
        return;
      }
      const started = this.#accept(await this.#client.start({ email, locale }));
      if (!started || !this.#slot) return;
      this.#storage.setItem(`${this.#slot}:token`, started.session_token);
      this.#storage.setItem(`${this.#slot}:email`, email);
      this.#session = this.#client.session(started.session_token);
    });
  }

  async confirm(typed: string): Promise<void> {
    const { screen } = this.#state;
    const session = this.#session;
    if (screen.name !== "code" || !session) return;
    const code = findCode(typed, screen.status.code_length);
    if (!code) {
      this.#set({ notice: incompleteCode(screen.status.code_length) });
      return;
    }
    await this.#act("confirm", async () => {
      const outcome = await session.confirm(code);
      const confirmed = this.#accept(outcome);
      if (confirmed) this.#show({ ...screen.status, ...confirmed });
      if (outcome.kind === "refused" && outcome.problem.code === "CODE_EXPIRED") {
        this.#set({ screen: { ...screen, name: "expired" } });
      }
    });
  }

  async resend(): Promise<void> {
    const { screen, resendAt } = this.#state;
    const session = this.#session;
    if (!("status" in screen) || !session || Date.now() < resendAt) return;
    await this.#act("resend", async () => {
      const resent = this.#accept(await session.resend());
      if (!resent) return;
      // The new label comes with the next status. Until then, none is better than the old one.
      const sends_left = screen.status.sends_left - 1;
      const status: Status = { ...screen.status, delivery: "queued", code_label: "", sends_left };
      const resendAt = Date.now() + resent.retry_after_seconds * 1000;
      this.#set({ screen: { name: "code", status }, notice: RESENT, resendAt });
    });
  }

  restart(): Promise<void> {
    return this.#act("restart", async () => {
      // The person moves on even if this fails: the session then ends by itself.
      await this.#session?.cancel();
      this.#leave("cancelled");
      this.#emit("restart");
    });
  }

  /** Runs one action at a time, which is what makes a double tap harmless, and then reads the status. */
  async #act(busy: Action, action: () => Promise<void>): Promise<void> {
    if (this.#state.busy) return;
    this.#epoch++;
    this.#pollMs = FIRST_POLL_MS;
    this.#set({ busy, notice: undefined });
    await action();
    if (this.#state.notice === OFFLINE) this.#schedulePoll();
    // With a signup on screen, the person can go on while the status catches up.
    else if ("status" in this.#state.screen) void this.#readStatus();
    else await this.#readStatus();
    this.#set({ busy: undefined });
  }

  #accept<T>(outcome: Outcome<T>): T | undefined {
    if (outcome.kind === "ok") return outcome.value;
    if (outcome.kind === "refused") this.#emit("refused", outcome.problem);
    this.#set({ notice: outcome.kind === "refused" ? noticeFor(outcome.problem) : OFFLINE });
    return undefined;
  }

  async #readStatus(): Promise<void> {
    if (!this.#session || this.#stopped) return;
    const epoch = ++this.#epoch;
    const outcome = await this.#session.status();
    if (epoch !== this.#epoch) return;
    const { screen, notice } = this.#state;
    if (outcome.kind === "ok") {
      if (notice === OFFLINE || notice === UNAVAILABLE) this.#set({ notice: undefined });
      this.#show(outcome.value);
    } else if (outcome.kind === "refused" && outcome.problem.code === "SESSION_INVALID") {
      this.#leave("over");
    } else {
      const trouble = outcome.kind === "refused" ? UNAVAILABLE : OFFLINE;
      this.#set({ screen: "status" in screen ? screen : { name: "loading" }, notice: notice ?? trouble });
    }
    this.#schedulePoll();
  }

  /** Soon at first, while the mail is on its way; later only to notice a bounce or the code's end. */
  #schedulePoll(): void {
    clearTimeout(this.#pollTimer);
    if (this.#stopped || !["loading", "code"].includes(this.#state.screen.name)) return;
    this.#pollTimer = setTimeout(() => void this.refresh(), this.#pollMs);
    this.#pollMs = Math.min(this.#pollMs * 1.5, LONGEST_POLL_MS);
  }

  #show(status: Status): void {
    if (status.status === "locked") {
      this.#set({ screen: { name: "ended", why: "locked" }, notice: undefined });
    } else if (status.status === "pending") {
      this.#showPending(status);
    } else if (status.proof) {
      this.#session = undefined;
      this.#set({ screen: { name: "verified", status }, notice: undefined });
      this.#emit("verified", { proof: status.proof, proof_expires_at: status.proof_expires_at });
    } else {
      this.#leave("used");
    }
  }

  #showPending(status: Status): void {
    const { screen, notice, resendAt } = this.#state;
    const isNewCode = "status" in screen && status.sends_left < screen.status.sends_left;
    // A mail that counts as failed may still have arrived, so its code stays open until it is refused.
    const mayHaveArrived = status.delivery === "failed" && (isNewCode || screen.name !== "expired");
    const isLive = status.next_action === "confirm" || mayHaveArrived;
    const name = status.attempts_left === 0 ? "exhausted" : isLive ? "code" : "expired";
    // Waits come rounded to seconds. Taking each anew would make the countdown stutter.
    const told = status.retry_after_seconds && Date.now() + status.retry_after_seconds * 1000;
    this.#set({
      screen: { name, status },
      notice: isNewCode ? RESENT : name === screen.name ? notice : undefined,
      resendAt: Math.abs(told - resendAt) > 1500 ? told : resendAt,
    });
  }

  #leave(why: "over" | "used" | "cancelled"): void {
    this.#session = undefined;
    let screen: Screen = { name: "ended", why };
    if (this.#slot) {
      this.#storage.removeItem(`${this.#slot}:token`);
      // An address that is being corrected is offered again.
      const email = why === "cancelled" ? this.#storage.getItem(`${this.#slot}:email`) : null;
      if (why !== "over") {
        screen = { name: "address", email: email ?? "" };
        this.#storage.removeItem(`${this.#slot}:email`);
      }
    }
    this.#set({ screen, notice: undefined, resendAt: 0 });
  }

  #set(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    if (!this.#stopped) this.#host.render(this.#state);
  }

  #emit(...event: Parameters<Host["emit"]>): void {
    if (!this.#stopped) this.#host.emit(...event);
  }
}
