import { create, setText } from "./dom.js";
import type { Messages } from "./messages.js";

/**
 * The resend button and its wait. The ticking text is outside both the button's name and any live
 * region, so a screen reader speaks once, when the wait ends, and not every second.
 */
export class Countdown {
  readonly button = create("button", { type: "button" });
  readonly timer = create("span", { class: "timer", role: "timer" });
  readonly announcement = create("p", { class: "unseen", role: "status" });
  #tickTimer: number | undefined;

  show(resendAt: number, messages: Messages): void {
    this.stop();
    const leftMs = resendAt - Date.now();
    const isWaiting = leftMs > 0;
    const wasWaiting = this.button.ariaDisabled === "true";
    this.button.ariaDisabled = String(isWaiting);
    setText(this.button, messages("resend"));
    setText(this.timer, messages("resendIn", clockFace(Math.max(0, Math.ceil(leftMs / 1000)))));
    // It keeps its room, so that nothing moves when a wait begins or ends.
    this.timer.style.visibility = isWaiting ? "" : "hidden";
    if (isWaiting) {
      setText(this.announcement, "");
      this.#tickTimer = setTimeout(this.show.bind(this, resendAt, messages), leftMs % 1000 || 1000);
    } else if (wasWaiting) {
      setText(this.announcement, messages("resendReady"));
    }
  }

  stop(): void {
    clearTimeout(this.#tickTimer);
  }

  clear(): void {
    this.stop();
    this.button.ariaDisabled = "false";
    setText(this.announcement, "");
  }
}

/** `0:42`, `12:05` or `3:00:09`. */
function clockFace(seconds: number): string {
  const pad = (part: number) => String(part).padStart(2, "0");
  const hours = Math.floor(seconds / 3600);
  const minutes = Math.floor(seconds / 60) % 60;
  return `${hours ? `${hours}:${pad(minutes)}` : minutes}:${pad(seconds % 60)}`;
}
