// The tests of one suite share a stack and a browser. They run in turn, because they also share the server's clock.

import "../element.js";
import "../trouble.js";
import "../resending.js";
import "../presses.js";
import "../typing.js";
import "../returning.js";
import "../proof.js";
import "../embedding.js";
import "../catalogues.js";
import "../languages.js";
import "../purposes.js";
import "../applications.js";
import "../challenge.js";
import "../layouts.js";
import "../dialogs.js";
