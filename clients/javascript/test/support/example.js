// The steps that a person takes in the example application.

import { button, enterCode, newPage, sees } from "./browser.js";
import { env, mail, newAddress } from "./stack.js";

export const PASSWORD = "a first long password";
export const NEW_PASSWORD = "a second long password";

export async function submit(page, fields, name) {
  for (const [label, value] of Object.entries(fields)) {
    // In Firefox, Playwright's `fill` adds to what an email field holds.
    await page.getByLabel(label).clear();
    await page.getByLabel(label).fill(value);
  }
  await Promise.all([page.waitForEvent("load"), button(page, name).click()]);
}

export async function askForCode(page, email) {
  await page.goto("/signup");
  await submit(page, { "Email address": email }, "Send me a code");
}

/** Ends on the page that asks for a password. */
export async function verify(page, email) {
  await askForCode(page, email);
  await enterCode(page, (await mail(email)).code);
  await sees(page, `${email} is verified`);
}

export async function signIn(page, email, password) {
  await page.goto("/signin");
  await submit(page, { "Email address": email, Password: password }, "Sign in");
}

export async function signUp(t, options) {
  const page = await newPage(t, options);
  const email = newAddress();
  await verify(page, email);
  await submit(page, { "New password": PASSWORD }, "Create account");
  return { page, email };
}

export async function askForLink(page, email) {
  await page.goto("/forgot");
  await submit(page, { "Email address": email }, "Send me a link");
}

/** All that the browser gets from the forgot-password form. */
export async function forget(page, email) {
  const answer = page.waitForResponse((response) => response.request().method() === "POST");
  await askForLink(page, email);
  const headers = { ...(await (await answer).allHeaders()), date: "" };
  return { status: (await answer).status(), headers, url: page.url(), html: await page.content() };
}

/** A new account, with its reset form on screen. Its next mail is the third. */
export async function openReset(t, options) {
  const { page, email } = await signUp(t, options);
  await askForLink(page, email);
  const { link } = await mail(email, 2);
  await page.goto(link);
  return { page, email, link };
}

/** The form on screen, as the browser would send it. */
export function formOn(page) {
  return page.evaluate(() => ({
    url: document.forms[0].action,
    fields: [...new FormData(document.forms[0])],
  }));
}

export function post(path, form, headers = {}) {
  return fetch(new URL(path, env.DEMO_URL), {
    method: "POST",
    body: new URLSearchParams(form),
    headers,
    redirect: "manual",
  });
}
