import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, BROWSERS, button, host, sees } from "./support/browser.js";
import {
  ACCOUNTS,
  areas,
  CONSOLE_URL,
  identityProvider,
  link,
  openConsole,
  signIn,
} from "./support/console.js";
import { field, press, saved } from "./support/editor.js";
import { database } from "./support/stack.js";

async function throughProvider(page, login) {
  await link(page, "Sign in with your organisation").click();
  await page.getByLabel("Login").fill(login);
  await button(page, "Continue").click();
}

describe("signing in to the console", () => {
  for (const browser of BROWSERS) {
    test(`a listed person signs in by OpenID Connect, and has only their role, in ${browser}`, async (t) => {
      const page = await openConsole(t, { browser });
      await throughProvider(page, "listed");
      await sees(page, "Find a mail");
      assert.deepEqual(await areas(page), ["Find", "Overview", "Log"]);
      await page.goto(`${CONSOLE_URL}/templates`);
      await sees(page, "This needs the role “editor”");
      await link(page, "Log").click();
      await sees(page, "listed@example.com signed in by OpenID Connect");
      await button(page, "Sign out").click();
      await sees(page, "Sign in to the console");
      await page.goto(`${CONSOLE_URL}/log`);
      await sees(page, "Sign in to the console");
    });
  }

  test("a sign-in through the provider leads to the page that was asked for", async (t) => {
    const page = await openConsole(t);
    await page.goto("/overview?range=week");
    await throughProvider(page, "listed");
    await page.waitForURL(`${CONSOLE_URL}/overview?range=week`);
  });

  test("a group gives its role in its own applications alone", async (t) => {
    const page = await openConsole(t);
    await audit(page, "console-sign-in");
    await throughProvider(page, "writer");
    await sees(page, "There is no draft");
    assert.deepEqual(await areas(page), ["Overview", "Templates", "Log"]);
    assert.match(await link(page, "onceword-3").first().getAttribute("href"), /^\/templates\/juniper\//);
    await page.goto("/templates/default/signup/v1");
    await sees(page, "There is no such page");
    await page.goto("/find");
    await sees(page, "This needs the role “support”");
    await audit(page, "console-forbidden");
  });

  test("a new address at the provider does not make an author a second person", async (t) => {
    ACCOUNTS.mover = { ...ACCOUNTS.writer, email: "before@example.com" };
    const [before, after] = [await openConsole(t), await openConsole(t)];
    await throughProvider(before, "mover");
    await link(before, "onceword-3").first().click();
    await before.getByLabel("Name of the new version").fill("own");
    await press(before, "Copy");
    await field(before, "Title").fill("Mine");
    await saved(before);
    ACCOUNTS.mover.email = "after@example.com";
    await throughProvider(after, "mover");
    await link(after, "Review").click();
    await sees(after, "You worked on it");
    before.once("dialog", (dialog) => dialog.accept());
    await button(before, "Discard").click();
    await sees(before, "The draft is discarded");
  });

  for (const [login, why] of [
    ["unlisted", "unlisted@example.com has no role here"],
    ["pretender", "does not say that your address is verified"],
    ["", "The sign-in was cancelled"],
  ]) {
    test(`the provider's word is not enough: ${why}`, async (t) => {
      const page = await openConsole(t);
      await throughProvider(page, login);
      await sees(page, why);
      await page.goto("/log");
      await sees(page, "Sign in to the console");
    });
  }

  test("the provider's answer signs in no other browser than the one that asked", async (t) => {
    const [page, victim] = [await openConsole(t), await openConsole(t)];
    const callback = page.waitForRequest(/\/oidc\/callback/);
    await throughProvider(page, "listed");
    await victim.goto((await callback).url());
    await sees(victim, "was not begun in this browser");
  });

  test("while the provider is down, the page says so and a key still works", async (t) => {
    identityProvider.isDown = true;
    t.after(() => (identityProvider.isDown = false));
    const page = await openConsole(t);
    await link(page, "Sign in with your organisation").click();
    await sees(page, "Your sign-in provider cannot be reached");
    await audit(page, "console-sign-in-failing");
    await page.getByLabel("Personal key").fill("owc_wrong");
    await button(page, "Sign in with a key").click();
    await sees(page, "This key is unknown");
    await signIn(t, "keyholder", "support");
  });

  test("another site's form does nothing, even with the right token", async (t) => {
    const page = await signIn(t, "visitor", "support");
    const token = await page.locator("[name=form_token]").first().inputValue();
    const fields = `<input name="form_token" value="${token}"><input name="subject" value="ana@example.org">`;
    await host(page, `<form method="post" action="${CONSOLE_URL}/find">${fields}<button>Win</button></form>`);
    await button(page, "Win").click();
    await sees(page, "This request came from another site");
    const { rows } = await database.query(
      "SELECT action FROM console_log WHERE person = 'visitor@example.com'",
    );
    assert.deepEqual(rows, [{ action: "signed in" }]);
  });
});
