// An answer can come between the two halves of a double tap, and put another control under the finger.

/** The usual system setting for a double click, and shorter than reading a new screen. */
const REPEAT_MS = 500;
/** Less than the distance between two controls. */
const REPEAT_PX = 30;

type Press = Pick<MouseEvent, "timeStamp" | "clientX" | "clientY">;

/** Makes one press of a double tap, a double click, a doubled Enter or a held key, anywhere in the card. */
export function ignoreRepeatedPresses(card: HTMLElement): void {
  let last: Press | undefined;
  let releaseTimer: number | undefined;
  // A key's click has no position, so two of those are at the same place.
  const isRepeat = (press: MouseEvent) =>
    last !== undefined &&
    press.timeStamp - last.timeStamp < REPEAT_MS &&
    Math.hypot(press.clientX - last.clientX, press.clientY - last.clientY) < REPEAT_PX;

  const remember = ({ timeStamp, clientX, clientY }: Press) => (last = { timeStamp, clientX, clientY });

  const onClick = (press: MouseEvent) => {
    if (isRepeat(press)) {
      press.preventDefault();
      press.stopPropagation();
      remember(press);
    } else if (press.target instanceof HTMLButtonElement) {
      remember(press);
      // If the card shrank now, the second tap would land on the page behind or below it.
      card.style.minHeight = getComputedStyle(card).height;
      clearTimeout(releaseTimer);
      releaseTimer = setTimeout(() => (card.style.minHeight = ""), REPEAT_MS);
    }
  };
  card.addEventListener("click", onClick, { capture: true });
  card.addEventListener("mousedown", (press) => {
    // Keeps the focus where the first press put it.
    if (isRepeat(press)) press.preventDefault();
  });
  card.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  });
  // A Tab's keydown does not get this far (tabbing.ts).
  card.addEventListener("keyup", (event) => {
    if (event.key === "Tab") last = undefined;
  });
  card.addEventListener("input", () => (last = undefined));
}
