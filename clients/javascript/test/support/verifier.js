// Stands in for a challenge vendor's siteverify: a token that begins with "good" passes, once.

import { text } from "node:stream/consumers";
import { serve } from "./serve.js";

export const verifier = { secret: "a secret for the tests", isDown: false, tokens: [] };

verifier.url = await serve(async (request, response) => {
  const form = new URLSearchParams(await text(request));
  if (verifier.isDown) return response.writeHead(503).end();
  const token = form.get("response");
  const isFresh = !verifier.tokens.includes(token);
  verifier.tokens.push(token);
  const success = form.get("secret") === verifier.secret && token.startsWith("good") && isFresh;
  const answer = {
    success,
    "error-codes": success ? [] : [isFresh ? "invalid-input-response" : "timeout-or-duplicate"],
  };
  response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(answer));
});
