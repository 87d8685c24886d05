export const en = {
  locale: "en",

  addressTitle: "Verify your email",
  addressLead: "Enter your address and we’ll send you a code.",
  addressLabel: "Email address",
  start: "Send me a code",

  loadingTitle: "One moment",
  loadingLead: "Looking up your signup…",
  retry: "Try again",

  codeTitle: "Check your email",
  queued: "Request received. We’re sending a code to",
  delayed: "Request received. It’s taking longer than usual to reach",
  sent: "We sent a code to",
  failedTitle: "The email didn’t get through",
  failed: "We couldn’t deliver a code to",
  failedAdvice: "If that address is wrong, use a different one. If it’s right, send a new code.",
  newestOnly: "Only the newest code works.",
  lookFor: "Look for the email with this label.",
  codeLabel: (digits: number) => `${digits}-digit code`,
  confirm: "Verify",
  resend: "Send a new code",
  resendIn: (time: string) => `Available in ${time}`,
  resendReady: "You can ask for a new code now.",
  resent: "New code requested. Earlier codes no longer work.",
  noSendsLeft: "We can’t send more codes for this signup.",
  changeAddress: "Use a different address",

  expiredTitle: "That code has expired",
  exhaustedTitle: "Too many wrong tries",
  needsNewCode: "To carry on, ask for a new code. We’ll send it to",

  verifiedTitle: "Email verified",
  verifiedLead: "You’ve confirmed",

  endedTitle: "Let’s start again",
  locked: "This signup has run out of tries or codes. Start again to get a new code.",
  over: "This signup is no longer active. Start again to get a new code.",
  used: "This signup has already been verified. If you still have no account, start again.",
  cancelled: "This signup was cancelled. Go back to the signup form to enter your address.",
  restart: "Start again",

  invalidAddress: "We can’t send to that address. Check it for typos, or try another.",
  incompleteCode: (digits: number) => `Enter all ${digits} digits of the code in the email.`,
  wrongCode: "That code isn’t right. Check the email and try again.",
  oldCode: "That code is from an earlier email. Use the one in the newest email.",
  triesLeft: (tries: number) => (tries === 1 ? "1 try left." : `${tries} tries left.`),
  limited: (when: string) => `Too many codes have been requested. Try again ${when}.`,
  tooSoon: (when: string) => `We can’t send another code yet. Try again ${when}.`,
  now: "now",
  signupPaused: "Signups are paused for now. Please try again later.",
  resendPaused: "New codes are paused for now. Use the one you have, or try again later.",
  notAvailable: "You can’t sign up here at the moment. Contact the site’s support for help.",
  offline: "We can’t reach the server. Check your connection and try again.",
  unavailable: "The service is busy. Wait a moment and try again.",
  unexpected: (reference: string) =>
    `Something went wrong on our side. Try again, or give support this reference: ${reference}`,
};

export type Messages = typeof en;
