// A loopback server that notes what an SDK sends.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** About the connection, or about the machine that recorded. */
const LEFT_OUT = ["connection", "content-length", "transfer-encoding", "accept-encoding", "user-agent"];

/**
 * @param {import("node:net").Server} server
 * @returns {Promise<string>} Its host and port.
 */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/**
 * Runs `call`, which must make exactly one request to the host that it is given.
 * @param {{ status: number, id_header?: string, body?: object }} answer
 * @param {(host: string) => Promise<unknown>} call Gives the id that the SDK read from the answer, if any.
 */
export async function record({ status, id_header, body }, call) {
  const answer = { status, id_header, body: body ? JSON.stringify(body) : "" };
  /** @type {object[]} */
  const requests = [];
  const server = createServer(async (request, response) => {
    const headers = Object.entries(request.headers).filter(([name]) => !LEFT_OUT.includes(name));
    requests.push({ target: request.url, headers: Object.fromEntries(headers), body: await text(request) });
    if (id_header) response.setHeader("x-message-id", id_header);
    response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(answer.body);
  });
  const id = await call(await listen(server));
  server.close();
  if (requests.length !== 1) throw new Error(`the SDK made ${requests.length} requests`);
  return { send: requests[0], answer: { ...answer, id } };
}
