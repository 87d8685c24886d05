// The habits of the sign-in providers that companies use, as their own docs and reports describe them. None can be
// installed here, so one server plays them all.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHmac, generateKeyPairSync, sign } from "node:crypto";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { freeAddress, launchConsole } from "./support/console.js";
import { serve } from "./support/serve.js";
import { COMMAND } from "./support/stack.js";
import { waitFor } from "./support/wait.js";

const SECRET = "a client secret that is long enough to sign with";
const rsa = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const KEYS = { RS256: rsa(), ES256: generateKeyPairSync("ec", { namedCurve: "P-256" }) };
const LISTED = { email: "listed@example.com", email_verified: true };

/** What the provider does next. */
let habit;

function token({ claims, alg = "RS256", key = KEYS[alg]?.privateKey, nonce }) {
  const now = Math.floor(Date.now() / 1000);
  const all = { iss: ISSUER, aud: "console", sub: "7", iat: now, exp: now + 600, nonce, ...claims };
  const signed = [{ alg, kid: alg }, all]
    .map((it) => Buffer.from(JSON.stringify(it)).toString("base64url"))
    .join(".");
  const signers = {
    none: () => Buffer.alloc(0),
    HS256: () =>
      createHmac("sha256", key ?? SECRET)
        .update(signed)
        .digest(),
  };
  const signature =
    signers[alg]?.() ?? sign("sha256", Buffer.from(signed), { key, dsaEncoding: "ieee-p1363" });
  return `${signed}.${signature.toString("base64url")}`;
}

const ISSUER = await serve((request, response) => {
  const keys = Object.entries(KEYS).map(([kid, it]) => ({ kid, ...it.publicKey.export({ format: "jwk" }) }));
  const answers = {
    "/.well-known/openid-configuration": () => ({
      issuer: ISSUER,
      ...Object.fromEntries(
        ["authorization", "token", "userinfo"].map((it) => [`${it}_endpoint`, `${ISSUER}/${it}`]),
      ),
      jwks_uri: `${ISSUER}/keys`,
      scopes_supported: ["openid", "email"],
      op_policy_uri: "not a URL",
      ...habit.document,
    }),
    "/keys": () => ({ keys: [{ kty: "AKP", pub: "unknown" }, { kty: "RSA" }, ...keys] }),
    "/token": () => ({ id_token: token(habit), access_token: "opaque", expires_in: "3600" }),
    "/userinfo": () => habit.info,
  };
  const answer = answers[request.url]();
  response.writeHead(answer ? 200 : 500).end(JSON.stringify(answer));
});

async function consoleWith(t, more) {
  const LISTEN = await freeAddress();
  const url = `http://${LISTEN}`;
  const own = { LISTEN, URL: url, OIDC__ISSUER: ISSUER, OIDC__CLIENT_SECRET: SECRET };
  const launched = await launchConsole({ ...own, ...more });
  t.after(launched.stop);
  const get = (path, answer) => {
    const cookie = answer?.headers.getSetCookie().map((it) => it.split(";")[0]);
    return fetch(url + path, { redirect: "manual", headers: cookie && { Cookie: cookie.join("; ") } });
  };
  /** The page that the person ends on. */
  launched.signIn = async (chosen, answer = { code: "1" }) => {
    habit = chosen;
    const started = await get("/oidc/start?next=/log");
    const asked = new URL(started.headers.get("Location")).searchParams;
    habit = { nonce: asked.get("nonce"), ...chosen };
    const back = await get(
      `/oidc/callback?${new URLSearchParams({ state: asked.get("state"), ...answer })}`,
      started,
    );
    const next = back.headers.get("Location");
    launched.again = () => get("/log", back);
    return { isIn: next === "/log", page: await (next ? await get(next, back) : back).text() };
  };
  return launched;
}

async function admits(launched, habits) {
  for (const [who, habit] of Object.entries(habits)) {
    const { isIn, page } = await launched.signIn(habit);
    assert(isIn, `${who}: ${page}`);
  }
}

async function refuses(launched, habits) {
  for (const [why, habit] of habits) {
    const { isIn, page } = await launched.signIn(habit);
    assert(!isIn && page.includes(why), `${why}: ${page}`);
  }
}

describe("the console and companies' sign-in providers", () => {
  test("what the console does not use cannot stop a sign-in", async (t) => {
    await admits(await consoleWith(t), {
      ZITADEL: { claims: { ...LISTED, aud: ["project", "console", "other"], azp: "console" } },
      Auth0: { claims: { ...LISTED, updated_at: "1700000000", locale: 7, address: "nowhere", picture: "?" } },
      Okta: { claims: { email: LISTED.email }, info: { sub: "7", ...LISTED } },
      "Entra, with its own word for a verified address": { claims: { email: LISTED.email, xms_edov: "1" } },
      "Entra, with no address": { claims: { preferred_username: "Ana", groups: ["juniper-comms"] } },
      authentik: { alg: "HS256", claims: { ...LISTED, email_verified: false, groups: ["juniper-comms"] } },
      "an elliptic key": { alg: "ES256", claims: LISTED },
    });
  });

  test("issuer, audience, signature, nonce and expiry must all be right", async (t) => {
    const wrong = (claims) => ({ claims: { ...LISTED, ...claims } });
    await refuses(await consoleWith(t), [
      ["its issuer is not", wrong({ iss: `${ISSUER}/other` })],
      ["its audience is not", wrong({ aud: "other" })],
      ["does not say that it was given to us", wrong({ aud: ["console", "other"] })],
      ["does not say that it was given to us", wrong({ aud: ["console", "other"], azp: "other" })],
      ["its nonce is not", wrong({ nonce: "another" })],
      ["its nonce is not", wrong({ nonce: undefined })],
      ["it has expired", wrong({ exp: 1 })],
      ["is missing", wrong({ exp: undefined })],
      ["no key of the provider", { claims: LISTED, key: rsa().privateKey }],
      ["no key of the provider", { claims: LISTED, alg: "HS256", key: "another secret" }],
      ["it is not signed", { claims: LISTED, alg: "none" }],
      ["about another person", { claims: {}, info: { sub: "8", ...LISTED } }],
      [
        "own@example.com has no role",
        {
          claims: { email: LISTED.email },
          info: { sub: "7", email: "own@example.com", email_verified: true },
        },
      ],
    ]);
  });

  test("groups are found by a path or as an object's keys, and a missing claim is named", async (t) => {
    const keycloak = await consoleWith(t, { OIDC__GROUPS_CLAIM: "realm_access.roles" });
    await admits(keycloak, {
      nested: { claims: { realm_access: { roles: ["juniper-comms"] } } },
      "as keys": { claims: { "realm_access.roles": { "juniper-comms": { 1: "example.com" } } } },
    });
    await refuses(keycloak, [
      ["sent no claim “realm_access.roles”", { claims: { groups: ["juniper-comms"] } }],
    ]);
    await refuses(await consoleWith(t), [
      ["too many groups", { claims: { _claim_names: { groups: "src1" } } }],
    ]);
  });

  test("an address that nobody vouches for gives none of its roles, and can still be signed out", async (t) => {
    const launched = await consoleWith(t);
    const claims = { ...LISTED, email_verified: false, groups: ["juniper-comms"] };
    const { page } = await launched.signIn({ claims });
    assert(/listed@example\.com \([\da-f]{8}\)/.test(page) && !page.includes('href="/find"'), page);
    await promisify(execFile)(COMMAND, ["console", "sign-out", "Listed@example.com"]);
    assert.equal((await launched.again()).status, 303);
  });

  test("a private account at a company's address is kept out by its hosted domain", async (t) => {
    const google = await consoleWith(t, { OIDC__HOSTED_DOMAINS: "example.com" });
    await admits(google, { Workspace: { claims: { ...LISTED, hd: "example.com" } } });
    await refuses(google, [
      ["hosted_domains", { claims: LISTED }],
      ["hosted_domains", { claims: { ...LISTED, hd: "example.net" } }],
    ]);
  });

  test("the provider's error is shown and logged, and doctor checks the issuer", async (t) => {
    const launched = await consoleWith(t);
    const error = { error: "invalid_scope", error_description: "No <scope> groups for ana@example.com" };
    const { page } = await launched.signIn({}, error);
    assert(
      page.includes("invalid_scope: No &#60;scope&#62; groups") && page.includes("console.oidc.scopes"),
      page,
    );
    await waitFor("the log", () => launched.log.includes("invalid_scope"));
    assert(!launched.log.includes("ana@"));

    const doctor = async (document) => {
      habit = { document };
      const run = promisify(execFile)(COMMAND, ["doctor", "--json"], { env: launched.env });
      const { checks } = JSON.parse((await run.catch((failed) => failed)).stdout);
      const { status, detail } = checks.find(({ check }) => check === "console sign-in");
      return `${status}: ${detail}`;
    };
    assert.match(await doctor({}), /^warning: .* does not list groups/);
    assert.match(await doctor({ scopes_supported: ["groups"] }), /^ok/);
    assert.match(await doctor({ issuer: `${ISSUER}/{tenantid}` }), /^failed: .*tenantid/);
  });
});
