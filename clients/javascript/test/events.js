import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Webhook } from "standardwebhooks";
import { Onceword, verifyWebhook, WebhookError } from "../lib/index.js";
import { newSecret, receiver } from "./support/receiver.js";
import { serve } from "./support/serve.js";
import { advanceServerClock, backend, backendOf, mail, newAddress, valueOf } from "./support/stack.js";
import { waitFor } from "./support/wait.js";

const herald = await backendOf("herald", "signup,messages,events");

/** The receiver's post of this type of event for this request. */
function postOf(type, correlationId) {
  return waitFor(`the post of ${type} for ${correlationId}`, () =>
    receiver.posts.find(({ body }) => {
      const event = JSON.parse(body);
      return event.type === type && event.data.correlation_id === correlationId;
    }),
  );
}

async function start(correlation_id) {
  const email = newAddress();
  const { session_token } = valueOf(await herald.start({ email, correlation_id }));
  return { email, session: herald.session(session_token) };
}

/** A post that the official library has signed. */
function signed(secret, secondsAgo = 0) {
  const event = { id: "evt_1", type: "message.accepted", data: { app: "größe ✉" } };
  const [body, at] = [JSON.stringify(event), new Date(Date.now() - secondsAgo * 1000)];
  const headers = {
    "webhook-id": event.id,
    "webhook-timestamp": String(Math.floor(at / 1000)),
    "webhook-signature": new Webhook(secret).sign(event.id, at, body),
  };
  return { event, body, headers };
}

const refuses = (code, ...post) =>
  assert.rejects(verifyWebhook(...post), (error) => error instanceof WebhookError && error.code === code);

describe("a webhook", () => {
  test("of the sender passes the official library and ours, with either secret of a rotation", async () => {
    const { email, session } = await start("rotation");
    valueOf(await session.confirm((await mail(email)).code));
    const { body, headers } = await postOf("signup.verified", "rotation");
    const event = JSON.parse(body);
    assert.equal(headers["webhook-id"], event.id);
    for (const secret of [receiver.oldSecret, receiver.newSecret]) {
      assert.deepEqual(new Webhook(secret).verify(body, headers), event);
      assert.deepEqual(await verifyWebhook(body, headers, secret), event);
    }
    assert.throws(() => new Webhook(newSecret()).verify(body, headers), /No matching signature/);
    await refuses("SIGNATURE_INVALID", body, headers, newSecret());
  });

  test("that the official library signs passes, in each form of body, headers and secrets", async () => {
    const [secret, other] = [newSecret(), newSecret()];
    const { event, body, headers } = signed(secret, 240);
    const signatures = [
      "v1a,other",
      signed(other).headers["webhook-signature"],
      headers["webhook-signature"],
    ];
    const inCapitals = Object.fromEntries(Object.entries(headers).map(([k, v]) => [k.toUpperCase(), v]));
    for (const post of [
      [body, new Headers(headers), secret],
      [Buffer.from(`..${body}`).subarray(2), inCapitals, [other, secret]],
      [await new Response(body).arrayBuffer(), headers, `${other}, ${secret}\n`],
      [body, { ...headers, "webhook-signature": signatures.join(" ") }, secret.replace("whsec_", "")],
      [body, { ...headers, "webhook-signature": signatures }, secret],
    ]) {
      assert.deepEqual(await verifyWebhook(...post), event);
    }
  });

  test("is refused if any part is changed or missing, or it is not from now", async () => {
    const secret = newSecret();
    const { body, headers } = signed(secret);
    const signature = headers["webhook-signature"];
    await refuses("SIGNATURE_INVALID", body.replace("accepted", "bounced"), headers, secret);
    await refuses("SIGNATURE_INVALID", body, headers, [newSecret(), newSecret()]);
    for (const change of [
      { "webhook-id": "evt_2" },
      { "webhook-timestamp": String(headers["webhook-timestamp"] - 1) },
      ...["v1,", `${signature}A`, signature.replace("v1", "v2")].map((it) => ({ "webhook-signature": it })),
    ]) {
      await refuses("SIGNATURE_INVALID", body, { ...headers, ...change }, secret);
    }
    for (const secondsAgo of [310, -360]) {
      await refuses("TIMESTAMP_INVALID", body, signed(secret, secondsAgo).headers, secret);
    }
    await refuses("TIMESTAMP_INVALID", body, { ...headers, "webhook-timestamp": "now" }, secret);
    for (const name of Object.keys(headers)) {
      await refuses("HEADER_MISSING", body, { ...headers, [name]: undefined }, secret);
    }
  });

  test("is not checked with a parsed body or an unusable secret", async () => {
    const { event, body, headers } = signed(newSecret());
    await assert.rejects(verifyWebhook(event, headers, newSecret()), /TypeError.*JSON parser/);
    for (const secret of [undefined, "", [], "whsec_", "whsec_not-base64"]) {
      await assert.rejects(verifyWebhook(body, headers, secret), /TypeError.*secret/);
    }
  });
});

describe("the feed, through the client", () => {
  test("has the posted events, page by page, and is followed from a saved cursor", async () => {
    const posted = async (id) => JSON.parse((await postOf("message.accepted", id)).body);
    const { session } = await start("first-mail");
    await posted("first-mail");
    await advanceServerClock(61);
    valueOf(await session.resend({ correlation_id: "second-mail" }));
    const resent = await posted("second-mail");

    const { events } = valueOf(await herald.events());
    assert.deepEqual(
      events.find(({ id }) => id === resent.id),
      resent,
    );
    const first = valueOf(await herald.events({ limit: 1 }));
    assert.deepEqual(first.events, events.slice(0, 1));

    const followed = [];
    let third;
    for await (const outcome of herald.followEvents({ after: first.next, limit: 1, pollMs: 10 })) {
      const page = valueOf(outcome).events;
      assert(page.length <= 1);
      followed.push(...page);
      if (third && page.length === 0) break;
      if (page.length === 0) third = await start("third-mail").then(() => posted("third-mail"));
    }
    assert.deepEqual(followed.slice(0, events.length - 1), events.slice(1));
    assert.deepEqual(
      followed.filter(({ id }) => id === third.id),
      [third],
    );
  });

  test("is followed through failures from the same cursor, until a refusal is final", async () => {
    const problem = (status, code) => (response) =>
      response
        .writeHead(status, { "Content-Type": "application/problem+json" })
        .end(JSON.stringify({ status, code }));
    const answers = [
      (response) => response.destroy(),
      problem(500, "INTERNAL"),
      (response) => response.end(JSON.stringify({ events: [], next: "b+" })),
      problem(410, "CURSOR_EXPIRED"),
    ];
    const [asked, kinds] = [[], []];
    const url = await serve((request, response) => answers[asked.push(request.url) - 1](response));
    for await (const { kind } of new Onceword({ url, attempts: 1 }).followEvents({ after: "a", pollMs: 0 })) {
      kinds.push(kind);
    }
    assert.deepEqual(kinds, ["unreachable", "refused", "ok", "refused"]);
    assert.deepEqual(
      asked,
      ["a", "a", "a", "b%2B"].map((after) => `/v1/events?after=${after}`),
    );
  });

  test("needs its scope", async () => {
    assert.equal((await (await backendOf("herald")).events()).problem.code, "SCOPE_MISSING");
  });
});

describe("explain, through the client", () => {
  test("finds a mail by its correlation id, in the key's application alone", async () => {
    await start("order-17");
    const { data } = JSON.parse((await postOf("message.accepted", "order-17")).body);
    const { app, messages, verdict } = valueOf(await herald.explain({ subject: "order-17" }));
    assert.deepEqual([app, messages.map(({ message_id }) => message_id)], ["herald", [data.message_id]]);
    assert(verdict.for_customer);
    assert.deepEqual(valueOf(await backend.explain({ subject: "order-17" })).messages, []);
  });
});
