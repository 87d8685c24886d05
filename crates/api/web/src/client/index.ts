export { Onceword, type OncewordOptions, type Repeatable } from "./onceword.js";
export type { Session } from "./session.js";
export type { KeyValueStore } from "./storage.js";
export type { Outcome, Problem, Schemas } from "./transport.js";
