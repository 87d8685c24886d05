// The system's own Chromium and Firefox. Each starts when a test first needs it.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after } from "node:test";
import { chromium, firefox } from "playwright-core";
import { PROXY_URL } from "./network.js";

function find(variable, names) {
  const paths = process.env.PATH.split(delimiter).flatMap((folder) =>
    names.map((name) => join(folder, name)),
  );
  const path = process.env[variable] || paths.find(existsSync);
  assert(path, `${names[0]} is not on PATH; install it, or set ${variable} to its path`);
  return path;
}

const proxy = new URL(PROXY_URL);

// All traffic goes to the proxy, also that for loopback, and no name resolves.
const LAUNCHERS = {
  chromium: () =>
    chromium.launch({
      executablePath: find("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]),
      args: [
        `--proxy-server=${PROXY_URL}`,
        "--proxy-bypass-list=<-loopback>",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--disable-gpu",
        "--disable-quic",
      ],
    }),
  firefox: () =>
    firefox.launch({
      // This channel drives a stock Firefox over WebDriver BiDi, in place of Playwright's patched build.
      // Playwright is pinned: from 1.65 on it sends a command that Firefox ESR 153 does not know.
      channel: "moz-firefox",
      executablePath: find("FIREFOX", ["firefox-esr", "firefox"]),
      firefoxUserPrefs: {
        "network.proxy.type": 1,
        "network.proxy.http": proxy.hostname,
        "network.proxy.http_port": Number(proxy.port),
        "network.proxy.ssl": proxy.hostname,
        "network.proxy.ssl_port": Number(proxy.port),
        "network.proxy.allow_hijacking_localhost": true,
        "network.proxy.allow_bypass": false,
        "network.proxy.failover_direct": false,
        "network.dns.disabled": true,
        "network.trr.mode": 5,
      },
    }),
};

export const EVERY_BROWSER = Object.keys(LAUNCHERS);
/** Firefox is slow, so most of its tests run only in `scripts/test --long`. */
export const BROWSERS = process.env.ONCEWORD_TEST_LONG ? EVERY_BROWSER : ["chromium"];

const running = {};
after(() => Promise.all(Object.values(running).map(async (browser) => (await browser).close())));

/** A fresh profile. A browser that has crashed since the last test is replaced. */
export async function newContext(name, options) {
  const browser = await (running[name] ??= LAUNCHERS[name]());
  return browser.newContext(options).catch(async (error) => {
    if (browser.isConnected()) throw error;
    running[name] = LAUNCHERS[name]();
    return (await running[name]).newContext(options);
  });
}

/** Now and then Firefox commits a navigation under another id than it began with, and Playwright's `goto` fails. */
export function acceptRenumberedNavigations(page) {
  const goto = page.goto.bind(page);
  const isToSameUrl = /Navigation to (".*") is interrupted by another navigation to \1/;
  page.goto = (...args) =>
    goto(...args).catch((error) => {
      if (!isToSameUrl.test(error.message)) throw error;
      return page.waitForLoadState();
    });
}
