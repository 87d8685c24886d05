// Stands in for Ory Kratos's courier, after `courier/http_channel.go`, `courier/template` and `request` in its
// source of July 2026. Kratos embeds go-jsonnet; this runs the reference interpreter.

import { execFile } from "node:child_process";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { setUpOf } from "./frameworks.js";
import { env } from "./stack.js";

const KRATOS_URL = "https://app.example.com/self-service";

/** For each of `courier/template/type.go`, the data besides `to`. */
export function templateData(identity, code) {
  const flow = { request_url: `${KRATOS_URL}/browser`, transient_payload: {} };
  const secret = { ...flow, identity, expires_in_minutes: 15 };
  const link = (path) => `${KRATOS_URL}/${path}?flow=6f1c0d0e-52a1-4a2b-9c1d-0e5b7a3f9d11&code=${code}`;
  const notice = { identity, transient_payload: {} };
  return {
    recovery_invalid: flow,
    recovery_valid: { ...secret, recovery_url: link("recovery") },
    recovery_code_invalid: flow,
    recovery_code_valid: { ...secret, recovery_code: code },
    verification_invalid: flow,
    verification_valid: { ...secret, verification_url: link("verification") },
    verification_code_invalid: flow,
    verification_code_valid: { ...secret, verification_url: link("verification"), verification_code: code },
    stub: { subject: "A test", body: "A test" },
    login_code_valid: { ...secret, login_code: code },
    registration_code_valid: {
      ...flow,
      expires_in_minutes: 15,
      traits: identity.traits,
      registration_code: code,
    },
    verifiable_address_changed: { ...notice, changed_at: "2026-04-21T12:00:00Z" },
    authenticator_key_added: { ...notice, added_at: "2026-04-21T12:00:00Z" },
  };
}

/** One try, by the guide's settings. It throws where Kratos would queue the mail again. */
export async function dispatch(recipient, type, data, more) {
  const guide = setUpOf("yaml", "courier:").replace("YOUR_API_KEY", env.ONCEWORD_API_KEY);
  const { url, method, body: bodyUri, auth } = load(guide).courier.http.request_config;
  const ctx = {
    recipient,
    subject: "Kratos's own subject",
    body: "Kratos's own text",
    template_type: type,
    template_data: { to: recipient, ...data },
    message_type: "email",
    ...more,
  };
  const file = fileURLToPath(new URL(`../../../../deploy/kratos/${basename(bodyUri)}`, import.meta.url));
  const { stdout: body } = await promisify(execFile)("jsonnet", [
    "--tla-code",
    `ctx=${JSON.stringify(ctx)}`,
    file,
  ]);
  const headers = { "Content-Type": "application/json", [auth.config.name]: auth.config.value };
  const response = await fetch(url, { method, headers, body });
  const answer = await response.text();
  if (!response.ok) throw new Error(answer);
}
