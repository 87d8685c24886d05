// What a person does with the element, for the tests of the element.

import { button, element, enterCode, host, newPage, sees } from "./browser.js";
import { env, mail, newAddress } from "./stack.js";
import { waitFor } from "./wait.js";

export const START_URL = `${env.ONCEWORD_URL}/v1/signup`;

export const addressInput = (page) => page.getByLabel("Email address");
export const proofOn = (page) => page.locator("onceword-verify").evaluate((element) => element.proof);
export const hasFocus = (target) => target.evaluate((node) => node.matches(":focus"));
export const setLanguage = (page, lang) =>
  page.evaluate((lang) => (document.documentElement.lang = lang), lang);

export async function openAnonymous(t, options) {
  const page = await newPage(t, options);
  await host(page, element());
  return { page, email: newAddress() };
}

export async function start(page, email) {
  await addressInput(page).fill(email);
  await button(page, "Send me a code").click();
}

export async function verify(page, email) {
  await start(page, email);
  await enterCode(page, (await mail(email)).code);
}

/** Lets enough time pass on the page that the next press is not the second half of a double tap. */
export function think(page) {
  return page.clock.fastForward(600);
}

export async function resend(page) {
  await button(page, "Send a new code").click();
  await sees(page, "New code requested");
}

/** Waits until the element has read the status and drawn it. The second read starts only after that. */
export async function readsStatus(page) {
  for (let reads = 0; reads < 2; reads++) {
    let isRead = false;
    const isStatus = (response) =>
      response.url().endsWith("/verification") && response.request().method() === "GET";
    const read = page.waitForResponse(isStatus).finally(() => (isRead = true));
    while (!isRead) {
      await page.clock.fastForward(1000);
      await Promise.race([read, page.waitForTimeout(100)]);
    }
  }
}

/** Stands in for refusals that need an operator or a fault. */
export function refuseWith(page, url, status, code) {
  const json = { status, code, detail: code, retryable: false, trace_id: "4bf92f3577b34da6a3ce929d0e0e4736" };
  return page.route(url, (route) => route.fulfill({ status, json, contentType: "application/problem+json" }));
}

/** Gives the request that `act` causes, which the network holds up. */
export async function hold(page, url, act) {
  let held;
  await page.route(url, (route) => (held = route), { times: 1 });
  await act();
  return waitFor(`a request for ${url}`, () => held);
}
