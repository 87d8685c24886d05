// Makes better-auth's tables, serves it from two workers, and prints "ready" once both listen.

import cluster from "node:cluster";
import { once } from "node:events";
import { createServer } from "node:http";

import { betterAuth } from "better-auth";
import { getMigrations } from "better-auth/db/migration";
import { toNodeHandler } from "better-auth/node";

import { options } from "./auth.js";
import { settings } from "./settings.js";

const WORKERS = 2;

if (cluster.isPrimary) {
  const { runMigrations } = await getMigrations(options);
  await runMigrations();
  await options.database.end();
  // A figure from fewer workers would be unfair.
  cluster.on("exit", () => process.exit(1));
  await Promise.all(Array.from({ length: WORKERS }, () => once(cluster.fork(), "listening")));
  console.log("ready");
} else {
  createServer(toNodeHandler(betterAuth(options))).listen(settings.port, "127.0.0.1");
}
