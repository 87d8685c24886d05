// The network between the browsers and the stack: a proxy that takes as long as a phone's connection.
// It leads only to loopback, which also stops the calls that browsers make to their makers unasked.

import { request as forward } from "node:http";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import { serve } from "./serve.js";

export const ROUND_TRIP_MS = 80;

/**
 * By URL: an answer that a test has made up, as its `status`, `headers` and `body`. It may be a promise,
 * or a function of the request and its body.
 */
export const madeUp = new Map();

function ask({ url, method, headers }, body) {
  return new Promise((resolve, reject) => {
    const request = forward(url, { method, headers, agent: false }, (answer) => {
      const { statusCode: status, headers } = answer;
      buffer(answer).then((body) => resolve({ status, headers, body }), reject);
    });
    request.on("error", reject).end(body);
  });
}

/** For HTTPS. */
function tunnel({ url }, browser) {
  if (!url.startsWith("127.0.0.1:")) return browser.destroy();
  const server = connect(Number(url.split(":")[1]), "127.0.0.1").unref();
  server.on("connect", () => browser.write("HTTP/1.1 200 OK\r\n\r\n"));
  for (const [from, to] of [
    [browser, server],
    [server, browser],
  ]) {
    from.on("data", (bytes) => setTimeout(() => to.write(bytes), ROUND_TRIP_MS / 2));
    from.on("close", () => setTimeout(() => to.destroy(), ROUND_TRIP_MS)).on("error", () => {});
  }
}

// As on a real network, a request that has left arrives even if the browser no longer waits for it.
async function relay(request, response) {
  if (!request.url.startsWith("http://127.0.0.1:")) return response.destroy();
  try {
    const sent = await buffer(request);
    await pause(ROUND_TRIP_MS / 2);
    const answer = madeUp.get(request.url) ?? ask;
    const {
      status = 200,
      headers,
      body,
    } = await (typeof answer === "function" ? answer(request, sent) : answer);
    await pause(ROUND_TRIP_MS / 2);
    response.writeHead(status, headers).end(body);
  } catch {
    response.destroy();
  }
}

export const PROXY_URL = await serve(relay, tunnel);
