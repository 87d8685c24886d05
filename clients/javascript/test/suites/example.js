// The tests of one suite share a stack and a browser. They run in turn, because they also share the server's clock.

import "../client.js";
import "../events.js";
import "../package.js";
import "../frameworks/better-auth.js";
import "../frameworks/better-auth-options.js";
import "../frameworks/better-auth-failures.js";
import "../frameworks/authjs.js";
import "../frameworks/kratos.js";
import "../example.js";
import "../example-races.js";
import "../example-outages.js";
import "../example-address.js";
import "../guide.js";
