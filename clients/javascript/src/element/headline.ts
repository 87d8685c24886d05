import type { IconName } from "./dom.js";
import { hasFailed } from "./handover.js";
import type { Messages } from "./messages.js";
import { isUndelivered, type State, type Status } from "./state.js";

interface Headline {
  icon: IconName;
  title: string;
  /** On a screen that has an address, it goes where this says `{address}`, else at the end. */
  lead: string;
  advice?: string;
}

export function headline({ screen, handover }: State, m: Messages): Headline {
  const undelivered = ({ sends_left, domain_takes_no_mail }: Status): Headline => ({
    icon: "alert",
    title: m("failedTitle"),
    lead: m("failed"),
    advice: m(domain_takes_no_mail ? "invalidAddress" : sends_left ? "failedAdvice" : "locked"),
  });
  switch (screen.name) {
    case "loading":
      return { icon: "clock", title: m("loadingTitle"), lead: m("loadingLead") };
    case "address":
      return { icon: "mail", title: m("addressTitle"), lead: m("addressLead") };
    case "expired":
      if (isUndelivered(screen.status) || !["sent", "delivered"].includes(screen.status.delivery))
        return undelivered(screen.status);
      return { icon: "clock", title: m("expiredTitle"), lead: m("needsNewCode") };
    case "exhausted":
      return { icon: "alert", title: m("exhaustedTitle"), lead: m("needsNewCode") };
    case "verified":
      if (hasFailed(handover)) return { icon: "alert", title: m("unfinishedTitle"), lead: m("verifiedLead") };
      return { icon: "check", title: m("verifiedTitle"), lead: m("verifiedLead") };
    case "ended":
      if (screen.why === "used") return { icon: "check", title: m("verifiedTitle"), lead: m("used") };
      return { icon: "again", title: m("endedTitle"), lead: m(screen.why) };
    case "code": {
      const { delivery } = screen.status;
      if (isUndelivered(screen.status)) return undelivered(screen.status);
      const isWaiting = delivery === "queued" || delivery === "delayed";
      return {
        icon: isWaiting ? "clock" : "mail",
        title: m("codeTitle"),
        lead: isWaiting ? m(delivery) : m("sent"),
      };
    }
  }
}
