import postmark from "postmark";

import { record } from "../recorder.js";
import { apiKey, attempt, from, mail, providerId, replyTo, to, verdict } from "../sample.js";

export const packages = ["postmark"];

const { BounceType, LinkTrackingOptions } = postmark.Models;
const about = { MessageStream: "verification", Metadata: { attempt_id: attempt } };

/** @param {string} requestHost */
const client = (requestHost) => new postmark.ServerClient(apiKey, { requestHost, useHttps: false });

export async function fixture() {
  /** @type {postmark.Models.MessageSendingResponse} */
  const body = { MessageID: providerId, SubmittedAt: "2026-01-01T00:10:00Z", ErrorCode: 0, Message: "OK" };
  const sent = await record({ status: 200, body }, async (host) => {
    const answer = await client(host).sendEmail({
      From: from,
      To: to,
      ReplyTo: replyTo,
      Subject: mail.subject,
      TextBody: mail.text,
      HtmlBody: mail.html,
      TrackLinks: LinkTrackingOptions.None,
      TrackOpens: false,
      ...about,
    });
    return answer.MessageID;
  });
  const filter = { count: 10, offset: 0, metadata_attempt_id: attempt, messageStream: about.MessageStream };
  const searched = await record({ status: 200, body: {} }, (host) =>
    client(host).getOutboundMessages(filter),
  );
  return { ...sent, search: searched.send, webhooks: webhooks() };
}

/** Postmark signs nothing, so there is no verifier to ask. The SDK's types give the reports their shape. */
function webhooks() {
  const common = { ...about, MessageID: providerId, ServerID: 1 };
  /** @type {postmark.Models.DeliveryWebhook} */
  const delivery = {
    ...common,
    RecordType: "Delivery",
    Recipient: mail.to.address,
    DeliveredAt: "2026-01-01T00:11:00Z",
    Details: "",
  };
  /** @type {(Type: string) => Partial<postmark.Models.BounceWebhook>} */
  const bounce = (Type) => ({ ...common, RecordType: "Bounce", Type, Email: mail.to.address });
  const headers = { authorization: `Basic ${btoa("postmark:fake-webhook-password")}` };
  return [
    { name: "a delivery", event: delivery, feedback: ["Delivered"] },
    { name: "a hard bounce", event: bounce(BounceType.HardBounce), feedback: ["HardBounce"] },
    { name: "a block", event: bounce(BounceType.Blocked), feedback: ["SoftBounce"] },
    { name: "an out-of-office reply", event: bounce(BounceType.AutoResponder), feedback: [] },
  ].map(({ event, ...report }) => verdict({ ...report, headers, body: JSON.stringify(event) }, true));
}
