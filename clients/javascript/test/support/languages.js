import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";

const FOLDER = new URL("../../languages/", import.meta.url);

/** By language: its sentences, as the repository has them. */
export const CATALOGUES = Object.fromEntries(
  readdirSync(FOLDER).map((file) => [
    basename(file, ".json"),
    JSON.parse(readFileSync(new URL(file, FOLDER))),
  ]),
);
