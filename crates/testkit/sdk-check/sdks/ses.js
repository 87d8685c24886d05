import { createPrivateKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import https from "node:https";

import { SendEmailCommand, SESv2Client } from "@aws-sdk/client-sesv2";
import MessageValidator from "sns-validator";

import { listen, record } from "../recorder.js";
import { attempt, from, mail, providerId, replyTo, to, verdict } from "../sample.js";

export const packages = ["@aws-sdk/client-sesv2", "sns-validator"];

/** @param {string} name */
const file = (name) => readFileSync(new URL(`../../fixtures/providers/${name}`, import.meta.url));
/** @param {string} name */
const privateKey = (name) => createPrivateKey({ key: file(name), format: "der", type: "pkcs8" });
/** @param {string} Data */
const utf8 = (Data) => ({ Data, Charset: "UTF-8" });

export async function fixture() {
  const sent = await record({ status: 200, body: { MessageId: providerId } }, async (host) => {
    // With all of these given, the SDK asks no metadata service for anything.
    const client = new SESv2Client({
      endpoint: `http://${host}`,
      region: "us-east-1",
      defaultsMode: "standard",
      credentials: { accessKeyId: "FAKEACCESSKEYID", secretAccessKey: "fake-secret-access-key" },
    });
    const command = new SendEmailCommand({
      FromEmailAddress: from,
      Destination: { ToAddresses: [to] },
      ReplyToAddresses: [replyTo],
      Content: {
        Simple: { Subject: utf8(mail.subject), Body: { Text: utf8(mail.text), Html: utf8(mail.html) } },
      },
      EmailTags: [{ Name: "attempt_id", Value: attempt }],
      ConfigurationSetName: "onceword",
      ConfigurationOverrides: {
        Tracking: { ClickTrackingEnabled: "DISABLED", OpenTrackingEnabled: "DISABLED" },
      },
    });
    return (await client.send(command)).MessageId;
  });
  return { ...sent, webhooks: await webhooks() };
}

/**
 * @param {"1" | "2"} SignatureVersion
 * @param {Record<string, string>} extra
 */
function notification(SignatureVersion, extra = {}) {
  const about = { messageId: providerId, tags: { attempt_id: [attempt] } };
  const fields = {
    Type: "Notification",
    MessageId: "1",
    TopicArn: "arn:aws:sns:us-east-1:123456789012:onceword",
    Timestamp: new Date().toISOString(),
    Message: JSON.stringify({ eventType: "Delivery", mail: about, delivery: { smtpResponse: "250 Olá\n" } }),
    ...extra,
  };
  const sorted = Object.entries(fields).sort(([one], [other]) => (one < other ? -1 : 1));
  const signed = Buffer.from(sorted.map(([name, value]) => `${name}\n${value}\n`).join(""));
  const signature = sign(
    SignatureVersion === "1" ? "sha1" : "sha256",
    signed,
    privateKey("fake-sns-key.der"),
  );
  const SigningCertURL = "{sns_url}/SimpleNotificationService-0123456789abcdef.pem";
  return { ...fields, SignatureVersion, Signature: signature.toString("base64"), SigningCertURL };
}

async function webhooks() {
  const key = privateKey("fake-tls-key.der").export({ format: "pem", type: "pkcs8" });
  const server = https.createServer({ key, cert: file("fake-tls-certificate.pem") }, (_, response) =>
    response.setHeader("connection", "close").end(file("fake-sns-certificate.pem")),
  );
  const origin = `https://${await listen(server)}`;
  https.globalAgent.options.ca = file("fake-ca.pem");
  const validator = new MessageValidator(/^127\.0\.0\.1:\d+$/);
  const envelopes = {
    "version 1": notification("1"),
    "version 2": notification("2"),
    "with a subject": notification("2", { Subject: "Amazon SES Email Event Notification" }),
    "a null subject": { ...notification("2"), Subject: null },
    "a subject added later": { ...notification("2"), Subject: "Added" },
    "a changed message": { ...notification("2"), Message: "{}" },
    "the wrong version": { ...notification("1"), SignatureVersion: "2" },
    "an unknown version": { ...notification("2"), SignatureVersion: "3" },
  };
  const verdicts = Object.entries(envelopes).map(async ([name, envelope]) => {
    const body = JSON.stringify(envelope);
    const error = await new Promise((resolve) =>
      validator.validate(body.replace("{sns_url}", origin), resolve),
    );
    return verdict({ name, body, feedback: ["Delivered"] }, !error);
  });
  return Promise.all(verdicts);
}
