// <onceword-verify>: joins the flow to the view, and both to the page and its form.

import { SignupClient } from "../client/signup-client.js";
import { tabStorage } from "../client/storage.js";
import { createEvent } from "./events.js";
import { Flow } from "./flow.js";
import { chooseLanguage, pageLanguage, watchLanguage } from "./language.js";
import { IN_ENGLISH, messagesFor, usableSentences, type Sentences } from "./messages.js";
import { SavedSignup } from "./saved.js";
import { proofOf } from "./state.js";
import { Tabbing } from "./tabbing.js";
import { Translator } from "./translator.js";
import { View } from "./view.js";

export type { ChallengeEvent, RefusedEvent, RestartEvent, VerifiedEvent } from "./events.js";
export type { Sentences } from "./messages.js";

declare global {
  interface HTMLElementTagNameMap {
    "onceword-verify": OncewordVerify;
  }
}

const SCRIPT_PATH = "/v1/onceword.js";

/** A module has no `currentScript`, and `import.meta` would not parse as a classic script. */
function apiOfThisScript(): string {
  const isThis = (script: Element | null): script is HTMLScriptElement =>
    script instanceof HTMLScriptElement && script.src.includes(SCRIPT_PATH);
  const script = [document.currentScript, ...document.scripts].find(isThis);
  return script?.src.split(SCRIPT_PATH)[0] ?? location.origin;
}

// A server that renders the page imports this file too. There it does nothing.
const isBrowser = typeof customElements !== "undefined" && typeof document !== "undefined";
const Base = (isBrowser ? HTMLElement : Object) as typeof HTMLElement;
const DEFAULT_API = isBrowser ? apiOfThisScript() : "";

/** One for the page, so that a remount finds the signup even where memory stands in for storage. */
const storage = tabStorage();

export class OncewordVerify extends Base {
  static readonly formAssociated = true;
  static readonly observedAttributes = ["api", "app", "session", "required"];

  readonly #internals = this.attachInternals();
  readonly #root = this.attachShadow({ mode: "open", delegatesFocus: true });
  readonly #view = new View(this.#root, (action, typed) => void this.#flow?.press(action, typed));
  readonly #tabbing = new Tabbing(this.#root);
  readonly #translator = new Translator(() => {
    this.#render();
  });
  #flow: Flow | undefined;
  #languageWatch: MutationObserver | undefined;
  #ownSentences: Sentences = {};

  constructor() {
    super();
    // A value that the page set before this script had loaded would hide the setter.
    const early = this.messages;
    Reflect.deleteProperty(this, "messages");
    this.messages = early;
  }

  /** The page's own sentences, by the keys of `languages/en.json`. They count in every language. */
  get messages(): Sentences {
    return this.#ownSentences;
  }

  set messages(sentences: Sentences | null | undefined) {
    this.#ownSentences = usableSentences(sentences);
    this.#render();
  }

  /** The proof while it can be redeemed, else `null`. A form submits it under the element's `name`. */
  get proof(): string | null {
    return (this.#flow && proofOf(this.#flow.state.screen)) ?? null;
  }

  /** Says that the page could not finish the signup, in the page's own words if given, and offers to try again. */
  fail(message?: string): void {
    this.#flow?.fail(message);
  }

  get name(): string {
    return this.getAttribute("name") ?? "";
  }

  set name(name: string | undefined) {
    if (name) this.setAttribute("name", name);
    else this.removeAttribute("name");
  }

  get required(): boolean {
    return this.hasAttribute("required");
  }

  set required(isRequired: boolean | string | undefined) {
    // Some frameworks pass a bare attribute on as an empty string.
    this.toggleAttribute("required", isRequired === "" || Boolean(isRequired));
  }

  get form(): HTMLFormElement | null {
    return this.#internals.form;
  }

  get validity(): ValidityState {
    return this.#internals.validity;
  }

  get validationMessage(): string {
    return this.#internals.validationMessage;
  }

  checkValidity(): boolean {
    return this.#internals.checkValidity();
  }

  reportValidity(): boolean {
    return this.#internals.reportValidity();
  }

  override focus(options?: FocusOptions): void {
    const { entry } = this.#tabbing;
    if (entry) entry.focus(options);
    else super.focus(options);
  }

  connectedCallback(): void {
    document.addEventListener("visibilitychange", this.#catchUp);
    addEventListener("online", this.#catchUp);
    addEventListener("pageshow", this.#comeBack);
    addEventListener("focus", this.#refresh);
    this.#tabbing.start();
    this.#languageWatch = watchLanguage(this, this.#render);
    this.#begin();
  }

  disconnectedCallback(): void {
    document.removeEventListener("visibilitychange", this.#catchUp);
    removeEventListener("online", this.#catchUp);
    removeEventListener("pageshow", this.#comeBack);
    removeEventListener("focus", this.#refresh);
    this.#tabbing.stop();
    this.#languageWatch?.disconnect();
    this.#end();
  }

  attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    if (!this.#flow || before === now) return;
    if (name === "required") this.#render();
    else this.#begin();
  }

  formResetCallback(): void {
    // With neither, the element only stands in the form and is no part of it.
    if (!this.name && !this.required) return;
    this.#flow?.reset();
    this.#view.clear();
  }

  formDisabledCallback(isDisabled: boolean): void {
    this.#view.disable(isDisabled);
  }

  get #apiUrl(): string {
    return new URL(this.getAttribute("api") ?? DEFAULT_API, document.baseURI).href;
  }

  #begin(): void {
    this.#end();
    const url = this.#apiUrl;
    const app = this.getAttribute("app")?.trim() || undefined;
    const source = this.getAttribute("session")?.trim() ?? new SavedSignup(storage, url, app);
    const flow = new Flow(new SignupClient({ url, storage }), source, {
      render: this.#render,
      startFields: () => ({
        app,
        locale: pageLanguage(this),
        time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      }),
      challenge: async () => {
        let answer: string | PromiseLike<string> | undefined;
        const respondWith = (token: typeof answer) => (answer = token);
        this.dispatchEvent(Object.assign(createEvent("challenge"), { respondWith }));
        return answer;
      },
      emit: (name, detail) => this.dispatchEvent(createEvent(name, detail)),
      verified: (proof, proof_expires_at, waitUntil) => {
        this.dispatchEvent(
          Object.assign(createEvent("verified", { proof, proof_expires_at }), { waitUntil }),
        );
      },
    });
    this.#flow = flow;
    flow.begin();
  }

  #end(): void {
    this.#flow?.stop();
    this.#flow = undefined;
    this.#view.stop();
  }

  /** "Back" can restore a page whose proof has been used since, so it is treated as a reload. */
  readonly #comeBack = ({ persisted }: PageTransitionEvent): void => {
    if (persisted && this.#flow?.state.screen.name === "verified") this.#begin();
  };

  readonly #catchUp = (): void => {
    this.#translator.forgetFailure();
    this.#render();
    this.#refresh();
  };

  /** Of two windows side by side neither is hidden, so only the focus tells that the person is back. */
  readonly #refresh = (): void => void this.#flow?.refresh();

  readonly #render = (): void => {
    if (!this.#flow) return;
    this.#translator.want(chooseLanguage(this), this.#apiUrl);
    const translation = this.#translator.current;
    const messages = messagesFor(translation ?? IN_ENGLISH, this.#ownSentences, this.#flow.state.purpose);
    this.#view.awaitLanguage(!translation);
    this.#view.render(this.#flow.state, messages, this.hasAttribute("autofocus"));
    const valueMissing = this.required && !this.proof;
    this.#internals.setFormValue(this.proof);
    this.#internals.setValidity({ valueMissing }, messages("required"), this.#view.focusTarget);
  };
}

if (isBrowser && !customElements.get("onceword-verify"))
  customElements.define("onceword-verify", OncewordVerify);
