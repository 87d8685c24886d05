// The steps of an editor, through the console's screens alone.

import { button, sees } from "./browser.js";
import { CONSOLE_URL, link, signIn } from "./console.js";
import { backendOf, mail, newAddress, valueOf } from "./stack.js";

export const editors = (t) => Promise.all(["author", "second"].map((name) => signIn(t, name, "editor")));
export const preview = (page, title = "The mail") => page.frameLocator(`iframe[title="${title}"]`);
export const field = (page, name) => page.getByRole("textbox", { name, exact: true });
export const saved = (page) => page.getByRole("status").getByText("Saved", { exact: true }).waitFor();

/** Does what leads to another page, and waits for that. */
export const onward = (page, step) => Promise.all([page.waitForEvent("load"), step]);
export const open = (page, name) => onward(page, link(page, name).click());
export const press = (page, name) => onward(page, button(page, name).click());
export const choose = (page, label, option) =>
  onward(page, page.getByRole("combobox", { name: label, exact: true }).selectOption(option));

export async function pressAndAgree(page, name) {
  page.once("dialog", (dialog) => dialog.accept());
  await press(page, name);
}

/** Waits until the field is marked, and says this. */
export async function refusedAt(page, name, text) {
  const marked = page.locator(".field", { has: field(page, name).and(page.locator("[aria-invalid=true]")) });
  await marked.getByText(text).first().waitFor();
}

export async function begin(page, app, name) {
  await page.goto(`${CONSOLE_URL}/templates?app=${app}`);
  await page.getByLabel("Name of the new version").fill(name);
  await press(page, "Begin a draft");
}

export async function draftOf(page, version, name) {
  await page.goto(CONSOLE_URL + version);
  await page.getByLabel("Name of the new version").fill(name);
  await press(page, "Copy");
}

export async function discard(page) {
  await page.goto(page.url().replace("/review", ""));
  await pressAndAgree(page, "Discard");
  await sees(page, "The draft is discarded");
}

/** `second` is then on the version's page. */
export async function approveAndPublish(author, second) {
  if (!author.url().includes("/review")) await open(author, "Review and publish");
  await second.goto(author.url());
  await press(second, "Approve this content");
  await press(second, "Publish");
}

export async function rollOut(page) {
  await page.getByLabel("Share of recipients").fill("100");
  await press(page, "Roll out");
}

export async function rollBack(page) {
  await onward(page, page.getByRole("button", { name: "Roll back to" }).click());
  await sees(page, "Rolled back");
}

/** The real mail of a signup. */
export async function signupMail(app, locale) {
  const email = newAddress();
  valueOf(await (await backendOf(app, "signup")).start({ email, locale }));
  return mail(email);
}

/** The real mail of another system's code. */
export async function signInMail(app, locale) {
  const to = newAddress();
  const message = { kind: "sign_in", to, code: "123456", expires_in: 600, locale };
  valueOf(await (await backendOf(app, "send")).sendMessage(message));
  return mail(to);
}
