// better-auth as an application would set it up in production, but with no rate limit.

import { emailOTP } from "better-auth/plugins/email-otp";
import pg from "pg";

import { sendCode } from "./mail.js";
import { settings } from "./settings.js";

/** @satisfies {import("better-auth").BetterAuthOptions} */
export const options = {
  baseURL: `http://127.0.0.1:${settings.port}`,
  secret: settings.secret,
  // As many connections as each process of Onceword has. They stay open between rounds.
  database: new pg.Pool({ connectionString: settings.databaseUrl, max: 10, idleTimeoutMillis: 0 }),
  rateLimit: { enabled: false },
  telemetry: { enabled: false },
  // With no handler for background tasks, the request waits for the mail.
  plugins: [emailOTP({ sendVerificationOTP: ({ email, otp }) => sendCode(email, otp) })],
};
