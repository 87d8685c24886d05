// Stands in for an application's webhook receiver. Its secret is being rotated, so there are two.

import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { serve } from "./serve.js";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

export const receiver = { oldSecret: newSecret(), newSecret: newSecret(), posts: [] };

receiver.url = await serve(async (request, response) => {
  receiver.posts.push({ body: await buffer(request), headers: request.headers });
  response.writeHead(204).end();
});
