// The element, and its types for React's JSX.

import type { DetailedHTMLProps, HTMLAttributes } from "react";
import type {
  ChallengeEvent,
  OncewordVerify,
  RefusedEvent,
  RestartEvent,
  Sentences,
  VerifiedEvent,
} from "./element.js";

export type * from "./element.js";

export interface OncewordVerifyProps extends DetailedHTMLProps<
  HTMLAttributes<OncewordVerify>,
  OncewordVerify
> {
  api?: string | undefined;
  app?: string | undefined;
  messages?: Sentences | undefined;
  /** Empty while the token is on its way. Without it, the element asks for the address. */
  session?: string | undefined;
  name?: string | undefined;
  required?: boolean | undefined;
  onverified?: ((event: VerifiedEvent) => void) | undefined;
  onchallenge?: ((event: ChallengeEvent) => void) | undefined;
  onrestart?: ((event: RestartEvent) => void) | undefined;
  onrefused?: ((event: RefusedEvent) => void) | undefined;
}

declare module "react" {
  // eslint-disable-next-line @typescript-eslint/no-namespace -- React declares its elements in one.
  namespace JSX {
    interface IntrinsicElements {
      "onceword-verify": OncewordVerifyProps;
    }
  }
}
