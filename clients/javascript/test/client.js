import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { Onceword } from "../lib/index.js";
import { serve } from "./support/serve.js";
import { backend, countMessages, env, mail, newAddress, valueOf } from "./support/stack.js";

const LOST = (response) => response.destroy();
const ACCEPTED = (response) => response.writeHead(202).end("{}");
const BAD_GATEWAY = (response) => response.writeHead(502).end("<h1>Bad Gateway</h1>");
const pending = (sends_left) => (response) => response.end(JSON.stringify({ status: "pending", sends_left }));

const refusal = (status, code, retryable, wait) => (response) => {
  response.writeHead(status, { "Content-Type": "application/problem+json", "Retry-After": wait });
  response.end(JSON.stringify({ status, code, retryable, retry_after_seconds: wait }));
};

/** A server that gives these answers in turn, and the requests that it got. */
async function scripted(...answers) {
  const requests = [];
  const url = await serve((request, response) => {
    requests.push({ method: request.method, key: request.headers["idempotency-key"], at: performance.now() });
    answers[requests.length - 1](response);
  });
  return { url, requests, keys: () => requests.map(({ key }) => key) };
}

function newStorage() {
  const items = new Map();
  return {
    items,
    getItem: (name) => items.get(name) ?? null,
    setItem: (name, value) => items.set(name, value),
    removeItem: (name) => items.delete(name),
  };
}

describe("the client", () => {
  const request = { email: "ana@example.com" };

  test("repeats a redeem under the caller's key, and under no other", async () => {
    const email = newAddress();
    const { session_token } = valueOf(await backend.start({ email }));
    const { proof } = valueOf(await backend.session(session_token).confirm((await mail(email)).code));
    valueOf(await backend.issueResetLink({ user_id: email, to: email }));
    const token = new URL((await mail(email, 2)).link).searchParams.get("token");
    for (const redeem of [
      (options) => backend.redeemProof(proof, options),
      (options) => backend.redeemResetLink(token, options),
    ]) {
      const form = { idempotencyKey: `form-of-${email}` };
      assert.deepEqual(valueOf(await redeem(form)), valueOf(await redeem(form)));
      assert.equal((await redeem()).problem.status, 410);
    }
  });

  test("repeats one key through lost answers and a proxy's errors", async () => {
    const { url, keys } = await scripted(LOST, BAD_GATEWAY, ACCEPTED);
    assert.equal((await new Onceword({ url, maxWaitMs: 0 }).start(request)).kind, "ok");
    assert.deepEqual(keys(), Array(3).fill(keys()[0]));
    assert(keys()[0].length >= 16);
  });

  test("keeps an unanswered intent's key across a reload, and drops it once answered", async () => {
    const { url, keys } = await scripted(LOST, LOST, ACCEPTED, ACCEPTED);
    const storage = newStorage();
    const reloaded = () => new Onceword({ url, storage, attempts: 1 });
    assert.equal((await reloaded().start(request)).kind, "unreachable");
    await reloaded().start({ email: "other@example.com" });
    await reloaded().start(request);
    await reloaded().start(request);
    assert.equal(keys()[2], keys()[0]);
    assert.equal(new Set(keys()).size, 3);
  });

  test("takes a new key once status shows that a lost resend went through", async () => {
    const { url, keys } = await scripted(pending(9), LOST, pending(9), LOST, pending(8), ACCEPTED);
    const session = new Onceword({ url, attempts: 1 }).session("token");
    for (let round = 0; round < 3; round++) {
      await session.status();
      await session.resend();
    }
    const [first, repeat, next] = keys().filter(Boolean);
    assert.equal(repeat, first);
    assert.notEqual(next, first);
  });

  test("leaves nothing in storage of a signup that is over", async () => {
    const json = (body) => (response) => response.end(JSON.stringify(body));
    const invalid = refusal(401, "SESSION_INVALID", false, 0);
    for (const [call, answer] of [
      ["status", json({ status: "verified" })],
      ["status", json({ status: "locked" })],
      ["status", invalid],
      ["confirm", json({ status: "verified" })],
      ["confirm", invalid],
      ["resend", invalid],
      ["cancel", (response) => response.writeHead(204).end()],
      ["cancel", LOST],
    ]) {
      const { url } = await scripted(pending(9), LOST, answer);
      const storage = newStorage();
      const session = new Onceword({ url, storage, attempts: 1 }).session("token");
      await session.status();
      await session.resend();
      assert.equal(storage.items.size, 2);
      await session[call]("01234567");
      assert.deepEqual([...storage.items.keys()], [], call);
    }
  });

  test("tells why a challenge token was refused, and does not post the start without it", async () => {
    const bodies = [];
    const url = await serve(async (request, response) => {
      bodies.push(await json(request));
      response.writeHead(403, { "Content-Type": "application/problem+json" });
      const detail = bodies.at(-1).challenge_token ? "The score is too low." : "A token is missing.";
      response.end(
        JSON.stringify({ status: 403, code: "CHALLENGE_FAILED", field: "challenge_token", detail }),
      );
    });
    const outcome = await new Onceword({ url }).start(request, { challenge: async () => "token" });
    assert.equal(outcome.problem.detail, "The score is too low.");
    assert.equal(bodies.length, 1);
  });

  test("waits out a short Retry-After", async () => {
    const { url, requests } = await scripted(refusal(503, "UNAVAILABLE", true, 1), ACCEPTED);
    assert.equal((await new Onceword({ url }).start(request)).kind, "ok");
    assert(requests[1].at - requests[0].at > 990);
  });

  test("returns a long wait, and a refusal that is not retryable, without another try", async () => {
    const { url, requests } = await scripted(
      refusal(429, "SIGNUP_LIMITED", true, 600),
      refusal(429, "RESEND_LIMITED", false, 1),
    );
    const client = new Onceword({ url });
    assert.equal((await client.start(request)).problem.retry_after_seconds, 600);
    assert.equal((await client.session("token").resend()).problem.code, "RESEND_LIMITED");
    assert.equal(requests.length, 2);
  });

  test("does not spend a second guess on a confirm whose answer was lost", async () => {
    const { url, requests } = await scripted(LOST, pending(9));
    assert.equal((await new Onceword({ url }).session("token").confirm("01234567")).kind, "unreachable");
    assert.deepEqual(
      requests.map(({ method }) => method),
      ["POST", "GET"],
    );
  });

  test("gives up on a server that never answers", async () => {
    const url = await serve(() => {});
    const outcome = await new Onceword({ url, attempts: 1, timeoutMs: 1 }).start(request);
    assert.equal(outcome.cause.name, "TimeoutError");
  });

  test("makes one signup of a double tap, but never shares one between a backend's callers", async () => {
    const twice = async (client, email) =>
      (await Promise.all([client.start({ email }), client.start({ email })])).map(valueOf);
    const email = newAddress();
    const [tap, again] = await twice(new Onceword({ url: env.ONCEWORD_URL }), email);
    assert.equal(again.session_token, tap.session_token);
    assert.equal(await countMessages(email), 1);

    const [one, other] = await twice(backend, newAddress());
    assert.notEqual(other.session_token, one.session_token);
  });

  test("sends another system's mail once for each key, and reports its use", async () => {
    const message = { kind: "sign_in", to: newAddress(), code: "A1B2C3", expires_in: 600 };
    const send = () =>
      backend.sendMessage(message, { idempotencyKey: "job-2", acceptLanguage: "xx, de;q=0.5" });
    const { message_id } = valueOf(await send());
    assert.equal((await send()).replayed, true);
    assert.match((await mail(message.to)).body, /A1B2C3.*10 Minuten/s);
    valueOf(await backend.reportUsed({ message_id }));

    const withKey = { ...message, idempotency_key: "job-3" };
    valueOf(await backend.sendMessage(withKey));
    assert.equal((await backend.sendMessage(withKey)).replayed, true);
    assert.equal(await countMessages(message.to), 2);
  });

  test("reaches every reset and look-up route", async () => {
    const to = newAddress();
    const link = { user_id: "user-1", to, link_url: "https://app.example.com/reset" };
    const tokenOfMail = async (number) => new URL((await mail(to, number)).link).searchParams.get("token");
    const { message_id } = valueOf(await backend.issueResetLink(link, { idempotencyKey: "job-1" }));
    assert.equal((await backend.issueResetLink(link, { idempotencyKey: "job-1" })).replayed, true);
    assert.equal(valueOf(await backend.getMessage(message_id)).kind, "password_reset");
    assert.equal(valueOf(await backend.inspectResetLink(await tokenOfMail(1))).user_id, "user-1");
    assert.equal(valueOf(await backend.redeemResetLink(await tokenOfMail(1))).user_id, "user-1");

    const { expires_at } = valueOf(await backend.issueResetLink(link));
    const revoked = await tokenOfMail(2);
    valueOf(await backend.revokeResetLinks({ user_id: "user-1" }));
    assert.equal((await backend.inspectResetLink(revoked)).problem.code, "TOKEN_INVALID");

    valueOf(await backend.completeReset({ user_id: "user-1", to }));
    const command = { command_id: "c-1", idempotency_key: "k-1", template_version: "v1", expires_at, to };
    valueOf(await backend.sendResetEmail({ ...command, from: "a@example.com", reset_url: link.link_url }));
    assert.equal(await countMessages(to), 4);
  });
});
