import { randomKey } from "./intents.js";
import type { paths } from "./openapi.js";
import { SignupClient, type Answer, type Repeatable } from "./signup-client.js";
import type { Outcome, Schemas } from "./transport.js";

export type { OncewordOptions, Repeatable, StartOptions } from "./signup-client.js";

/** A proof that is not a signup's needs the `purpose` and `reference` of its start. */
export type RedeemOptions = Repeatable & Omit<Schemas["ProofRequest"], "proof">;

export interface SendOptions extends Repeatable {
  /** The reader's `Accept-Language` header. It decides the language if `locale` does not. */
  acceptLanguage?: string | null | undefined;
}

export interface EventsOptions {
  /** The `next` of an earlier page. Default: the oldest event that is kept. */
  after?: string | null | undefined;
  /** The most events in a page, up to 1,000. Default 100. */
  limit?: number | undefined;
}

export interface FollowOptions extends EventsOptions {
  /** The wait after an empty page or a failure. Default 1,000. */
  pollMs?: number;
}

/** The whole client: a page's calls, and those that need an API key. */
export class Onceword extends SignupClient {
  redeemProof(
    proof: string,
    { purpose, reference, idempotencyKey }: RedeemOptions = {},
  ): Answer<"ProofRedeemed"> {
    const request: Schemas["ProofRequest"] = { proof, purpose, reference };
    return this.#post("/v1/signup/proofs/redeem", request, idempotencyKey ?? randomKey());
  }

  completeEmailChange(
    request: Schemas["EmailChangeRequest"],
    options: Repeatable = {},
  ): Answer<"CompletionAccepted"> {
    return this.#post("/v1/email-change/completions", request, options.idempotencyKey ?? randomKey());
  }

  sendResetEmail(command: Schemas["ResetCommand"]): Answer<"ResetQueued"> {
    return this.#post("/v1/password-reset/emails", command);
  }

  issueResetLink(request: Schemas["LinkRequest"], options: Repeatable = {}): Answer<"LinkIssued"> {
    return this.#post("/v1/password-reset/links", request, options.idempotencyKey ?? randomKey());
  }

  inspectResetLink(token: string): Answer<"LinkInspected"> {
    return this.#post("/v1/password-reset/links/inspect", { token } satisfies Schemas["TokenRequest"]);
  }

  redeemResetLink(token: string, options: Repeatable = {}): Answer<"LinkRedeemed"> {
    const request: Schemas["TokenRequest"] = { token };
    return this.#post("/v1/password-reset/links/redeem", request, options.idempotencyKey ?? randomKey());
  }

  revokeResetLinks(request: Schemas["RevokeRequest"]): Promise<Outcome<undefined>> {
    return this.#post("/v1/password-reset/links/revoke", request);
  }

  completeReset(
    request: Schemas["CompletionRequest"],
    options: Repeatable = {},
  ): Answer<"CompletionAccepted"> {
    return this.#post("/v1/password-reset/completions", request, options.idempotencyKey ?? randomKey());
  }

  /** Mails one person a code, link or notice that the caller made. */
  sendMessage(
    request: Schemas["MessageRequest"],
    { idempotencyKey, acceptLanguage }: SendOptions = {},
  ): Answer<"MessageQueued"> {
    const key = idempotencyKey ?? request.idempotency_key ?? randomKey();
    const headers: Record<string, string> = acceptLanguage ? { "Accept-Language": acceptLanguage } : {};
    return this.send({ method: "POST", path: "/v1/messages", body: request, key, headers });
  }

  /** Records that a mail's secret was used, and withdraws the mail if it still waits. */
  reportUsed(request: Schemas["UsedRequest"]): Answer<"UseRecorded"> {
    return this.#post("/v1/messages/used", request);
  }

  getMessage(messageId: string): Answer<"MessageReport"> {
    const path = `/v1/messages/${encodeURIComponent(messageId)}` as const;
    return this.send({ method: "GET", path });
  }

  searchMessages(request: Schemas["SearchRequest"]): Answer<"AddressReport"> {
    return this.#post("/v1/messages/search", request);
  }

  explain(request: Schemas["ExplainRequest"]): Answer<"Explanation"> {
    return this.#post("/v1/messages/explain", request);
  }

  /** One page of the feed. */
  events({ after, limit }: EventsOptions = {}): Answer<"EventPage"> {
    const query = new URLSearchParams();
    if (after) query.set("after", after);
    if (limit !== undefined) query.set("limit", String(limit));
    return this.send({ method: "GET", path: `/v1/events?${query.toString()}` });
  }

  /**
   * The outcome of each page in turn, until the loop is left. Save `next` after handling a page, even an empty
   * one, so that the saved cursor does not expire. A page that failed is asked for again, unless it was
   * refused for good, as with `CURSOR_EXPIRED`: that outcome is the last.
   */
  async *followEvents({ after, limit, pollMs = 1000 }: FollowOptions = {}): AsyncGenerator<
    Outcome<Schemas["EventPage"]>,
    void
  > {
    for (;;) {
      const outcome = await this.events({ after, limit });
      // Read first, since the caller may change the page.
      const mayHaveMore = outcome.kind === "ok" && outcome.value.events.length > 0;
      if (outcome.kind === "ok") after = outcome.value.next;
      yield outcome;
      if (outcome.kind === "refused" && !outcome.problem.retryable && outcome.problem.status < 500) return;
      if (!mayHaveMore) await new Promise((resolve) => setTimeout(resolve, pollMs));
    }
  }

  #post<T>(path: keyof paths, body: object, key?: string): Promise<Outcome<T>> {
    return this.send({ method: "POST", path, body, key });
  }
}
