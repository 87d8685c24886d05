// The middle of the card: the input, the place for notices, and the main button.

import type { Action } from "./actions.js";
import { findAddress } from "./address.js";
import { findCode } from "./code.js";
import { create, keepRoomFor, setText, setWeight, showText } from "./dom.js";
import { hasFailed } from "./handover.js";
import type { Messages } from "./messages.js";
import { CHALLENGE_WAITING, SLOW, type Notice } from "./notices.js";
import { liveStatus, pendingStatus, type Screen, type State } from "./state.js";

export type Act = (action: Action, typed: string) => void;

const FIELDS = {
  // Not type="email", whose value Chromium turns into punycode.
  address: { name: "email", autocomplete: "email", inputmode: "email" },
  // No maxlength: it would cut off a pasted code that has spaces in it.
  code: { name: "code", autocomplete: "one-time-code", inputmode: "numeric" },
};

export class Form {
  readonly input = create("input", {
    id: "input",
    part: "input",
    required: "",
    spellcheck: "false",
    autocapitalize: "none",
    autocorrect: "off",
    dir: "ltr",
  });
  readonly #label = create("label", { for: "input" });
  readonly #field = create("div", { class: "field" }, this.#label, this.input);
  readonly #tip = create("p", { class: "tip" });
  readonly #suggestion = create("button", { type: "button", class: "link", part: "link" });
  readonly #words = create("p");
  readonly #notice = create(
    "div",
    { id: "notice", class: "notice", role: "alert" },
    this.#suggestion,
    this.#words,
  );
  readonly #notices = create("div", { class: "notices roomy" }, this.#tip, this.#notice);
  readonly #submit = create("button");
  readonly node = create("form", { novalidate: "" }, this.#field, this.#notices, this.#submit);
  #state: State | undefined;

  constructor(act: Act) {
    this.node.addEventListener("submit", (event) => {
      event.preventDefault();
      const action = this.#state && mainAction(this.#state);
      if (action) act(action, this.input.value);
    });
    this.#suggestion.addEventListener("click", () => {
      this.input.value = this.#state?.notice?.suggestion ?? "";
      this.input.focus();
      act("start", this.input.value);
    });
    this.input.addEventListener("paste", (event) => {
      const tidied = this.#state && tidy(event.clipboardData?.getData("text") ?? "", this.#state.screen);
      if (!tidied || this.input.readOnly) return;
      event.preventDefault();
      this.input.value = tidied;
    });
  }

  get hasInput(): boolean {
    return !this.#field.hidden;
  }

  render(state: State, m: Messages): void {
    const { screen, activity } = (this.#state = state);
    const isCode = screen.name === "code";
    this.#field.hidden = !isCode && screen.name !== "address";
    for (const [name, value] of Object.entries(isCode ? FIELDS.code : FIELDS.address)) {
      if (this.input.getAttribute(name) !== value) this.input.setAttribute(name, value);
    }
    setText(this.#label, isCode ? m("codeLabel", screen.status.code_length) : m("addressLabel"));
    if (isCode) this.input.style.setProperty("--digits", String(screen.status.code_length));
    this.input.setAttribute("aria-describedby", isCode ? "notice newest" : "notice");
    // The answer will be about what was sent, so a correction made now would be lost.
    this.input.readOnly = activity.action === "start" || activity.action === "confirm";

    const notice = noticeOf(state);
    this.input.ariaInvalid = String(notice?.tone === "invalid");
    this.#notice.dataset.tone = notice?.tone ?? "";
    setText(this.#words, notice?.text(m) ?? "");
    showText(this.#suggestion, notice?.suggestion && m("didYouMean", notice.suggestion));
    showText(this.#tip, !notice && tipFor(screen, m));

    const action = mainAction(state);
    showText(this.#submit, action && m(action));
    this.#submit.ariaBusy = String(action !== undefined && action === activity.action);
    // Whoever has finished elsewhere is not urged to start again.
    setWeight(this.#submit, screen.name === "ended" && screen.why === "used" ? "link" : "primary");
    // Above a button there is always room for a long notice, so that the button stays where it is.
    const hasButton = action ?? pendingStatus(screen);
    keepRoomFor(this.#notices, hasButton && longNotice(screen, m));
  }
}

/** The code or the address in pasted text, if there is more to the text than that. */
function tidy(pasted: string, screen: Screen): string | undefined {
  if (screen.name === "code") return findCode(pasted, screen.status.code_length);
  const address = findAddress(pasted);
  return address !== pasted.trim() && /.@/.test(address) ? address : undefined;
}

function tipFor(screen: Screen, m: Messages): string | undefined {
  if (screen.name === "address") return m("addressTip");
  return liveStatus(screen) ? m("codeTip") : undefined;
}

/** The longest of the notices that are common on this screen. */
function longNotice(screen: Screen, m: Messages): string {
  if (screen.name === "address") return `${m("didYouMean", "first.last@example.com")}\n${m("keepAddress")}`;
  return screen.name === "code" ? `${m("oldCode")} ${m("triesLeft", 2)}` : m("offline");
}

function noticeOf({ screen, activity, notice, trouble, handover }: State): Notice | undefined {
  // Once the address is verified, the person no longer needs the API.
  const needsApi = screen.name !== "verified" || hasFailed(handover);
  if (activity.isSlow) return activity.name === "challenged" ? CHALLENGE_WAITING : SLOW;
  return notice ?? (needsApi ? trouble : undefined);
}

function mainAction({ screen, activity, trouble, handover }: State): Action | undefined {
  switch (screen.name) {
    case "address":
      return "start";
    case "code":
      return "confirm";
    case "loading":
      return trouble || activity.action === "retry" ? "retry" : undefined;
    case "verified":
      return hasFailed(handover) ? "retry" : undefined;
    case "ended":
      return screen.why === "cancelled" ? undefined : "restart";
    default:
      return undefined;
  }
}
