// These tests need no stack. In another suite they would end before it is up, and Node would then run its `after` hooks.

import "../frameworks/mapping.js";
