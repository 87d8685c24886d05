// What every page gains with a script: dialogs, copying a reply, names for languages, choices that need no button,
// and an overview that refreshes. It is served as one file with editor.js, and runs before the body is parsed, so on
// a slow network nothing can be typed or pressed without it.

"use strict";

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

const LANGUAGE_NAMES = new Intl.DisplayNames("en", {
  type: "language",
  languageDisplay: "standard",
  fallback: "none",
});

/**
 * A version may spell a tag in a way that the browser refuses. It then stays as it is.
 * @param {string} tag
 */
function nameOfLanguage(tag) {
  return (/^[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2})?$/.test(tag) && LANGUAGE_NAMES.of(tag)) || tag;
}

/** @param {Element} parent */
function sortByText(parent) {
  parent.append(...[...parent.children].sort((a, b) => a.textContent.localeCompare(b.textContent)));
}

function nameLanguages() {
  for (const tag of all("[data-language]", HTMLElement)) tag.textContent = nameOfLanguage(tag.textContent);
}

function sortLanguages() {
  all(".chips:has([data-language])", HTMLElement).forEach(sortByText);
  for (const select of all("select[name=locale]", HTMLSelectElement)) {
    const { value } = select;
    for (const option of select.options) option.text = nameOfLanguage(option.value);
    sortByText(select);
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

addEventListener("DOMContentLoaded", () => {
  enableButtons();
  turnTicksIntoDialogs();
  nameLanguages();
  sortLanguages();
  for (const button of all("[data-choosers] button", HTMLButtonElement)) button.hidden = true;
  if (document.querySelector("[data-live]")) setTimeout(refresh, REFRESH_AFTER_MS);
  // A keyboard goes on in the list in which it has just chosen.
  document.getElementById(sessionStorage.getItem("chooser") ?? "")?.focus({ preventScroll: true });
  sessionStorage.removeItem("chooser");
});

addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement && target.form?.hasAttribute("data-choosers"))) return;
  sessionStorage.setItem("chooser", target.id);
  target.form.requestSubmit();
});

// A double click sends a form once.
addEventListener("click", (event) => {
  const button = event.target instanceof Element && event.target.closest("form[method=post] button");
  if (button && event.detail > 1) event.preventDefault();
});

addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLFormElement && event.target.dataset.confirm;
  if (question && !event.defaultPrevented && !confirm(question)) event.preventDefault();
});
