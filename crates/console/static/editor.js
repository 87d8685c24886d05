// The editor of a draft: it saves while the editor types, and loses nothing that was typed.

/* global all, nameLanguages, nameOfLanguage */

const SAVE_AFTER_MS = 500;
const RETRY_AFTER_MS = 5000;

/**
 * @typedef {{ outcome: "saved", was: string }
 *   | { outcome: "refused", why: string }
 *   | { outcome: "conflict", why: string, theirs: string, was: string }} Outcome
 * @typedef {{ revision: number | null, subject: string, outcomes: Record<string, Outcome>,
 *   faults: Record<string, string>, passes: boolean, findings: string }} Saved
 */

/**
 * @param {string} name
 * @param {object} properties
 */
function make(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

/** One text. Until it is saved, the tab keeps a copy, which outlasts a reload or a new sign-in. */
class Field {
  /** @type {"saved" | "refused" | "conflict"} */
  outcome = "saved";
  #was;
  #note;
  #key;

  /**
   * @param {HTMLInputElement | HTMLTextAreaElement} input
   * @param {string} page
   */
  constructor(input, page) {
    this.input = input;
    /** The text that the console has answered for. */
    this.answered = input.defaultValue;
    this.#was = /** @type {HTMLInputElement} */ (input.form?.elements.namedItem(`was:${input.name}`));
    this.#note = /** @type {HTMLElement} */ (document.getElementById(`fault:${input.name}`));
    this.#key = `${page} ${input.name}`;
    const kept = sessionStorage.getItem(this.#key);
    if (kept) [input.value, this.#was.value] = JSON.parse(kept);
    this.#markFault();
  }

  get isChanged() {
    return this.outcome !== "conflict" && this.input.value !== this.answered;
  }

  /** @returns {[string, string][]} */
  get entries() {
    return [this.input, this.#was].map(({ name, value }) => [name, value]);
  }

  keep() {
    sessionStorage.removeItem(this.#key);
    if (!this.isChanged && this.outcome === "saved") return;
    try {
      sessionStorage.setItem(this.#key, JSON.stringify([this.input.value, this.#was.value]));
    } catch {
      // It is too large to keep. The browser still asks before the page is left.
    }
  }

  /**
   * @param {string} sent
   * @param {Outcome} answer
   */
  settle(sent, answer) {
    this.outcome = answer.outcome;
    this.answered = sent;
    if (answer.outcome === "saved") this.#was.value = answer.was;
    else this.#note.replaceChildren(answer.why);
    if (answer.outcome === "conflict") this.#offerChoice(answer.theirs, answer.was);
    this.#markFault();
    this.keep();
  }

  /** @param {string} html in which the console has escaped every value */
  showFault(html) {
    if (this.outcome === "saved") this.#note.innerHTML = html;
    this.#markFault();
  }

  #markFault() {
    this.input.ariaInvalid = String(this.#note.hasChildNodes());
  }

  /**
   * @param {string} theirs
   * @param {string} was
   */
  #offerChoice(theirs, was) {
    /** @param {string} text */
    const choose = (text) => {
      this.outcome = "saved";
      this.answered = theirs;
      this.#was.value = was;
      this.input.value = text;
      this.showFault("");
      this.input.focus();
      this.input.dispatchEvent(new Event("input", { bubbles: true }));
    };
    this.#note.append(
      make("blockquote", { textContent: theirs, tabIndex: 0, dir: "auto" }),
      make("button", { type: "button", textContent: "Keep mine", onclick: () => choose(this.input.value) }),
      make("button", { type: "button", textContent: "Take theirs", onclick: () => choose(theirs) }),
    );
  }
}

class Autosave {
  #form;
  #fields;
  #timer = 0;
  #passes = true;
  /** The kind of mail in the preview. */
  #shown;
  #isPreviewStale = false;
  /** A request is repeated as it is until it is answered, since it may have arrived. */
  #unanswered = /** @type {URLSearchParams | undefined} */ (undefined);
  #saving = /** @type {Promise<boolean> | undefined} */ (undefined);

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.#form = form;
    const view = new FormData(form);
    this.#shown = String(view.get("kind"));
    const page = [location.pathname, view.get("kind"), view.get("locale")].join(" ");
    const inputs = [
      ...all(".field textarea", HTMLTextAreaElement),
      ...all(".field input[id]", HTMLInputElement),
    ];
    this.#fields = inputs.map((input) => new Field(input, page));
    this.#show("hint");
    form.addEventListener("input", ({ target }) => {
      this.#fields.find((field) => field.input === target)?.keep();
      this.#noteChange();
    });
    form.addEventListener("focusin", ({ target }) => this.#follow(target));
    // A long page shows its first fields while the rest is on its way.
    if (this.#isBehind) this.#noteChange();
  }

  get isUnsaved() {
    return this.#isBehind || this.#fields.some((field) => field.outcome !== "saved");
  }

  get #unsavedInput() {
    return this.#fields.find((field) => field.outcome !== "saved")?.input;
  }

  /** @returns {Promise<boolean>} whether the page can be left; if not, the field that is in the way is shown */
  async beforeLeaving() {
    const isSaved = await this.flush();
    if (!isSaved) lockFields(false);
    this.#unsavedInput?.focus();
    this.#unsavedInput?.scrollIntoView({ block: "center" });
    return isSaved;
  }

  get #isBehind() {
    return this.#unanswered !== undefined || this.#fields.some((field) => field.isChanged);
  }

  /** @returns {Promise<boolean>} whether the page can be left */
  async flush() {
    clearTimeout(this.#timer);
    while (this.#isBehind || this.#isPreviewStale || this.#saving) {
      this.#saving ??= this.#save().finally(() => (this.#saving = undefined));
      if (!(await this.#saving)) return false;
    }
    const unsaved = this.#unsavedInput;
    if (unsaved) this.#show("notice bad", `Not saved: see “${unsaved.labels?.[0]?.textContent}”.`);
    else if (this.#passes) this.#show("hint", "Saved");
    else this.#show("notice warn", "Saved, but ", make("a", { href: "#findings", text: "the check fails" }));
    return !this.isUnsaved;
  }

  #noteChange() {
    this.#isPreviewStale = true;
    this.#show("hint", "Saving…");
    this.#saveIn(SAVE_AFTER_MS);
  }

  /**
   * On a page with every kind of mail, the preview shows the one that is being worded.
   * @param {EventTarget | null} target
   */
  #follow(target) {
    const kind = target instanceof Element && target.closest("[data-kind]")?.getAttribute("data-kind");
    if (!kind || kind === this.#shown) return;
    this.#shown = kind;
    this.#isPreviewStale = true;
    this.#saveIn(SAVE_AFTER_MS);
  }

  /** @param {number} milliseconds */
  #saveIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), milliseconds);
  }

  #nextRequest() {
    this.#isPreviewStale = false;
    const view = all("#draft > input", HTMLInputElement).map(({ name, value }) => [name, value]);
    const changed = this.#fields.filter((field) => field.isChanged).flatMap((field) => field.entries);
    return new URLSearchParams([...view, ...changed, ["shown", this.#shown]]);
  }

  /** @returns {Promise<boolean>} */
  async #save() {
    const body = (this.#unanswered ??= this.#nextRequest());
    try {
      let answer = await this.#post(body);
      if (answer.status === 403 && (await renewFormToken())) answer = await this.#post(body);
      if (answer.redirected) {
        const link = make("a", { href: answer.url, text: "Sign in again", className: "keeps-typing" });
        return this.#fail("Your sign-in has ended, and what you typed is kept. ", link);
      }
      if (!answer.ok) {
        // It was not done, so what is typed next may take its place.
        if (answer.status < 500) this.#unanswered = undefined;
        const page = new DOMParser().parseFromString(await answer.text(), "text/html");
        return this.#fail(page.getElementById("detail")?.textContent ?? "The console did not answer.");
      }
      this.#take(body, await answer.json());
      return true;
    } catch {
      return this.#fail("The console cannot be reached. Keep this page open; it tries again.");
    }
  }

  /** @param {URLSearchParams} body */
  #post(body) {
    body.set("form_token", all("[name=form_token]", HTMLInputElement)[0]?.value ?? "");
    const headers = { Accept: "application/json" };
    return fetch(this.#form.action, { method: "POST", headers, body, signal: AbortSignal.timeout(60_000) });
  }

  /**
   * @param {URLSearchParams} sent
   * @param {Saved} saved
   */
  #take(sent, { revision, subject, outcomes, faults, passes, findings }) {
    this.#unanswered = undefined;
    this.#passes = passes;
    for (const field of this.#fields) {
      const { name } = field.input;
      const outcome = outcomes[name];
      if (outcome) field.settle(sent.get(name) ?? "", outcome);
      field.showFault(faults[name] ?? "");
    }
    // After a colleague's save this page is stale, and must not discard work that it never showed.
    for (const input of all("[name=revision]", HTMLInputElement)) {
      if (revision === Number(input.value) + 1) input.value = String(revision);
    }
    for (const frame of all("iframe", HTMLIFrameElement)) reload(frame, sent.get("shown") ?? "");
    for (const element of all("[data-subject]", HTMLElement)) element.textContent = subject;
    // The console has escaped every value in it.
    for (const section of all("#findings", HTMLElement)) section.innerHTML = findings;
    nameLanguages();
  }

  /**
   * @param {...(string | Node)} why
   * @returns {false}
   */
  #fail(...why) {
    this.#saveIn(RETRY_AFTER_MS);
    this.#show("notice bad", "Not saved. ", ...why);
    return false;
  }

  /**
   * @param {string} className
   * @param {...(string | Node)} content
   */
  #show(className, ...content) {
    for (const status of all("#saved", HTMLElement)) {
      status.className = className;
      // Replacing a link would take the focus from it.
      const text = content.map((part) => (typeof part === "string" ? part : part.textContent)).join("");
      if (status.textContent !== text) status.replaceChildren(...content);
    }
  }
}

/** After a new sign-in in another tab. */
async function renewFormToken() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const token = page.querySelector("[name=form_token]")?.getAttribute("value");
  for (const input of all("[name=form_token]", HTMLInputElement)) input.value = token ?? input.value;
  return Boolean(token);
}

/**
 * Keeps the reader's place in it.
 * @param {HTMLIFrameElement} frame
 * @param {string} kind
 */
function reload(frame, kind) {
  const url = new URL(frame.src);
  url.searchParams.set("kind", kind);
  const top = frame.contentDocument?.scrollingElement?.scrollTop ?? 0;
  frame.addEventListener("load", () => frame.contentDocument?.scrollingElement?.scrollTo(0, top), {
    once: true,
  });
  // Setting `src` would add an entry to the tab's history for each save.
  frame.contentWindow?.location.replace(url);
}

function enableTools() {
  for (const picker of all("[type=color]", HTMLInputElement)) {
    const text = /** @type {HTMLInputElement} */ (picker.nextElementSibling);
    picker.hidden = false;
    picker.addEventListener("input", () => (text.value = picker.value));
    text.addEventListener("input", () => /^#[\da-f]{6}$/i.test(text.value) && (picker.value = text.value));
  }
  const [html] = all("textarea.code", HTMLTextAreaElement);
  for (const group of all(".inserts", HTMLElement)) group.hidden = !html;
  for (const button of all("[data-insert]", HTMLButtonElement)) {
    button.addEventListener("click", () => {
      html?.setRangeText(button.dataset.insert ?? "", html.selectionStart, html.selectionEnd, "end");
      html?.focus();
      html?.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }
}

/** The console knows a language by its code, and an editor by its name. */
function offerLanguages() {
  const [input] = all("[list=languages]", HTMLInputElement);
  if (!input) return;
  const letters = [..."abcdefghijklmnopqrstuvwxyz"];
  const codes = letters.flatMap((first) => letters.map((second) => first + second));
  const current = codes.filter(
    (code) => nameOfLanguage(code) !== code && new Intl.Locale(code).language === code,
  );
  input.list?.append(
    ...current
      .map(nameOfLanguage)
      .sort()
      .map((name) => new Option(name, name)),
  );
  input.placeholder = "Welsh";
  input.form?.addEventListener("submit", () => {
    const typed = input.value.trim().toLowerCase();
    input.value = current.find((code) => nameOfLanguage(code).toLowerCase() === typed) ?? input.value;
  });
}

/**
 * While another language or mail is on its way, typing would go into the one that is being left.
 * @param {boolean} isLocked
 */
function lockFields(isLocked) {
  for (const fields of all("#draft fieldset", HTMLFieldSetElement)) fields.disabled = isLocked;
}

/** Selects what a finding's link points to. */
function showSpot() {
  const spot = new URLSearchParams(location.hash.slice(1));
  const inputs = all(".field textarea", HTMLTextAreaElement);
  const isUntranslated = (/** @type {HTMLTextAreaElement} */ input) =>
    !input.value && document.getElementById(`english:${input.id}`)?.textContent;
  const input = inputs.find((it) => (spot.get("at") ? it.id === spot.get("at") : isUntranslated(it)));
  if (!spot.has("at") || !input) return;
  const lines = input.value.split("\n");
  const through = lines.slice(0, Number(spot.get("line")) || lines.length);
  const end = through.join("\n").length;
  // Focus scrolls a box to its cursor, but not to a selection.
  input.setSelectionRange(end, end);
  input.blur();
  input.focus();
  input.setSelectionRange(end - (through.at(-1)?.length ?? 0), end);
  input.scrollIntoView({ block: "center" });
}

/** @type {Autosave | undefined} */
let autosave;
let isSigningIn = false;

addEventListener("DOMContentLoaded", () => {
  enableTools();
  offerLanguages();
  [autosave] = all("#draft", HTMLFormElement).map((draft) => new Autosave(draft));
  showSpot();
});

addEventListener("hashchange", showSpot);

// Coming back shows the page as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && autosave && location.reload());

addEventListener("beforeunload", (event) => {
  if (autosave?.isUnsaved && !isSigningIn) return event.preventDefault();
  // The editor stays on screen until the next page arrives, which would drop what is typed meanwhile.
  document.getElementById("draft")?.addEventListener("input", () => window.stop(), { once: true });
});

// Whatever leaves the editor first waits for the last change to be saved.
addEventListener("click", async (event) => {
  const link = event.target instanceof Element && event.target.closest("a:not([href^='#'])");
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
  isSigningIn = link.matches(".keeps-typing");
  if (isSigningIn || !autosave?.isUnsaved) return;
  event.preventDefault();
  if (await autosave.beforeLeaving()) location.assign(link.href);
});

addEventListener(
  "submit",
  async (event) => {
    const { target: form, submitter } = event;
    if (!(form instanceof HTMLFormElement)) return;
    const isChoice = form.hasAttribute("data-choosers");
    if (isChoice) lockFields(true);
    if (!autosave || !(form.id === "draft" || autosave.isUnsaved)) return;
    event.preventDefault();
    const isSaved = await autosave.beforeLeaving();
    if (!isSaved && form.matches("[action$='/discard']")) autosave = undefined;
    else if (!isSaved) return isChoice && form.reset();
    if (form.id !== "draft") form.requestSubmit(submitter);
  },
  { capture: true },
);
