// Draws a state. The nodes are made once and then updated, so typing, focus and live regions survive.

import { isAtPuzzle } from "./actions.js";
import { findCode } from "./code.js";
import { Countdown } from "./countdown.js";
import { create, createIcon, keepRoomFor, setText, setWeight, showText } from "./dom.js";
import { Form, type Act } from "./form.js";
import { headline } from "./headline.js";
import type { Messages } from "./messages.js";
import { ignoreRepeatedPresses } from "./presses.js";
import { withReadableDomain } from "./punycode.js";
import { pendingStatus, proofOf, type State } from "./state.js";
import cardCss from "./card.css";
import controlsCss from "./controls.css";

const ADDRESS_PLACEHOLDER = / ?\{address\}/;

export class View {
  readonly #root: ShadowRoot;
  readonly #icon = createIcon();
  readonly #badge = create("div", { class: "badge", part: "icon", "aria-hidden": "true" }, this.#icon.svg);
  readonly #title = create("h2", { id: "title", part: "title" });
  readonly #beforeAddress = create("span");
  readonly #address = create("bdi", { translate: "no", dir: "ltr" });
  readonly #afterAddress = create("span");
  readonly #lead = create(
    "p",
    { class: "lead roomy" },
    create("span", {}, this.#beforeAddress, " ", create("strong", {}, this.#address), this.#afterAddress),
  );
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
  readonly #form: Form;
  readonly #countdown = new Countdown();
  readonly #resend = create("div", { class: "resend" }, this.#countdown.button, this.#countdown.timer);
  readonly #noSendsLeft = create("p", { class: "spent" });
  readonly #change = create("button", { type: "button", class: "link", part: "link" });
  readonly #footer = create("div", { class: "footer" }, this.#resend, this.#noSendsLeft, this.#change);
  readonly #card = create("div", { class: "card", part: "card", role: "group", "aria-labelledby": "title" });
  #shown: State | undefined;

  constructor(root: ShadowRoot, act: Act) {
    this.#root = root;
    this.#form = new Form(act);
    // Unlike a style element, a constructed sheet needs no 'unsafe-inline'.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(cardCss + controlsCss);
    root.adoptedStyleSheets = [sheet];
    root.append(create("div", { class: "strut" }), create("div", { class: "frame" }, this.#card));
    this.#card.append(
      this.#badge,
      create("div", { role: "status" }, this.#title, this.#lead, this.#advice),
      this.#newest,
      this.#form.node,
      this.#footer,
      this.#countdown.announcement,
    );

    ignoreRepeatedPresses(this.#card);
    this.#countdown.button.addEventListener("click", () => {
      act("resend", this.#form.input.value);
    });
    this.#change.addEventListener("click", () => {
      act("restart", "");
    });
  }

  /** The input, or the heading of a screen that has none. */
  get focusTarget(): HTMLElement {
    return this.#form.hasInput ? this.#form.input : this.#title;
  }

  render(state: State, m: Messages, autofocus: boolean): void {
    const before = this.#shown;
    const hadFocus = this.#root.activeElement !== null;
    this.#shown = state;
    this.#card.lang = m.locale;
    this.#card.dir = m.direction;
    // Not `dataset.screen`, a name that the build shortens.
    this.#card.setAttribute("data-screen", state.screen.name);
    this.#renderHeadline(state, m);
    this.#form.render(state, m);
    this.#renderFooter(state, m);
    // A dialog, a label and `focus()` all pick the first thing that can take the focus.
    if (this.#form.hasInput) this.#title.removeAttribute("tabindex");
    else this.#title.tabIndex = -1;

    const { screen, notice, email } = state;
    const { input } = this.#form;
    const isNewNotice = notice !== before?.notice;
    const isNewScreen = screen.name !== before?.screen.name;
    if (isNewScreen) input.value = screen.name === "address" ? email : "";
    else if (isNewNotice && notice?.outdates === input.value) input.value = "";
    const isFresh = isNewScreen || (isNewNotice && notice?.tone === "success");
    // Focus follows the person within the element, and is taken from the page only when asked.
    const isFirstScreen = (before?.screen.name ?? "loading") === "loading" && screen.name !== "loading";
    if (!hadFocus && !(autofocus && isFirstScreen)) return;
    if (isFresh || !this.#root.activeElement?.checkVisibility()) this.focusTarget.focus();
    if (isNewNotice && notice?.tone === "invalid") {
      input.focus();
      // A whole code is typed afresh; part of one is completed.
      if (screen.name === "code" && findCode(input.value, screen.status.code_length)) input.select();
    }
  }

  clear(): void {
    this.#form.input.value = "";
  }

  /** Hides the card, which keeps its room, so that nobody sees English before their own language. */
  awaitLanguage(isAwaited: boolean): void {
    // A hidden heading could not take the focus, so its screen counts as not shown yet.
    if (this.#card.classList.contains("wordless") && !this.#form.hasInput) this.#shown = undefined;
    this.#card.classList.toggle("wordless", isAwaited);
  }

  disable(isDisabled: boolean): void {
    this.#card.inert = isDisabled;
  }

  stop(): void {
    this.#countdown.stop();
    this.#shown = undefined;
  }

  #renderHeadline(state: State, m: Messages): void {
    const { screen, email } = state;
    const { icon, title, lead, advice } = headline(state, m);
    const address = "status" in screen ? email || withReadableDomain(screen.status.email_hint) : "";
    this.#icon.draw(icon);
    this.#badge.dataset.icon = icon;
    setText(this.#title, title);
    const [before = "", after = ""] = lead.split(ADDRESS_PLACEHOLDER);
    setText(this.#beforeAddress, before);
    setText(this.#afterAddress, after);
    showText(this.#address, address);
    showText(this.#advice, advice);

    const live = screen.name === "code" && !advice ? screen.status : undefined;
    // The sentence changes as the mail leaves, just when the person reaches for the input.
    keepRoomFor(this.#lead, live && m("queued").split(ADDRESS_PLACEHOLDER).join(`\n${address}\n`));
    this.#newest.hidden = !live;
    setText(this.#newestOnly, m("newestOnly"));
    // A label that is still to come keeps its room, unseen.
    const awaitsLabel = screen.name === "code" && screen.awaitsLabel;
    const label = awaitsLabel ? "···" : live?.code_label;
    showText(this.#lookFor, label && m("lookFor"));
    showText(this.#tag, label);
    this.#lookFor.style.visibility = this.#tag.style.visibility = awaitsLabel ? "hidden" : "";
  }

  #renderFooter({ screen, activity, resendAt, handover }: State, m: Messages): void {
    const pending = pendingStatus(screen);
    // There is a way back from a verified address until the page has taken the proof.
    const mayGoBack = proofOf(screen) && handover !== "working" && handover !== "done";
    this.#footer.hidden = !pending && !mayGoBack && !isAtPuzzle(activity);
    this.#resend.hidden = !pending?.sends_left;
    showText(this.#noSendsLeft, pending?.sends_left === 0 && m("noSendsLeft"));
    setText(this.#change, m("changeAddress"));
    this.#change.ariaBusy = String(activity.action === "restart");

    const { button } = this.#countdown;
    setWeight(button, screen.name === "code" ? "link" : "primary");
    button.ariaBusy = String(activity.action === "resend");
    if (pending?.sends_left) this.#countdown.show(resendAt, m);
    else this.#countdown.clear();
  }
}
