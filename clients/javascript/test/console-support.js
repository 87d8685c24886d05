import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, button, sees } from "./support/browser.js";
import { find, link, signIn } from "./support/console.js";
import { advanceServerClock, backend, database, gate, mail, newAddress, valueOf } from "./support/stack.js";
import { waitFor } from "./support/wait.js";

/** Mailpit reports nothing by webhook, so this writes what a report of a hard bounce would. */
async function bounce(signupId) {
  await waitFor("the mail to be accepted", async () => {
    const { rowCount } = await database.query(
      `WITH bounced AS (
         UPDATE messages SET state = 'bounced', reason = 'hard_bounce', revision = revision + 1
         WHERE signup_id = $1 AND state = 'accepted' RETURNING *
       ), trail AS (
         INSERT INTO message_events (message_id, revision, at, state, reason)
         SELECT id, revision, onceword_now(), state, reason FROM bounced
       )
       INSERT INTO suppressions
       SELECT recipient_hash, true, reason, onceword_now(), onceword_now() + interval '7 days' FROM bounced`,
      [signupId],
    );
    return rowCount;
  });
}

/** 2,000 mails of the last day for `guarded`, which has few others, and then a fresh count of every hour. */
const A_DAY_OF_MAIL = `
  CREATE TEMPORARY TABLE day AS
  SELECT n, gen_random_uuid() AS id, CASE WHEN n % 5 > 0 THEN gen_random_uuid() END AS signup_id,
    onceword_now() - interval '20 min' - (n / 2000.0 + sin(n / 2000.0 * 2 * pi()) / 9) * interval '22 h' AS at,
    CASE WHEN n % 200 = 1 THEN 'rejected' WHEN n % 50 = 2 THEN 'bounced' ELSE 'delivered' END AS state
  FROM generate_series(1, 2000) n;
  INSERT INTO messages (id, app, kind, signup_id, policy_version, template_version, sender_domain, recipient_hash,
    is_resend, created_at, expires_at, state, provider)
  SELECT id, 'guarded', CASE WHEN signup_id IS NULL THEN 'password_reset' ELSE 'signup' END, signup_id, '', 'day-1', '',
    '', n % 20 = 3, at, at + interval '10 min', state, 'mailpit' FROM day;
  INSERT INTO message_events (message_id, revision, at, state, disposition)
  SELECT id, 1, at + CASE WHEN n % 25 = 0 THEN interval '4 s' ELSE interval '0.2 s' END, 'accepted', 'accepted' FROM day;
  INSERT INTO signups (id, sealed, recipient_hash, anonymous, locale, token_key_id, session_expires_at, keep_until,
    code_length, code_label, code_issued_at, code_expires_at, message_id, verified_at)
  SELECT signup_id, '', '', false, 'en', '', at, at + interval '2 days', 8, '', at, at, id,
    CASE WHEN state = 'delivered' AND n % 8 <> 3 THEN at END FROM day WHERE signup_id IS NOT NULL;
  INSERT INTO refusals (at, app, route, layer, code, policy_version)
  SELECT at, 'guarded', '', CASE WHEN n % 3 = 0 THEN 'request' ELSE 'policy' END, '', '' FROM day WHERE n % 40 = 0;
  DELETE FROM counted_hours WHERE hour > onceword_now() - interval '25 h'`;

const figure = (page, name) => page.locator(`[data-figure=${name}]`).textContent();

describe("the console for support", () => {
  test("a bounce is explained in a customer's words, and its suppression and limit are lifted there", async (t) => {
    const page = await signIn(t, "support", "support", {
      permissions: ["clipboard-read", "clipboard-write"],
    });
    const urls = [];
    page.on("request", (request) => urls.push(decodeURIComponent(request.url())));
    await audit(page, "console-find-empty");
    const email = newAddress();
    let started;
    for (let number = 1; number <= 5; number++) {
      await advanceServerClock(20);
      started = valueOf(await backend.start({ email }));
      await mail(email, number);
    }
    await bounce(started.signup_id);

    await find(page, ` Ana <${email.toUpperCase()}> `);
    await sees(page, "Your mail provider told us that this address does not exist");
    await sees(page, "5 of 5");
    assert(!(await page.content()).includes((await mail(email, 5)).code));
    await audit(page, "console-find-bounced");
    await button(page, "Copy the reply").click();
    await button(page, "Copied").waitFor();
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /^Your mail provider told us/);

    await sees(page, email);
    const entries = "SELECT count(*)::int FROM console_log WHERE action <> 'signed in'";
    const logged = async () => (await database.query(entries)).rows[0].count;
    const before = await logged();
    await button(page, "Lift the suppression").dblclick();
    await sees(page, "The suppression is lifted");
    await sees(page, "we have unblocked it");
    await page.reload();
    await sees(page, "The suppression is lifted");
    await page.goBack();
    await sees(page, "we have unblocked it");
    assert.equal(await logged(), before + 1);
    assert.equal((await backend.start({ email })).problem.code, "SIGNUP_LIMITED");
    await button(page, "Clear the limits").click();
    await sees(page, "The limits are cleared");
    await advanceServerClock(20);
    const { signup_id } = valueOf(await backend.start({ email }));
    await mail(email, 6);
    await waitFor("the verdict", async () => {
      await find(page, `"${signup_id}",`);
      return page.getByText("We sent your email").count();
    });

    await link(page, "Log").click();
    await sees(page, "support@example.com lifted the suppression of a***@example.com");
    await sees(page, "support@example.com cleared the limits of");
    await audit(page, "console-log");
    assert.deepEqual(
      urls.filter((url) => url.includes("@")),
      [],
    );
  });

  test("what is not known, or is no address, gets a clear answer and stays text", async (t) => {
    const page = await signIn(t, "support", "support");
    await find(page, newAddress());
    await sees(page, "We have no recent request for this address");
    await audit(page, "console-find-nothing");
    await find(page, "<b>48213907</b>");
    await sees(page, "Nothing has this id");
    assert(!(await page.content()).includes("48213907"));
    await find(page, "ana@example");
    await sees(page, "That is not an e-mail address");
    await audit(page, "console-find-invalid");

    valueOf(await backend.start({ email: newAddress(), client_ip: "192.0.2.7" }));
    await find(page, "192.0.2.7");
    await button(page, "Clear the limits").click();
    await sees(page, "No limit is in use for this IP address");
  });

  test("the overview shows nothing, then a known day, and then mail that does not leave", async (t) => {
    const page = await signIn(t, "support", "support");
    await page.goto("/overview?app=zephyr&kind=email_changed");
    await sees(page, "No mail was requested in this period");
    assert.equal(await figure(page, "delivered"), "Not known");
    await audit(page, "console-overview-empty");

    await database.query(A_DAY_OF_MAIL);
    await waitFor("the count", async () => {
      await page.goto("/overview?app=guarded&version=day-1");
      return (await figure(page, "requested")) === "2,000";
    });
    const figures = await Promise.all(["sent", "delivered", "verified"].map((name) => figure(page, name)));
    assert.deepEqual(figures, ["1,990", "1,950", "1,350"]);
    await audit(page, "console-overview-full");
    assert.match(await page.locator("#mailboxes tbody").innerText(), /^other\s+1,99\d\s+1,950\s+40\s+1,35\d/);
    // In one step, because the page refreshes itself.
    const edges = await page
      .locator("#groups td, #mailboxes td")
      .evaluateAll((cells) => cells.map((cell) => cell.getBoundingClientRect().right));
    assert(
      edges.length > 0 && Math.max(...edges) <= page.viewportSize().width,
      "a figure is off a phone's screen",
    );
    await page.getByLabel("Kind of mail").selectOption("Password reset");
    await page.getByLabel("Period").selectOption("Last 30 days");
    await Promise.all([page.waitForEvent("load"), button(page, "Show").click()]);
    assert.equal(await figure(page, "requested"), "400");

    const email = newAddress();
    gate.set(email, () => 401);
    t.after(() => gate.delete(email));
    const { session_token } = valueOf(await backend.start({ email }));
    await advanceServerClock(90);
    await waitFor("the provider to fail", async () => {
      await page.goto("/overview?app=default");
      return page.getByText("Failing", { exact: true }).count();
    });
    await sees(page, "Mail is not leaving");
    await audit(page, "console-overview-failing");
    await link(page, "Find").click();
    await find(page, `Email: ${email}.`);
    await sees(page, "Your email is delayed. This is a problem on our side");
    await audit(page, "console-find-delayed");

    gate.delete(email);
    await waitFor("the mail to leave", async () => {
      await advanceServerClock(10);
      return valueOf(await backend.session(session_token).status()).delivery === "sent";
    });
  });

  test("a failing database is said plainly", async (t) => {
    const page = await signIn(t, "support", "support");
    await database.query("ALTER TABLE mail_counts RENAME TO hidden_counts");
    t.after(() => database.query("ALTER TABLE hidden_counts RENAME TO mail_counts"));
    await link(page, "Overview").click();
    await sees(page, "The database refused the request");
    await audit(page, "console-database-failing");
  });
});
