import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { request as forward } from "node:http";
import { createServer } from "node:https";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { audit, newPage, sees } from "./support/browser.js";
import { find, freeAddress, launchConsole, personalKey } from "./support/console.js";
import { field, open, press, pressAndAgree, preview, saved } from "./support/editor.js";

/** Ends TLS, and passes requests on as `rewrite` spells their paths. */
async function proxyTo(t, address, rewrite) {
  const selfSigned = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout - -out -";
  const { stdout: pem } = await promisify(execFile)("openssl", selfSigned.split(" "));
  const server = createServer({ key: pem, cert: pem }, (request, response) => {
    const { method, headers, url } = request;
    const passed = forward(`http://${address}${rewrite(url)}`, { method, headers, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(passed.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `https://127.0.0.1:${server.address().port}`;
}

describe("the console behind HTTPS", () => {
  for (const [where, root, rewrite] of [
    ["at the top of its host", "", (path) => path],
    ["under a path that the proxy passes on", "/mail/console", (path) => path],
    ["under a path that the proxy takes off", "/console", (path) => path.replace(/^\/console\/?/, "/")],
  ]) {
    test(`support and editors work ${where}`, async (t) => {
      const LISTEN = await freeAddress();
      const url = (await proxyTo(t, LISTEN, rewrite)) + root;
      t.after((await launchConsole({ LISTEN, URL: url })).stop);
      const page = await newPage(t, { ignoreHTTPSErrors: true });
      const strays = [];
      page.on("response", (it) => (it.status() < 400 && it.url().startsWith(url)) || strays.push(it.url()));

      await page.goto(`${url}/templates?app=zephyr`);
      await page.getByLabel("Personal key").fill(await personalKey("remote", "support,editor"));
      await press(page, "Sign in with a key");
      assert.equal(page.url(), `${url}/templates?app=zephyr`);
      const [{ name, secure, httpOnly }] = await page.context().cookies();
      assert.deepEqual([name, secure, httpOnly], ["__Host-onceword-console", true, true]);

      await page.getByLabel("Name of the new version").fill("over-https");
      await press(page, "Begin a draft");
      await open(page, "Wording");
      await field(page, "Title").fill("Safely");
      await saved(page);
      await preview(page).getByText("Safely").waitFor();
      await open(page, "Review and publish");
      await preview(page, "The mail that is live").getByText("Reset your password").waitFor();
      await open(page, "Edit");
      await pressAndAgree(page, "Discard");
      await page.goto(url);
      await find(page, "nobody@example.com");
      await sees(page, "Never requested");
      for (const area of ["Overview", "Log"]) await open(page, area);
      if (!root) await audit(page, "console-https");
      await press(page, "Sign out");
      await sees(page, "Sign in to the console");
      assert.deepEqual(strays, []);
    });
  }
});
