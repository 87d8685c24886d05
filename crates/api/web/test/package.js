import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { SCRIPT_URL } from "./support/browser.js";
import { env, mail, newAddress } from "./support/stack.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const run = promisify(execFile);

const CONSUMER = `
import { Onceword } from "onceword";

export async function signUp(url: string, apiKey: string, email: string, readCode: () => Promise<string>) {
  const backend = new Onceword({ url, apiKey });
  const started = await backend.start({ email });
  if (started.kind !== "ok") return started;
  const confirmed = await new Onceword({ url }).session(started.value.session_token).confirm(await readCode());
  // @ts-expect-error: the codes are a closed set.
  if (confirmed.kind === "refused" && confirmed.problem.code === "NO_SUCH_CODE") return confirmed;
  return confirmed.kind === "ok" ? backend.redeemProof(confirmed.value.proof) : confirmed;
}`;

describe("what is shipped", () => {
  test("the api serves the bundle to any origin, and it is under 15 KB gzipped", async () => {
    const response = await fetch(SCRIPT_URL, { headers: { Origin: "https://elsewhere.example" } });
    const bundle = await response.text();
    assert.equal(bundle, await readFile(join(PACKAGE, "dist/onceword.js"), "utf8"));
    assert(gzipSync(bundle).length < 15_000);
    assert.equal(response.headers.get("Access-Control-Allow-Origin"), "*");
    assert.match(response.headers.get("Cache-Control"), /^public, max-age=\d+$/);
  });

  test("the packed client, installed elsewhere, type-checks and verifies a signup", async (t) => {
    const cwd = await mkdtemp(join(tmpdir(), "onceword-consumer-"));
    t.after(() => rm(cwd, { recursive: true }));
    const packed = await run("npm", ["pack", "--silent", "--pack-destination", cwd], { cwd: PACKAGE });
    await writeFile(join(cwd, "package.json"), '{ "type": "module" }');
    await run("npm", ["install", "--prefix", cwd, "--offline", "--no-audit", packed.stdout.trim()], { cwd });
    await writeFile(join(cwd, "consumer.ts"), CONSUMER);
    const tsc = join(PACKAGE, "node_modules/.bin/tsc");
    await run(tsc, ["--strict", "--module", "nodenext", "--lib", "es2022", "consumer.ts"], { cwd });

    const { signUp } = await import(join(cwd, "consumer.js"));
    const email = newAddress();
    const outcome = await signUp(
      env.ONCEWORD_URL,
      env.ONCEWORD_API_KEY,
      email,
      async () => (await mail(email)).code,
    );
    assert.equal(outcome.value?.email, email, JSON.stringify(outcome));
  });
});
