export {
  Onceword,
  type EventsOptions,
  type FollowOptions,
  type OncewordOptions,
  type RedeemOptions,
  type Repeatable,
  type SendOptions,
  type StartOptions,
} from "./onceword.js";
export type { Session } from "./session.js";
export type { KeyValueStore } from "./storage.js";
export type { Outcome, Problem, Schemas } from "./transport.js";
export { verifyWebhook, WebhookError, type WebhookHeaders } from "./webhook.js";
