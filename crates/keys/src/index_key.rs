//! The long-lived `index` key: hashes by which rows are found without storing what they stand for.

use onceword_contracts::{Address, AppName, Secret};

use crate::Key;

/// The key id and 128 bits: no collision in practice, and small index entries.
const HASH_BYTES: usize = 20;

pub struct IndexKey(pub Key);

impl IndexKey {
    /// Gives hashes that find no row of another application. Those of `default` are this key's own.
    pub fn for_app(&self, app: &AppName) -> Self {
        Self(self.0.for_app(app))
    }

    pub fn recipient(&self, address: &Address) -> Vec<u8> {
        self.hash("recipient", &[address.canonical().expose().as_bytes()])
    }

    /// Shared by all `+tags` of an address.
    pub fn mailbox(&self, address: &Address) -> Vec<u8> {
        self.hash("mailbox", &[address.untagged().expose().as_bytes()])
    }

    /// An IPv4 address, or the /64 of an IPv6 address.
    pub fn network(&self, ip: std::net::IpAddr) -> Vec<u8> {
        match ip.to_canonical() {
            std::net::IpAddr::V4(ip) => self.hash("network", &[&ip.octets()]),
            std::net::IpAddr::V6(ip) => self.hash("network", &[&ip.octets()[..8]]),
        }
    }

    pub fn mailbox_and_network(&self, address: &Address, ip: std::net::IpAddr) -> Vec<u8> {
        self.hash("mailbox and network", &[&self.mailbox(address), &self.network(ip)])
    }

    pub fn user(&self, user_id: &Secret) -> Vec<u8> {
        self.hash("user", &[user_id.expose().as_bytes()])
    }

    pub fn idempotency_key(&self, route: &str, scope: &[u8], key: &Secret) -> Vec<u8> {
        self.hash("idempotency key", &[route.as_bytes(), scope, key.expose().as_bytes()])
    }

    /// Salted with the key's digest, so that equal requests under different keys do not look equal.
    pub fn fingerprint(&self, key_digest: &[u8], content: &[u8]) -> Vec<u8> {
        self.hash("fingerprint", &[key_digest, content])
    }

    /// A stable number below 100 for an address, independent for each `experiment`.
    pub fn percentile(&self, experiment: &str, address: &Address) -> u8 {
        let canonical = address.canonical();
        let [a, b, c, d, ..] = self.0.mac("cohort", &[experiment.as_bytes(), canonical.expose().as_bytes()]);
        (u32::from_be_bytes([a, b, c, d]) % 100) as u8
    }

    /// Whether an address is in the cohort of new signups. Raising `percent` only adds addresses.
    pub fn admits(&self, address: &Address, percent: i32) -> bool {
        percent == 100 || i32::from(self.percentile("admission", address)) < percent
    }

    fn hash(&self, purpose: &str, parts: &[&[u8]]) -> Vec<u8> {
        let mut digest = self.0.digest(purpose, parts);
        digest.truncate(HASH_BYTES);
        digest
    }
}
