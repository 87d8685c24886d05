import type { Intents } from "./intents.js";
import type { Call, Outcome, Schemas, Transport } from "./transport.js";

const PATH = "/v1/signup/verification";

/** One signup, as the person's browser or app sees it. */
export class Session {
  readonly #transport: Transport;
  readonly #intents: Intents;
  readonly #bearer: string;

  constructor(transport: Transport, intents: Intents, token: string) {
    this.#transport = transport;
    this.#intents = intents;
    this.#bearer = token;
  }

  async status(): Promise<Outcome<Schemas["SignupStatus"]>> {
    const outcome = await this.#send<Schemas["SignupStatus"]>({ method: "GET", path: PATH });
    if (outcome.kind !== "ok") return outcome;
    const { status, sends_left } = outcome.value;
    // Otherwise the key of a resend whose answer was lost would turn the next resend into a replay.
    if (status === "pending") this.#intents.observe(this.#resendIntent, String(sends_left));
    else this.#forget();
    return outcome;
  }

  /** A wrong code costs a guess each time it arrives, so after a lost answer this asks instead of repeating. */
  async confirm(code: string): Promise<Outcome<Schemas["Confirmed"]>> {
    const outcome = await this.#send<Schemas["Confirmed"]>({
      method: "POST",
      path: `${PATH}/confirm`,
      body: { code } satisfies Schemas["ConfirmRequest"],
      costsEachTime: true,
    });
    if (outcome.kind === "ok") {
      this.#forget();
      return outcome;
    }
    if (outcome.kind === "refused" && outcome.problem.code !== "ALREADY_VERIFIED") return outcome;
    const current = await this.status();
    if (current.kind !== "ok") return current;
    const { status, proof, proof_expires_at } = current.value;
    if (!proof || !proof_expires_at) return outcome;
    return { kind: "ok", value: { status, proof, proof_expires_at }, replayed: true };
  }

  resend(request?: Schemas["ResendRequest"]): Promise<Outcome<Schemas["Resent"]>> {
    return this.#intents.run(this.#resendIntent, (key) =>
      this.#send({ method: "POST", path: `${PATH}/resend`, body: request, key }),
    );
  }

  cancel(): Promise<Outcome<undefined>> {
    return this.#send<undefined>({ method: "DELETE", path: PATH }).finally(() => {
      this.#forget();
    });
  }

  async #send<T>(call: Call): Promise<Outcome<T>> {
    const outcome = await this.#transport.send<T>({ ...call, bearer: this.#bearer });
    if (outcome.kind === "refused" && outcome.problem.code === "SESSION_INVALID") this.#forget();
    return outcome;
  }

  /** The names in storage hold the token, so they go once there can be no resend. */
  #forget(): void {
    this.#intents.forget(this.#resendIntent);
  }

  get #resendIntent(): string {
    return `resend:${this.#bearer}`;
  }
}
