// The parts of better-auth's context that the adapter reads. They are declared here, so that the package
// needs no better-auth of its own.

import type { ClientIpOptions } from "../client-ip.js";

export interface User {
  email: string;
  name?: string | null;
  emailVerified?: boolean;
}

type Callback<Data> = (data: Data, request?: Request) => unknown;

export interface AuthOptions {
  emailAndPassword?: {
    resetPasswordTokenExpiresIn?: number;
    onPasswordReset?: Callback<{ user: User }>;
    onExistingUserSignUp?: Callback<{ user: User }>;
  };
  emailVerification?: { afterEmailVerification?: Callback<User> };
  user?: {
    deleteUser?: {
      deleteTokenExpiresIn?: number;
      sendDeleteAccountVerification?: unknown;
      afterDelete?: Callback<User>;
    };
  };
  plugins?: { id: string; options?: PluginOptions }[];
  advanced?: { ipAddress?: ClientIpOptions };
  logger?: { disabled?: boolean };
}

interface PluginOptions {
  expiresIn?: number;
  twoFactorCookieMaxAge?: number;
  otpOptions?: { period?: number };
}

export interface AuthContext {
  options: AuthOptions;
  logger: { error: (message: string) => void };
  adapter: {
    count: (query: { model: string; where: { field: string; value: string }[] }) => Promise<number>;
  };
  internalAdapter: { findUserByEmail: (email: string) => Promise<{ user: User } | null> };
  /** Waits, unless the application has set `advanced.backgroundTasks`. */
  runInBackgroundOrAwait: (task: Promise<unknown>) => unknown;
  session?: object | null;
  newSession?: { user: User } | null;
  returned?: { user?: User; invitation?: { email: string } } | null;
}

/** One call of an endpoint, over HTTP or through `auth.api`. */
export interface Call {
  context: AuthContext;
  path?: string;
  headers?: Headers | undefined;
  request?: Request | undefined;
}

interface SharedState {
  context: { endpointContextAsyncStorage?: { getStore: () => Call | undefined } };
}

/**
 * The call that is running, from the state that all copies of better-auth share. Most callbacks get only
 * the `Request`, and a call through `auth.api`, as from a server action, has headers but no `Request`.
 */
export function currentCall(): Call | undefined {
  const shared = (globalThis as Record<symbol, SharedState | undefined>)[Symbol.for("better-auth:global")];
  return shared?.context.endpointContextAsyncStorage?.getStore();
}

export function pluginOptions({ context }: Call, id: string): PluginOptions {
  return context.options.plugins?.find((plugin) => plugin.id === id)?.options ?? {};
}
