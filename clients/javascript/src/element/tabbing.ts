// A dialog's focus trap does not look into shadow trees. To a trap the element is therefore one control,
// like a date input: the trap hears only the Tab that leaves it, and wraps around by calling its `focus()`.

export class Tabbing {
  readonly #root: ShadowRoot;
  /** The Tab that the page and the browser are handling now. */
  #press: KeyboardEvent | undefined;

  constructor(root: ShadowRoot) {
    this.#root = root;
    root.addEventListener("keydown", (press) => {
      if (!isTab(press) || press.defaultPrevented) return;
      // A trap may compare the event's innermost target with its last control, so the host has to be that target.
      press.stopPropagation();
      if (!root.host.dispatchEvent(new KeyboardEvent("keydown", press))) press.preventDefault();
    });
  }

  /** Where a trap's `focus()` has to land: Tab enters at the first control, and Shift+Tab at the last. */
  get entry(): HTMLElement | undefined {
    return this.#press && this.#controls.at(this.#press.shiftKey ? -1 : 0);
  }

  start(): void {
    // This is how traps find controls. It adds no stop, because the host delegates its focus.
    if (!this.#root.host.hasAttribute("tabindex")) this.#root.host.setAttribute("tabindex", "0");
    // At the window, to come before a trap that captures at the document.
    addEventListener("keydown", this.#keepInnerTab, true);
  }

  stop(): void {
    removeEventListener("keydown", this.#keepInnerTab, true);
  }

  get #controls(): HTMLElement[] {
    const all = this.#root.querySelectorAll<HTMLElement>("input, button");
    return [...all].filter((control) => control.checkVisibility({ visibilityProperty: true }));
  }

  readonly #keepInnerTab = (press: KeyboardEvent): void => {
    if (!isTab(press)) return;
    this.#press = press;
    setTimeout(() => press === this.#press && (this.#press = undefined));
    const focused = this.#root.activeElement as HTMLElement | null;
    if (!focused) return;
    const controls = this.#controls;
    // The heading, which comes before them all, is at -1.
    const place = controls.indexOf(focused);
    if (controls[place + (press.shiftKey ? -1 : 1)]) press.stopPropagation();
  };
}

function isTab(event: Event): event is KeyboardEvent {
  return (event as KeyboardEvent).key === "Tab";
}
