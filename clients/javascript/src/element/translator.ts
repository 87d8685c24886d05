// Fetches the one language that the element shows. Only English is in the bundle.

import { IN_ENGLISH, type Sentences, type Translation } from "./messages.js";
import { pause } from "./polling.js";

/** After this long the element shows English, until the file comes. */
const PATIENCE_MS = 2000;
/** A request that hangs for this long has failed. */
const TIMEOUT_MS = 10_000;
/** A failed request is repeated after 1, 4 and 16 seconds, which may reach another replica. */
const FIRST_WAIT_MS = 1000;
const LAST_WAIT_MS = 16_000;

/** By URL, for the whole page, so that a remount draws at once. */
const fetched = new Map<string, Translation>();

export class Translator {
  /** Not set while the first language is awaited. A later one leaves the last on screen meanwhile. */
  current: Translation | undefined;
  readonly #onChange: () => void;
  #wantedUrl: string | undefined;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  want(locale: string, apiUrl: string): void {
    const url = `${apiUrl.replace(/\/$/, "")}/v1/languages/${locale}.json`;
    if (url === this.#wantedUrl) return;
    this.#wantedUrl = url;
    const ready = locale === IN_ENGLISH.locale ? IN_ENGLISH : fetched.get(url);
    if (ready) this.current = ready;
    else void this.#fetch(locale, url);
  }

  /** Makes the next `want` ask again for a file that has not come. */
  forgetFailure(): void {
    this.#wantedUrl = undefined;
  }

  async #fetch(locale: string, url: string, waitMs = FIRST_WAIT_MS): Promise<void> {
    const showBest = () => {
      if (url !== this.#wantedUrl) return;
      this.current = fetched.get(url) ?? IN_ENGLISH;
      this.#onChange();
    };
    const timer = setTimeout(showBest, PATIENCE_MS);
    try {
      const response = await fetch(url, { credentials: "omit", signal: AbortSignal.timeout(TIMEOUT_MS) });
      const sentences = (await response.json()) as Sentences;
      // Whatever else a proxy answers with is no catalogue.
      if (!sentences.start) throw new Error(`HTTP ${response.status}`);
      fetched.set(url, { locale, sentences });
    } catch (fault) {
      const again = () => (url === this.#wantedUrl ? this.#fetch(locale, url, waitMs * 4) : undefined);
      if (waitMs > LAST_WAIT_MS) console.error(`onceword-verify: ${url}`, fault);
      else void pause(waitMs).then(again);
    }
    clearTimeout(timer);
    showBest();
  }
}
