// The one mail that every SDK is asked to send. Credentials in sdks/ are those of the Rust fakes.

export const attempt = "0194e2a0-7c00-7000-8000-000000000001-000001";
export const apiKey = "fake-api-key";
export const providerId = "provider-id-1";
/** Ten minutes before the time of the submit that the Rust test searches for. */
export const searchSince = "1767225600";

export const mail = {
  from: { name: "Example App", address: "no-reply@example.com" },
  to: { name: "Ana Conceição", address: "ana+shop@example.com" },
  reply_to: { name: null, address: "help@example.com" },
  subject: "Seu código de verificação",
  text: "Olá! https://app.example.com/reset?token=abc&next=%2F",
  html: '<p>Olá! <a href="https://app.example.com/reset?token=abc&amp;next=%2F">Continuar</a></p>',
};

// For SDKs that take a mailbox as the text of a mail header.
export const from = `"${mail.from.name}" <${mail.from.address}>`;
export const to = `=?UTF-8?B?${Buffer.from(mail.to.name).toString("base64")}?= <${mail.to.address}>`;
export const replyTo = mail.reply_to.address;

/**
 * A report, and the verdict of the provider's library on it.
 * @param {object} report
 * @param {string} report.name
 * @param {Record<string, string>} [report.settings] Where they differ from the fake's.
 * @param {Date} [report.now]
 * @param {Record<string, string>} [report.headers]
 * @param {string} report.body
 * @param {string[]} report.feedback What it says about the attempt, if it is believed.
 * @param {boolean} isAuthentic
 */
export function verdict(
  { name, settings = {}, now = new Date(), headers = {}, body, feedback },
  isAuthentic,
) {
  return {
    name,
    settings,
    now,
    headers,
    body,
    is_authentic: isAuthentic,
    feedback: isAuthentic ? feedback : [],
  };
}
