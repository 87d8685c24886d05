// What the pages gain with a script: dialogs, copying a reply, names for languages, an overview that refreshes, and a
// draft that saves itself. It runs before the body is parsed, so on a slow network nothing can be typed or pressed
// without it.

"use strict";

const SAVE_AFTER_MS = 500;
const RETRY_AFTER_MS = 5000;
const REFRESH_AFTER_MS = 10_000;

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T[]}
 */
function all(selector, type) {
  return [...document.querySelectorAll(selector)].flatMap((element) =>
    element instanceof type ? [element] : [],
  );
}

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  document.getElementById(id)?.replaceChildren(text);
}

function enableButtons() {
  for (const button of all("[data-back]", HTMLButtonElement)) {
    button.hidden = history.length < 2;
    button.addEventListener("click", () => history.back());
  }

  for (const button of all("[data-copy]", HTMLButtonElement)) {
    // The clipboard needs HTTPS or loopback.
    button.hidden = !isSecureContext;
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(
        document.getElementById(button.dataset.copy ?? "")?.textContent ?? "",
      );
      button.textContent = "Copied";
    });
  }
}

function turnTicksIntoDialogs() {
  for (const tick of all("label[data-confirm]", HTMLLabelElement)) {
    tick.closest("form")?.setAttribute("data-confirm", tick.textContent);
    tick.remove();
  }
}

function nameLanguages() {
  const languages = new Intl.DisplayNames("en", {
    type: "language",
    languageDisplay: "standard",
  });
  for (const select of all("[data-languages]", HTMLSelectElement)) {
    const { value, options } = select;
    for (const option of options) {
      // A version may spell a tag in a way that the browser refuses. It then stays as it is.
      if (/^[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2})?$/.test(option.value))
        option.text = languages.of(option.value) ?? option.value;
    }
    select.append(...[...options].sort((a, b) => a.text.localeCompare(b.text)));
    select.value = value;
  }
}

/** Replaces the parts of the page that change by themselves. */
async function refresh() {
  const fault = document.hidden
    ? undefined
    : await replaceLiveParts().catch(() => "The console cannot be reached.");
  for (const notice of all("#stale", HTMLElement)) {
    const text = fault ? `This page is out of date. ${fault}` : "";
    notice.hidden = !fault;
    if (notice.textContent !== text) notice.textContent = text;
  }
  setTimeout(refresh, REFRESH_AFTER_MS);
}

/** @returns {Promise<string | undefined>} why it could not */
async function replaceLiveParts() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(REFRESH_AFTER_MS) });
  if (answer.redirected) return "Your sign-in has ended.";
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (!answer.ok) return page.getElementById("detail")?.textContent ?? "The console did not answer.";
  for (const part of all("[data-live]", HTMLElement)) {
    // Somebody is reading a table in it.
    const isInUse = part.querySelector("details[open], :focus-visible");
    if (!isInUse) part.replaceWith(page.getElementById(part.id) ?? part);
  }
  return undefined;
}

function stayHere() {
  window.stop();
}

/** Saves one change at a time, each on the revision that the last one gave. */
class Autosave {
  #form;
  #isChanged = false;
  #timer = 0;
  #fault = "";
  /** @type {Promise<boolean> | undefined} */
  #saving;

  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.#form = form;
    this.#show("");
    form.addEventListener("input", () => this.#noteChange());
    // A long page shows its first fields while the rest is on its way.
    if ([...form.querySelectorAll("textarea")].some((field) => field.value !== field.defaultValue))
      this.#noteChange();
  }

  get isUnsaved() {
    return this.#isChanged || this.#saving !== undefined;
  }

  /** @returns {Promise<boolean>} whether everything is saved */
  async flush() {
    clearTimeout(this.#timer);
    while (this.isUnsaved) {
      this.#saving ??= this.#save().finally(() => (this.#saving = undefined));
      if (!(await this.#saving)) return false;
    }
    if (this.#fault) this.#show(`Saved, but the check fails: ${this.#fault}`, "notice warn");
    else this.#show("Saved");
    return true;
  }

  #noteChange() {
    this.#isChanged = true;
    this.#show("Saving…");
    this.#saveIn(SAVE_AFTER_MS);
  }

  /** @param {number} milliseconds */
  #saveIn(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), milliseconds);
  }

  /** @returns {Promise<boolean>} */
  async #save() {
    this.#isChanged = false;
    const fields = [...new FormData(this.#form)].map(([name, value]) => [name, String(value)]);
    const request = {
      method: "POST",
      headers: { Accept: "application/json" },
      body: new URLSearchParams(fields),
    };
    try {
      const answer = await fetch(this.#form.action, {
        ...request,
        signal: AbortSignal.timeout(60_000),
      });
      if (answer.redirected) return this.#fail("Your sign-in has ended. Copy what you typed, and reload.");
      if (!answer.ok) {
        const page = new DOMParser().parseFromString(await answer.text(), "text/html");
        if (answer.status >= 500) this.#saveIn(RETRY_AFTER_MS);
        return this.#fail(page.getElementById("detail")?.textContent ?? "The console did not answer.");
      }
      this.#refresh(await answer.json());
      return true;
    } catch {
      this.#saveIn(RETRY_AFTER_MS);
      return this.#fail("The console cannot be reached. Keep this page open; it tries again.");
    }
  }

  /** @param {{ revision: number, subject: string | null, fault: string | null, findings: string }} saved */
  #refresh({ revision, subject, fault, findings }) {
    this.#fault = fault ?? "";
    for (const input of all("[name=revision]", HTMLInputElement)) input.value = String(revision);
    // Setting `src` would add an entry to the tab's history for each save.
    for (const frame of all("iframe", HTMLIFrameElement)) frame.contentWindow?.location.replace(frame.src);
    say("subject", subject ?? "");
    // The server has escaped every value in it.
    for (const section of all("#findings", HTMLElement)) section.innerHTML = findings;
  }

  /**
   * @param {string} why
   * @returns {false}
   */
  #fail(why) {
    this.#isChanged = true;
    this.#show(`Not saved. ${why}`, "notice bad");
    return false;
  }

  /** @param {string} text */
  #show(text, className = "hint") {
    say("saved", text);
    for (const status of all("#saved", HTMLElement)) status.className = className;
  }
}

/** @type {Autosave | undefined} */
let autosave;

addEventListener("DOMContentLoaded", () => {
  enableButtons();
  turnTicksIntoDialogs();
  nameLanguages();
  [autosave] = all("#draft", HTMLFormElement).map((draft) => new Autosave(draft));
  if (document.querySelector("[data-live]")) setTimeout(refresh, REFRESH_AFTER_MS);
});

// A double click sends a search or its action once.
addEventListener("click", (event) => {
  const button = event.target instanceof Element && event.target.closest("form[action^='/find'] button");
  if (button && event.detail > 1) event.preventDefault();
});

addEventListener("beforeunload", (event) => {
  if (autosave?.isUnsaved) return event.preventDefault();
  // The editor stays on screen until the next page arrives, which would drop what is typed meanwhile.
  document.getElementById("draft")?.addEventListener("input", stayHere, { once: true });
});

// Whatever leaves the editor first waits for the last change to be saved.
addEventListener("click", async (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || !autosave?.isUnsaved || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (await autosave.flush()) link.click();
});

addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement)) return;
  const isDraft = form.id === "draft";
  if (autosave && (isDraft || autosave.isUnsaved)) {
    event.preventDefault();
    if ((await autosave.flush()) && !isDraft) form.requestSubmit(submitter);
  } else if (form.dataset.confirm && !confirm(form.dataset.confirm)) {
    event.preventDefault();
  }
});
