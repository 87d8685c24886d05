// An SMTP server that delivers nothing, and misbehaves on demand.

import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";

const WELL = { recipient: () => "250 OK", mail: () => "250 OK" };

/** Each function is given the recipient, and returns the reply. Without one, the server hangs. */
export const mailServer = { ...WELL, heal: () => Object.assign(mailServer, WELL) };

const server = createServer((socket) => {
  let to = "";
  let isInMail = false;
  const reply = (line) => line && socket.write(`${line}\r\n`);
  const lines = createInterface({ input: socket.unref() });
  // The sender hangs up on a server that is too slow.
  lines.on("error", () => socket.destroy());
  lines.on("line", (line) => {
    if (isInMail) {
      isInMail = line !== ".";
      return isInMail || reply(mailServer.mail(to));
    }
    isInMail = line === "DATA";
    if (!line.startsWith("RCPT")) return reply(isInMail ? "354 Go on" : "250 OK");
    to = line.slice("RCPT TO:<".length, -1);
    return reply(mailServer.recipient(to));
  });
  reply("220 mail.example.com");
});
await once(server.listen(0, "127.0.0.1").unref(), "listening");

export const MAIL_SERVER_URL = `smtp://127.0.0.1:${server.address().port}`;
