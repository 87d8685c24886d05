// The tests of one suite share a stack and a browser. They run in turn, because they also share the server's clock.

import "../mail.js";
import "../console-sign-in.js";
import "../console-support.js";
import "../console-truth.js";
import "../console-templates.js";
import "../console-branding.js";
import "../console-providers.js";
import "../console-https.js";
