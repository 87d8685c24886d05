import { generateKeyPairSync, sign } from "node:crypto";

import { Client } from "@sendgrid/client";
import { EventWebhook, EventWebhookHeader } from "@sendgrid/eventwebhook";
import { MailService } from "@sendgrid/mail";

import { record } from "../recorder.js";
import { apiKey, attempt, mail, providerId, replyTo, verdict } from "../sample.js";

export const packages = ["@sendgrid/mail", "@sendgrid/eventwebhook"];

/** The test vector in SendGrid's own libraries, which its service signed. */
const published = {
  key: "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE83T4O/n84iotIvIW4mdBgQ/7dAfSmpqIM8kF9mN1flpVKS3GRqe62gw+2fNNRaINXvVpiglSI8eNEc6wEA3F+g==",
  signature:
    "MEUCIGHQVtGj+Y3LkG9fLcxf3qfI10QysgDWmMOVmxG0u6ZUAiEAyBiXDWzM+uOe5W0JuG+luQAbPIqHh89M15TluLtEZtM=",
  timestamp: "1600112502",
  body: '[{"email":"hello@world.com","event":"dropped","reason":"Bounced Address","sg_event_id":"ZHJvcC0xMDk5NDkxOS1MUnpYbF9OSFN0T0doUTRrb2ZTbV9BLTA","sg_message_id":"LRzXl_NHStOGhQ4kofSm_A.filterdrecv-p3mdw1-756b745b58-kmzbl-18-5F5FC76C-9.0","smtp-id":"<LRzXl_NHStOGhQ4kofSm_A@ismtpd0039p1iad1.sendgrid.net>","timestamp":1600112492}]\r\n',
  feedback: [],
};

export async function fixture() {
  const sent = await record({ status: 202, id_header: providerId }, async (host) => {
    const client = new Client();
    client.setApiKey(apiKey);
    // After the key, which resets it.
    client.setDefaultRequest("baseUrl", `http://${host}/`);
    const service = new MailService();
    service.setClient(client);
    const to = [{ email: mail.to.address, name: mail.to.name }];
    const [answer] = await service.send({
      from: { email: mail.from.address, name: mail.from.name },
      personalizations: [{ to, customArgs: { attempt_id: attempt } }],
      replyTo,
      subject: mail.subject,
      text: mail.text,
      html: mail.html,
      trackingSettings: {
        clickTracking: { enable: false, enableText: false },
        openTracking: { enable: false },
        subscriptionTracking: { enable: false },
        ganalytics: { enable: false },
      },
    });
    return answer.headers["x-message-id"];
  });
  return { ...sent, webhooks: webhooks() };
}

function ownBatch() {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const events = ["processed", "open", "delivered"].map((event) => ({ event, attempt_id: attempt }));
  const [timestamp, body] = ["1767226200", `${JSON.stringify(events)}\r\n`];
  const key = publicKey.export({ type: "spki", format: "der" }).toString("base64");
  const signature = sign("sha256", Buffer.from(timestamp + body), privateKey).toString("base64");
  return { key, signature, timestamp, body, feedback: ["Accepted", "Delivered"] };
}

function webhooks() {
  const [library, own] = [new EventWebhook(), ownBatch()];
  return [
    { ...published, name: "the published vector" },
    { ...published, name: "without its final line end", body: published.body.trim() },
    { ...published, name: "another time", timestamp: "1600112503" },
    { ...published, name: "another key", key: own.key },
    { ...own, name: "a batch" },
  ].map(({ key, signature, timestamp, ...report }) => {
    const headers = {
      [EventWebhookHeader.SIGNATURE()]: signature,
      [EventWebhookHeader.TIMESTAMP()]: timestamp,
    };
    return verdict(
      { ...report, settings: { webhook_secret: key }, now: new Date(Number(timestamp) * 1000), headers },
      library.verifySignature(library.convertPublicKeyToECDSA(key), report.body, signature, timestamp),
    );
  });
}
