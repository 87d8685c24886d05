// Which language the element speaks: the page's where it stands, which shadow trees inherit from their hosts.

import { LANGUAGES } from "./catalogue.js";

/** Where CLDR has Portuguese written as in Portugal. */
const AS_IN_PORTUGAL = /AO|CH|CV|FR|GQ|GW|LU|MO|MZ|PT|ST|TL/;

function match(wanted: string): string | undefined {
  const [tag] = /^[a-z]{2,3}(-[a-z]{4})?(-[a-z]{2})?\b/i.exec(wanted.trim().replaceAll("_", "-")) ?? [];
  if (!tag) return undefined;
  // With the script and region that CLDR expects, and today's code for an old one such as `iw`.
  const { language, script, region = "" } = new Intl.Locale(tag).maximize();
  if (language === "zh") return script === "Hant" ? "zh-Hant" : "zh-Hans";
  if (language === "pt") return AS_IN_PORTUGAL.test(region) ? "pt-PT" : "pt-BR";
  if (language === "no" || language === "nn") return "nb";
  return LANGUAGES.includes(language) ? language : undefined;
}

/** The first of the page's language and the browser's languages that there is a file for; else English. */
export function chooseLanguage(element: Element): string {
  return [pageLanguage(element) ?? "", ...navigator.languages].map(match).find(Boolean) ?? "en";
}

/** The element, and the host of each shadow tree that it is in, from the inside out. */
function* hostsOf(element: Element): Generator<Element> {
  yield element;
  const root = element.getRootNode();
  if (root instanceof ShadowRoot) yield* hostsOf(root.host);
}

export function pageLanguage(element: Element): string | undefined {
  const nearest = [...hostsOf(element)].map((host) => host.closest("[lang]")).find(Boolean);
  return nearest?.getAttribute("lang") || undefined;
}

/** Calls `onChange` whenever a `lang` in the page changes, until the observer is disconnected. */
export function watchLanguage(element: Element, onChange: () => void): MutationObserver {
  const observer = new MutationObserver(onChange);
  for (const host of hostsOf(element)) {
    observer.observe(host.getRootNode(), { subtree: true, attributeFilter: ["lang"] });
  }
  return observer;
}
