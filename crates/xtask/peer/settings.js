// What `crates/xtask/src/bench/better_auth.rs` passes in.

/** @param {string} name */
function variable(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

export const settings = {
  port: Number(variable("PORT")),
  secret: variable("SECRET"),
  databaseUrl: variable("DATABASE_URL"),
  providerUrl: variable("PROVIDER_URL"),
  mailBytes: Number(variable("MAIL_BYTES")),
};
