// Rewrites ../fixtures/providers/sdk from the modules in sdks/. Every request goes to loopback.

import { readdir, readFile, writeFile } from "node:fs/promises";
import { basename } from "node:path";

import { attempt, mail } from "./sample.js";

/** @param {string} path */
const near = (path) => new URL(path, import.meta.url);

const { dependencies } = JSON.parse(await readFile(near("package.json"), "utf8"));
const [pythonPackage, pythonVersion] = (await readFile(near("requirements.txt"), "utf8")).trim().split("==");
const versions = { ...dependencies, [`${pythonPackage} (Python)`]: pythonVersion };

for (const file of await readdir(near("sdks"))) {
  const { packages, fixture } = await import(`./sdks/${file}`);
  const sdks = Object.fromEntries(packages.map((/** @type {string} */ name) => [name, versions[name]]));
  const json = JSON.stringify({ sdks, mail, attempt, ...(await fixture()) }, null, 2);
  await writeFile(near(`../fixtures/providers/sdk/${basename(file, ".js")}.json`), `${json}\n`);
}
