// <onceword-verify>: joins the flow to the view, and both to the page.

import { Onceword } from "../client/index.js";
import { Flow, type State } from "./flow.js";
import { messagesFor } from "./messages/index.js";
import { View } from "./view.js";

const SCRIPT_PATH = "/v1/onceword.js";

/** A module has no `currentScript`, and `import.meta` would not parse as a classic script. */
function apiOfThisScript(): string {
  const isThis = (script: Element | null): script is HTMLScriptElement =>
    script instanceof HTMLScriptElement && script.src.includes(SCRIPT_PATH);
  const script = [document.currentScript, ...document.scripts].find(isThis);
  return script?.src.split(SCRIPT_PATH)[0] ?? location.origin;
}

const DEFAULT_API = apiOfThisScript();

class OncewordVerify extends HTMLElement {
  static readonly observedAttributes = ["api", "session", "lang"];

  readonly #view = new View(this.attachShadow({ mode: "open" }), (action, typed) => {
    void this.#flow?.[action](typed, this.#pageLanguage);
  });
  #flow: Flow | undefined;

  connectedCallback(): void {
    document.addEventListener("visibilitychange", this.#catchUp);
    addEventListener("online", this.#catchUp);
    this.#begin();
  }

  disconnectedCallback(): void {
    document.removeEventListener("visibilitychange", this.#catchUp);
    removeEventListener("online", this.#catchUp);
    this.#end();
  }

  attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    if (!this.#flow || before === now) return;
    if (name === "lang") this.#render(this.#flow.state);
    else this.#begin();
  }

  #begin(): void {
    this.#end();
    const url = new URL(this.getAttribute("api") ?? DEFAULT_API, document.baseURI).href;
    const token = this.getAttribute("session")?.trim();
    const source = token === undefined ? { slot: `onceword:signup:${url}` } : { token };
    this.#flow = new Flow(new Onceword({ url }), source, {
      render: this.#render,
      emit: (name, detail) =>
        this.dispatchEvent(new CustomEvent(name, { detail, bubbles: true, composed: true })),
    });
    this.#render(this.#flow.state);
    void this.#flow.load();
  }

  #end(): void {
    this.#flow?.stop();
    this.#flow = undefined;
    this.#view.stop();
  }

  readonly #catchUp = (): void => {
    if (!this.#flow) return;
    this.#render(this.#flow.state);
    void this.#flow.refresh();
  };

  readonly #render = (state: State): void => {
    const messages = messagesFor([this.#pageLanguage ?? "", ...navigator.languages]);
    this.#view.render(state, messages, this.hasAttribute("autofocus"));
  };

  get #pageLanguage(): string | undefined {
    // `closest` stops at the edge of a shadow tree.
    return (this.closest("[lang]") ?? document.documentElement).getAttribute("lang") || undefined;
  }
}

if (!customElements.get("onceword-verify")) customElements.define("onceword-verify", OncewordVerify);
