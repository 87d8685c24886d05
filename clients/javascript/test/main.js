// One process for all the tests, so that they share one stack and one browser. They run in turn,
// because they also share the server's clock.

import "./client.js";
import "./events.js";
import "./package.js";
import "./example.js";
import "./example-races.js";
import "./example-outages.js";
import "./example-address.js";
import "./element.js";
import "./trouble.js";
import "./presses.js";
import "./typing.js";
import "./returning.js";
import "./proof.js";
import "./embedding.js";
import "./catalogues.js";
import "./languages.js";
import "./purposes.js";
import "./applications.js";
import "./challenge.js";
import "./layouts.js";
import "./guide.js";
import "./mail.js";
import "./console-sign-in.js";
import "./console-support.js";
import "./console-templates.js";
