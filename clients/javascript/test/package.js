import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cp, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { createElement } from "react";
import { renderToString } from "react-dom/server";
import { SCRIPT_URL } from "./support/browser.js";
import { setUpOf } from "./support/frameworks.js";
import { fromGuide } from "./support/guide.js";
import { backend, env, mail, newAddress, valueOf } from "./support/stack.js";

const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
const ROOT = join(PACKAGE, "../..");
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

const ELEMENT_CONSUMER = `
import "onceword/element";

export function listen(): string | null {
  const element = document.createElement("onceword-verify");
  element.addEventListener("verified", (event) => event.waitUntil(Promise.resolve(event.detail.proof)));
  element.addEventListener("refused", (event) => element.fail(event.detail.code));
  // @ts-expect-error: only the element sets it.
  element.proof = "";
  return element.proof;
}`;

const WRONG_JSX = `
// @ts-expect-error: a session is a string.
export const wrong = <onceword-verify session={1} />;`;

const BETTER_AUTH_CONSUMER = `
import { betterAuth } from "better-auth";
import { emailOTP, magicLink, organization, twoFactor } from "better-auth/plugins";
${setUpOf("ts", '"onceword/better-auth"')}
onceword({ locale: ({ user }) => user?.locale });
export const endpoints = [auth.api.signInMagicLink, auth.api.createInvitation];
// @ts-expect-error: the adapter does not blur the types that better-auth infers.
auth.api.noSuchEndpoint;
// @ts-expect-error: each callback fits only its own place.
magicLink({ sendMagicLink: mail.emailOTP.sendVerificationOTP });`;

const AUTHJS_CONSUMER = `
import type { AuthConfig } from "@auth/core";
declare const adapter: AuthConfig["adapter"];
${setUpOf("ts", '"onceword/authjs"')}
config satisfies AuthConfig;
export const renamed: AuthConfig = { providers: [{ ...mail.provider, id: "resend", maxAge: 600 }] };`;

async function newFolder(t) {
  const folder = await mkdtemp(join(tmpdir(), "onceword-consumer-"));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}

async function compile(cwd, flags) {
  const compilerOptions = { strict: true, module: "nodenext", types: [], ...flags };
  await writeFile(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  await run(join(PACKAGE, "node_modules/.bin/tsc"), [], { cwd }).catch(({ stdout }) => assert.fail(stdout));
}

/** A project elsewhere, with the packed package installed and these files compiled by tsc. */
async function compileConsumer(t, files, flags) {
  const cwd = await newFolder(t);
  // `npm test` has just built lib.
  const packed = await run("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", cwd], {
    cwd: PACKAGE,
  });
  await writeFile(join(cwd, "package.json"), '{ "type": "module" }');
  await run("npm", ["install", "--prefix", cwd, "--offline", "--no-audit", packed.stdout.trim()], { cwd });
  for (const name of ["react", "@types", "better-auth", "@auth"]) {
    await symlink(join(PACKAGE, "node_modules", name), join(cwd, "node_modules", name));
  }
  for (const [name, text] of Object.entries(files)) await writeFile(join(cwd, name), text);
  await compile(cwd, flags);
  return cwd;
}

describe("what is shipped", () => {
  test("the api serves the bundle to any origin, and it is under 18 KB gzipped", async () => {
    const response = await fetch(SCRIPT_URL, { headers: { Origin: "https://elsewhere.example" } });
    const bundle = await response.text();
    assert.equal(bundle, await readFile(join(PACKAGE, "dist/onceword.js"), "utf8"));
    assert(gzipSync(bundle).length < 18_000);
    assert.equal(response.headers.get("Access-Control-Allow-Origin"), "*");
    assert.match(response.headers.get("Cache-Control"), /^public, max-age=\d+$/);
  });

  test("the packed client, installed elsewhere, type-checks and verifies a signup", async (t) => {
    const guide = `declare const process: { env: Record<string, string> };\n${fromGuide("ts")}`;
    const cwd = await compileConsumer(t, { "consumer.ts": CONSUMER, "guide.ts": guide }, { lib: ["es2022"] });
    const { signUp } = await import(join(cwd, "consumer.js"));
    const email = newAddress();
    const outcome = await signUp(
      env.ONCEWORD_URL,
      env.ONCEWORD_API_KEY,
      email,
      async () => (await mail(email)).code,
    );
    assert.equal(outcome.value?.email, email, JSON.stringify(outcome));

    process.env.ONCEWORD_API_KEY = env.ONCEWORD_API_KEY;
    t.after(() => delete process.env.ONCEWORD_API_KEY);
    const { verifiedAddress } = await import(join(cwd, "guide.js"));
    const session = backend.session(valueOf(await backend.start({ email })).session_token);
    const { proof } = valueOf(await session.confirm((await mail(email, 2)).code));
    assert.equal(await verifiedAddress(proof), email);
  });

  test("the packed element has types for the DOM and for JSX, and a server can render it", async (t) => {
    const files = { "dom.ts": ELEMENT_CONSUMER, "guide.tsx": fromGuide("tsx") + WRONG_JSX };
    const cwd = await compileConsumer(t, files, { jsx: "react-jsx", lib: ["es2022", "dom"] });
    await import(join(cwd, "dom.js"));
    const { Verify } = await import(join(cwd, "guide.js"));
    assert.match(renderToString(createElement(Verify)), /^<onceword-verify [^>]*session=""/);
  });

  test("the packed adapters fit the types of better-auth and Auth.js", async (t) => {
    const files = { "better-auth.ts": BETTER_AUTH_CONSUMER, "authjs.ts": AUTHJS_CONSUMER };
    await compileConsumer(t, files, { skipLibCheck: true, noEmit: true, lib: ["es2022", "dom"] });
  });

  test("the package installs from a git URL, and needs neither framework", async (t) => {
    const repository = await newFolder(t);
    const list = [
      "ls-files",
      "--cached",
      "--others",
      "--exclude-standard",
      ".gitignore",
      "package.json",
      PACKAGE,
    ];
    for (const file of (await run("git", list, { cwd: ROOT })).stdout.trim().split("\n")) {
      await cp(join(ROOT, file), join(repository, file));
    }
    const identity = [
      "-c",
      "user.name=Test",
      "-c",
      "user.email=test@example.com",
      "-c",
      "commit.gpgsign=false",
    ];
    for (const command of ["init", "add .", "commit --message package"]) {
      await run("git", [...identity, ...command.split(" ")], { cwd: repository });
    }

    const cwd = await newFolder(t);
    await writeFile(join(cwd, "package.json"), '{ "type": "module" }');
    const source = `git+file://${repository}`;
    await run("npm", ["install", "--prefix", cwd, "--prefer-offline", "--no-audit", source], { cwd });
    const installed = (await readdir(join(cwd, "node_modules"))).filter((name) => !name.startsWith("."));
    assert.deepEqual(installed, ["onceword"]);

    const manifest = async (folder) => JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const { version, exports } = await manifest(PACKAGE);
    assert.equal((await manifest(ROOT)).version, version);
    const imports = Object.keys(exports).map((path) => `import "${join("onceword", path)}";`);
    await writeFile(join(cwd, "consumer.ts"), imports.join("") + CONSUMER);
    await compile(cwd, { noUncheckedSideEffectImports: true, skipLibCheck: true, lib: ["es2022", "dom"] });
    await import(join(cwd, "consumer.js"));
  });
});
