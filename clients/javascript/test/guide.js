import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import {
  audit,
  BROWSERS,
  button,
  enterCode,
  host,
  newPage,
  publish,
  SCRIPT_URL,
  sees,
  element,
} from "./support/browser.js";
import { fromGuide, playBackend } from "./support/guide.js";
import { madeUp } from "./support/network.js";
import { backend, env, mail, newAddress, valueOf } from "./support/stack.js";
import { addressInput, think, verify } from "./support/steps.js";
import { waitFor } from "./support/wait.js";

const NEVER = new Promise(() => {});

/** Waits for the page's `load` event. It has no policy, since the snippet's script is inline. */
async function openSnippet(page, html) {
  const head = `<!doctype html><html lang="en"><title>Sign up</title><link rel="icon" href="data:,">`;
  publish("/snippet", "text/html", `${head}<main>${html}<p>The rest of the page</p></main>`);
  await page.goto("/snippet");
}

const accountsOf = (app) => waitFor("the backend", () => app.accounts.length > 0 && app.accounts);

describe("the guide's snippets", () => {
  for (const browser of BROWSERS) {
    test(`the first takes an address to a backend that only passes the request on, in ${browser}`, async (t) => {
      const [page, app, email] = [await newPage(t, { browser }), playBackend(), newAddress()];
      await openSnippet(page, fromGuide("html"));
      await verify(page, email);
      assert.deepEqual(await accountsOf(app), [email]);
      await page.getByText("Finishing your signup").waitFor({ state: "hidden" });
      await sees(page, "Email verified");
      assert(await page.getByText("reload this page").isHidden());
    });

    test(`the first says something, and holds nothing up, while the api is down or hangs, in ${browser}`, async (t) => {
      t.after(() => madeUp.delete(SCRIPT_URL));
      const page = await newPage(t, { browser });
      for (const answer of [{ status: 502 }, NEVER]) {
        madeUp.set(SCRIPT_URL, answer);
        await openSnippet(page, fromGuide("html"));
        await sees(page, "The rest of the page");
        await sees(page, "reload this page");
      }
    });
  }

  test("the first says when the backend fails, drops the request or hangs, and tries again", async (t) => {
    const [page, app, email] = [await newPage(t), playBackend(), newAddress()];
    const FAILED = "We couldn’t finish your signup";
    const tryAgain = async (fault) => {
      let isCalled = !fault;
      app.fault = fault && (() => ((isCalled = true), fault()));
      await think(page);
      await button(page, "Try again").click();
      await waitFor("the backend to be called", () => isCalled);
    };
    await openSnippet(page, fromGuide("html"));
    app.fault = () => ({ status: 500 });
    await verify(page, email);
    await sees(page, FAILED);
    assert(await page.getByText("Email verified").isHidden());
    await audit(page, "unfinished");

    await tryAgain(() => Promise.reject(new Error("dropped")));
    await sees(page, FAILED);
    await tryAgain(() => NEVER);
    await audit(page, "finishing");
    await page.clock.fastForward(30_000);
    await sees(page, FAILED);
    await tryAgain(undefined);
    assert.deepEqual(await accountsOf(app), [email]);
    await sees(page, "Email verified");
  });

  test("the session attribute and the theme work together with the first one's script", async (t) => {
    const [page, app, email] = [await newPage(t), playBackend(), newAddress()];
    const { session_token } = valueOf(await backend.start({ email }));
    const verifier = fromGuide("html", "SESSION_TOKEN").replace("SESSION_TOKEN", session_token);
    const [script] = fromGuide("html").match(/<script.*/s);
    await openSnippet(page, `<style>${fromGuide("css")}</style>${verifier}${script}`);
    const color = await button(page, "Verify").evaluate((node) => getComputedStyle(node).backgroundColor);
    assert.equal(color, "rgb(15, 118, 110)");
    await enterCode(page, (await mail(email)).code);
    assert.deepEqual(await accountsOf(app), [email]);
  });

  test("the form posts the proof with its other fields", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const posted = [];
    madeUp.set(`${env.DEMO_URL}/accounts`, (_, body) => {
      posted.push(new URLSearchParams(body.toString()));
      return { status: 204 };
    });
    await openSnippet(page, fromGuide("html", "<form"));
    await page.getByLabel("Your name").fill("Ana");
    await addressInput(page).waitFor();
    await button(page, "Create account").click();
    await verify(page, email);
    await sees(page, "Email verified");
    // The card shrinks half a second after a press, which would move the button from under this click.
    await think(page);
    await button(page, "Create account").click({ noWaitAfter: true });
    const form = await waitFor("the form", () => posted[0]);
    assert.equal(form.get("name"), "Ana");
    assert.equal(valueOf(await backend.redeemProof(form.get("proof"))).email, email);
  });

  for (const browser of BROWSERS) {
    test(`the React component waits for its session and follows a change of it, in ${browser}`, async (t) => {
      const contents = `${fromGuide("[jt]sx")}
        import { StrictMode } from "react";
        import { createRoot } from "react-dom/client";
        const root = createRoot(document.getElementById("root"));
        window.show = (session) => root.render(<StrictMode><Verify session={session} /></StrictMode>);
        show();`;
      const stdin = { contents, loader: "tsx", resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
      const { outputFiles } = await build({ stdin, bundle: true, jsx: "automatic", write: false });
      const [page, app] = [await newPage(t, { browser }), playBackend()];
      await host(page, `<div id="root"></div>`, { script: outputFiles[0].text });
      await sees(page, "Looking up your request");

      const email = `bea.${newAddress()}`;
      for (const [address, hint] of [
        [newAddress(), "a***@example.com"],
        [email, "b***@example.com"],
      ]) {
        const { session_token } = valueOf(await backend.start({ email: address }));
        await page.evaluate((session) => window.show(session), session_token);
        await sees(page, hint);
      }
      await enterCode(page, (await mail(email)).code);
      assert.deepEqual(await accountsOf(app), [email]);
    });
  }

  test("the five lines of version 0.1.0 still work", async (t) => {
    const [page, email] = [await newPage(t), newAddress()];
    const posted = [];
    madeUp.set(`${env.DEMO_URL}/api/signup`, (_, body) => {
      posted.push(JSON.parse(body));
      return { status: 204 };
    });
    const listener = `(e) => fetch("/api/signup", { method: "POST", body: JSON.stringify(e.detail) })`;
    await openSnippet(page, `${element()}<script>addEventListener("verified", ${listener});</script>`);
    await verify(page, email);
    const detail = await waitFor("the backend", () => posted[0]);
    assert.deepEqual(Object.keys(detail), ["proof", "proof_expires_at"]);
    assert.equal(valueOf(await backend.redeemProof(detail.proof)).email, email);
  });

  test("a script tag of any kind tells the element where the api is", async (t) => {
    const page = await newPage(t);
    for (const kind of ["async", 'type="module"']) {
      const { session_token } = valueOf(await backend.start({ email: newAddress() }));
      await host(page, element(`session="${session_token}"`).replace("<script", `<script ${kind}`));
      await sees(page, "Check your email");
    }
  });
});
