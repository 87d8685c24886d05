// Which kind each of better-auth's mails is, and how long its secret lives. Each default is better-auth's own.

import { secondsUntil, type Mail } from "../mailer.js";
import { pluginOptions, type Call, type User } from "./call.js";

export interface UserMail extends Mail {
  user?: User;
}

export interface LinkData {
  user: User;
  url: string;
  token: string;
}

export interface InvitationData {
  id: string;
  email: string;
  organization: { id: string; name: string; slug: string };
  inviter: { user: User };
  invitation: { expiresAt: Date };
}

export const OTP_KINDS = {
  "sign-in": "sign_in",
  "email-verification": "verify_address",
  "forget-password": "password_reset",
  "change-email": "verify_address",
};

export function toUser(kind: string, user: User, variables: Record<string, string> = {}): UserMail {
  return { kind, to: user.email, user, variables: { name: user.name, ...variables } };
}

export function verification({ user, url, token }: LinkData): UserMail {
  return { ...toUser("verify_address", user), link: url, lifetimeSeconds: lifetimeOf(token) };
}

export function reset({ user, url }: LinkData, { context }: Call): UserMail {
  const lifetimeSeconds = orDefault(context.options.emailAndPassword?.resetPasswordTokenExpiresIn, 3600);
  return { ...toUser("password_reset", user), link: url, lifetimeSeconds };
}

export function changeConfirmation({
  user,
  newEmail,
  url,
  token,
}: LinkData & { newEmail: string }): UserMail {
  const mail = toUser("confirm_action", user, { action: "change_email", new_email: newEmail });
  return { ...mail, link: url, lifetimeSeconds: lifetimeOf(token) };
}

export function deleteConfirmation({ user, url }: LinkData, { context }: Call): UserMail {
  const lifetimeSeconds = orDefault(context.options.user?.deleteUser?.deleteTokenExpiresIn, 86_400);
  return { ...toUser("confirm_action", user, { action: "delete_account" }), link: url, lifetimeSeconds };
}

export function otp(
  data: { email: string; otp: string; type: keyof typeof OTP_KINDS },
  call: Call,
): UserMail {
  const lifetimeSeconds = orDefault(pluginOptions(call, "email-otp").expiresIn, 300);
  return { kind: OTP_KINDS[data.type], to: data.email, code: data.otp, lifetimeSeconds };
}

export function magicLink({ email, url }: { email: string; url: string }, call: Call): UserMail {
  const lifetimeSeconds = orDefault(pluginOptions(call, "magic-link").expiresIn, 300);
  return { kind: "sign_in", to: email, link: url, lifetimeSeconds };
}

/**
 * Not `sign_in`, whose quota any stranger can use up. And whoever gets this code unasked must be warned,
 * since somebody has their password.
 */
export function secondFactor(data: { user: User; otp: string }, call: Call): UserMail {
  const { otpOptions, twoFactorCookieMaxAge = 600 } = pluginOptions(call, "two-factor");
  // During a sign-in, the code is of no use once the cookie has expired.
  const cookieSeconds = call.context.session ? Infinity : twoFactorCookieMaxAge;
  const lifetimeSeconds = Math.min(orDefault(otpOptions?.period, 3) * 60, cookieSeconds);
  return { ...toUser("confirm_action", data.user), code: data.otp, lifetimeSeconds };
}

export function invitation(data: InvitationData, link: string): UserMail {
  return {
    kind: "invitation",
    to: data.email,
    link,
    lifetimeSeconds: secondsUntil(data.invitation.expiresAt),
    variables: { inviter: data.inviter.user.name, organization: data.organization.name },
  };
}

interface Claims {
  iat: number;
  exp: number;
  email: string;
  updateTo?: string;
}

/** Of a verification token, which is a JWT. */
export function claimsOf(token: string): Claims {
  const payload = (token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0));
  return JSON.parse(new TextDecoder().decode(bytes)) as Claims;
}

function lifetimeOf(token: string): number {
  const { iat, exp } = claimsOf(token);
  return exp - iat;
}

/** better-auth takes 0 for unset. */
function orDefault(option: number | undefined, fallback: number): number {
  return option === undefined || option === 0 ? fallback : option;
}
