// Draws a state. The nodes are made once and then updated, so typing, focus and live regions survive.

import { findCode } from "./code.js";
import { Countdown } from "./countdown.js";
import { create, createIcon, setText, showText } from "./dom.js";
import type { Action, Screen, State } from "./flow.js";
import { headline } from "./headline.js";
import type { Messages } from "./messages/index.js";
import css from "./styles.css";

const FIELDS = {
  address: { type: "email", name: "email", autocomplete: "email", inputmode: "email" },
  // No maxlength: it would cut off a pasted code that has spaces in it.
  code: { type: "text", name: "code", autocomplete: "one-time-code", inputmode: "numeric" },
};

export class View {
  readonly #root: ShadowRoot;
  readonly #icon = createIcon();
  readonly #badge = create("div", { class: "badge", part: "icon", "aria-hidden": "true" }, this.#icon.svg);
  readonly #title = create("h2", { id: "title", part: "title", tabindex: "-1" });
  readonly #lead = create("span");
  readonly #hint = create("strong", { translate: "no" });
  readonly #advice = create("p", { class: "advice" });
  readonly #newestOnly = create("b");
  readonly #lookFor = create("span");
  readonly #tag = create("span", { class: "tag", translate: "no" });
  readonly #newest = create(
    "div",
    { id: "newest", class: "newest" },
    create("p", {}, this.#newestOnly, " ", this.#lookFor),
    this.#tag,
  );
  readonly #label = create("label", { for: "input" });
  readonly #input = create("input", { id: "input", part: "input", required: "", spellcheck: "false" });
  readonly #field = create("div", { class: "field" }, this.#label, this.#input);
  readonly #notice = create("p", { id: "notice", class: "notice", role: "alert" });
  readonly #submit = create("button", { class: "primary", part: "button" });
  readonly #form = create("form", { novalidate: "" }, this.#field, this.#notice, this.#submit);
  readonly #countdown = new Countdown();
  readonly #resend = create("div", { class: "resend" }, this.#countdown.button, this.#countdown.timer);
  readonly #noSendsLeft = create("p", { class: "spent" });
  readonly #change = create("button", { type: "button", class: "link", part: "link" });
  readonly #footer = create("div", { class: "footer" }, this.#resend, this.#noSendsLeft, this.#change);
  readonly #card = create(
    "div",
    { class: "card", part: "card", role: "group", "aria-labelledby": "title" },
    this.#badge,
    create(
      "div",
      { role: "status" },
      this.#title,
      create("p", { class: "lead" }, this.#lead, " ", this.#hint),
      this.#advice,
    ),
    this.#newest,
    this.#form,
    this.#footer,
    this.#countdown.announcement,
  );
  #shown: State | undefined;
  #submits: Action | undefined;

  constructor(root: ShadowRoot, act: (action: Action, typed: string) => void) {
    this.#root = root;
    // Unlike a style element, a constructed sheet needs no 'unsafe-inline'.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(css);
    root.adoptedStyleSheets = [sheet];
    root.append(this.#card);

    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#submits) act(this.#submits, this.#input.value);
    });
    this.#countdown.button.addEventListener("click", () => {
      act("resend", "");
    });
    this.#change.addEventListener("click", () => {
      act("restart", "");
    });
    this.#input.addEventListener("paste", (event) => {
      const screen = this.#shown?.screen;
      const pasted = event.clipboardData?.getData("text") ?? "";
      const code = screen?.name === "code" && findCode(pasted, screen.status.code_length);
      if (!code) return;
      event.preventDefault();
      this.#input.value = code;
    });
  }

  render(state: State, m: Messages, autofocus: boolean): void {
    const before = this.#shown;
    const hadFocus = this.#root.activeElement !== null;
    this.#shown = state;
    this.#card.lang = m.locale;
    this.#card.dataset.screen = state.screen.name;
    this.#renderHeadline(state.screen, m);
    this.#renderForm(state, m);
    this.#renderFooter(state, m);

    const { screen, notice } = state;
    const isNewScreen = screen.name !== before?.screen.name;
    const isNewNotice = notice !== before?.notice;
    const isNewCode = isNewNotice && notice?.tone === "success";
    if (isNewScreen || isNewCode) this.#input.value = screen.name === "address" ? screen.email : "";
    // Focus follows the person within the element, and is taken from the page only when asked.
    const isFirstScreen = (before?.screen.name ?? "loading") === "loading" && screen.name !== "loading";
    if (!hadFocus && !(autofocus && isFirstScreen)) return;
    if (isNewScreen || isNewCode) (this.#field.hidden ? this.#title : this.#input).focus();
    if (isNewNotice && notice?.tone === "invalid") {
      this.#input.focus();
      // A whole code is typed afresh; part of one is completed.
      if (screen.name === "code" && findCode(this.#input.value, screen.status.code_length))
        this.#input.select();
    }
  }

  stop(): void {
    this.#countdown.stop();
    this.#shown = undefined;
  }

  #renderHeadline(screen: Screen, m: Messages): void {
    const { icon, title, lead } = headline(screen, m);
    this.#icon.draw(icon);
    this.#badge.dataset.icon = icon;
    setText(this.#title, title);
    setText(this.#lead, lead);
    showText(this.#hint, "status" in screen && screen.status.email_hint);

    const live = screen.name === "code" ? screen.status : undefined;
    const hasFailed = live?.delivery === "failed";
    showText(this.#advice, hasFailed && (live.sends_left ? m.failedAdvice : m.locked));
    this.#newest.hidden = !live || hasFailed;
    setText(this.#newestOnly, m.newestOnly);
    showText(this.#lookFor, live?.code_label && m.lookFor);
    showText(this.#tag, live?.code_label);
  }

  #renderForm({ screen, notice, busy }: State, m: Messages): void {
    const isCode = screen.name === "code";
    this.#field.hidden = !isCode && screen.name !== "address";
    for (const [name, value] of Object.entries(isCode ? FIELDS.code : FIELDS.address)) {
      if (this.#input.getAttribute(name) !== value) this.#input.setAttribute(name, value);
    }
    setText(this.#label, isCode ? m.codeLabel(screen.status.code_length) : m.addressLabel);
    this.#input.ariaInvalid = String(notice?.tone === "invalid");
    this.#input.setAttribute("aria-describedby", this.#newest.hidden ? "notice" : "notice newest");

    setText(this.#notice, notice?.text(m) ?? "");
    this.#notice.dataset.tone = notice?.tone ?? "";

    this.#submits = mainAction(screen, notice !== undefined || busy === "retry");
    showText(this.#submit, this.#submits && m[this.#submits]);
    this.#submit.ariaBusy = String(busy !== undefined && busy === this.#submits);
  }

  #renderFooter({ screen, busy, resendAt }: State, m: Messages): void {
    const pending = "status" in screen && screen.name !== "verified" ? screen.status : undefined;
    this.#footer.hidden = !pending;
    this.#resend.hidden = !pending?.sends_left;
    showText(this.#noSendsLeft, pending?.sends_left === 0 && m.noSendsLeft);
    setText(this.#change, m.changeAddress);
    this.#change.ariaBusy = String(busy === "restart");

    const { button } = this.#countdown;
    button.className = screen.name === "code" ? "link" : "primary";
    button.part.value = screen.name === "code" ? "link" : "button";
    button.ariaBusy = String(busy === "resend");
    if (pending?.sends_left) this.#countdown.show(resendAt, m);
    else this.#countdown.clear();
  }
}

function mainAction(screen: Screen, isStuck: boolean): Action | undefined {
  switch (screen.name) {
    case "address":
      return "start";
    case "code":
      return "confirm";
    case "loading":
      return isStuck ? "retry" : undefined;
    case "ended":
      return screen.why === "cancelled" ? undefined : "restart";
    default:
      return undefined;
  }
}
