import { once } from "node:events";
import { createServer } from "node:http";

/** A loopback server that does not keep the process alive. Returns its URL. */
export async function serve(handler, onConnect) {
  const server = createServer(handler).listen(0, "127.0.0.1").unref();
  // Closing an idle connection can race a request. A mail would then wait for the clock, which stands still.
  server.keepAliveTimeout = 0;
  server.on("connection", (socket) => socket.unref());
  if (onConnect) server.on("connect", onConnect);
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}
