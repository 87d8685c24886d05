import type { IconName } from "./dom.js";
import type { Screen } from "./flow.js";
import type { Messages } from "./messages/index.js";

interface Headline {
  icon: IconName;
  title: string;
  /** The masked address, where there is one, ends this sentence. */
  lead: string;
}

export function headline(screen: Screen, m: Messages): Headline {
  switch (screen.name) {
    case "loading":
      return { icon: "clock", title: m.loadingTitle, lead: m.loadingLead };
    case "address":
      return { icon: "mail", title: m.addressTitle, lead: m.addressLead };
    case "expired":
      return { icon: "clock", title: m.expiredTitle, lead: m.needsNewCode };
    case "exhausted":
      return { icon: "alert", title: m.exhaustedTitle, lead: m.needsNewCode };
    case "verified":
      return { icon: "check", title: m.verifiedTitle, lead: m.verifiedLead };
    case "ended":
      return { icon: "again", title: m.endedTitle, lead: m[screen.why] };
    case "code": {
      const { delivery } = screen.status;
      if (delivery === "failed") return { icon: "alert", title: m.failedTitle, lead: m.failed };
      const isWaiting = delivery === "queued" || delivery === "delayed";
      return {
        icon: isWaiting ? "clock" : "mail",
        title: m.codeTitle,
        lead: isWaiting ? m[delivery] : m.sent,
      };
    }
  }
}
