import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { audit, button, sees } from "./support/browser.js";
import { find, link, signIn } from "./support/console.js";
import { mailServer } from "./support/mail-server.js";
import {
  advanceServerClock,
  backend,
  backendOf,
  database,
  mail,
  newAddress,
  valueOf,
} from "./support/stack.js";
import { waitFor } from "./support/wait.js";

const postal = await backendOf("postal");
const relay = (page) => page.locator("#now").getByRole("listitem").filter({ hasText: "relay" });

/** Lets the server's time pass until the overview's top says this. */
function overviewSays(page, pattern, query = "") {
  return waitFor(`the overview to say ${pattern}`, async () => {
    await advanceServerClock(2);
    await page.goto(`/overview${query}`);
    return pattern.test(await page.locator("#now").innerText());
  });
}

function ends(started, delivery) {
  return waitFor(`the mail to be ${delivery}`, async () => {
    await advanceServerClock(5);
    return valueOf(await postal.session(started.session_token).status()).delivery === delivery;
  });
}

describe("the console tells the truth", () => {
  for (const [fault, reply, shown, headline] of [
    ["answers 450 to everybody", "450 4.7.1 Not now", "450 4.7.1", "Mail of postal is not leaving"],
    ["hangs at RCPT TO", undefined, "Timeout", "Some mail is late"],
  ]) {
    test(`a server that ${fault} is failing, until it works again`, async (t) => {
      const page = await signIn(t, "support", "support");
      await ends(valueOf(await postal.start({ email: newAddress() })), "sent");
      mailServer.recipient = () => reply;
      t.after(mailServer.heal);
      const email = newAddress();
      const started = valueOf(await postal.start({ email }));
      await overviewSays(page, new RegExp(`(${headline}|is not leaving)[^]*${shown}.*\\s+Failing`));
      if (reply) await overviewSays(page, new RegExp(headline));
      await audit(page, "console-overview-one-application-failing");
      await link(page, "Find").click();
      await find(page, email);
      await sees(page, "Your email is delayed");

      mailServer.heal();
      await ends(started, "sent");
      await overviewSays(page, /Mail is leaving[^]*relay\s+It took a mail.*\s+Working/, "?app=postal");
    });
  }

  test("one refused mail is no outage, and another application's send is not this one's", async (t) => {
    const page = await signIn(t, "support", "support");
    const email = newAddress();
    mailServer.mail = (to) => (to === email ? "554 5.7.1 Not this one" : "250 OK");
    t.after(mailServer.heal);
    await ends(valueOf(await postal.start({ email })), "failed");
    await page.goto("/overview?app=postal");
    assert.equal(await page.locator("#now.bad, #now .bad, #now .warn").count(), 0);
    assert.match(await relay(page).innerText(), /Working|Idle/);

    const other = newAddress();
    await advanceServerClock(1000);
    valueOf(await backend.start({ email: other }));
    await mail(other);
    await overviewSays(page, /Mail is leaving/, "?app=default");
    await page.goto("/overview?app=juniper");
    assert.doesNotMatch(await page.locator("#now").innerText(), /Mail is leaving/);
  });

  test("a network's limit shows with its end, and is cleared from the address", async (t) => {
    const page = await signIn(t, "support", "support");
    const [email, client_ip] = [newAddress(), "192.0.2.99"];
    await ends(valueOf(await postal.start({ email: newAddress(), client_ip })), "sent");
    assert.equal((await postal.start({ email, client_ip })).problem.code, "SIGNUP_LIMITED");
    await find(page, email);
    await sees(page, /Please try again on \d+ \w+ at \d\d:\d\d UTC or later/);
    await sees(page, /Refused the last request, and holds until/);
    await audit(page, "console-find-limited");
    await button(page, "Clear the limits").click();
    await sees(page, "Please try again now");
    await ends(valueOf(await postal.start({ email, client_ip })), "sent");
  });

  test("an open overview refreshes, says how old it is, and says when it cannot", async (t) => {
    const page = await signIn(t, "support", "support");
    await page.goto("/overview");
    const age = await page.locator("#age").innerText();
    const shows = (text, meanwhile = async () => {}) =>
      waitFor(text, async () => {
        await meanwhile();
        await page.clock.fastForward(11_000);
        return page.getByText(text).first().isVisible();
      });
    await advanceServerClock(1);
    await database.query(
      "INSERT INTO arrival_troubles VALUES ('mailpit', 'microsoft', 'used', onceword_now())",
    );
    t.after(() => database.query("DELETE FROM arrival_troubles"));
    // The relay may end a trouble that no mail bears out.
    await shows("Some mail is not arriving", () =>
      database.query("UPDATE arrival_troubles SET until = NULL"),
    );
    await sees(page, "to microsoft mailboxes through provider mailpit is used");
    assert.notEqual(await page.locator("#age").innerText(), age);
    await audit(page, "console-overview-trouble");

    await database.query("ALTER TABLE mail_counts RENAME TO hidden_counts");
    t.after(() => database.query("ALTER TABLE hidden_counts RENAME TO mail_counts"));
    await shows("This page is out of date");
  });
});
