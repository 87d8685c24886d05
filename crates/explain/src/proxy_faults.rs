//! What the last day's anonymous starts show to be wrong with the proxy before the api.

use onceword_contracts::AppName;
use onceword_domain::quotas::Counter;
use onceword_store::quotas::{self, whole_application};
use onceword_store::{Connection, Result};

/// A sentence or two for each fault.
pub fn proxy_faults(conn: &mut Connection, app: &AppName) -> Result<Vec<String>> {
    let now = onceword_store::now(conn)?;
    let counters = quotas::read(conn, &[&whole_application(app)])?;
    let running = counters.iter().filter(|(_, usage)| usage.day_sends > 0 && now < usage.day_ends_at);
    let faults = running.filter_map(|(id, usage)| {
        let fault = match id.counter {
            Counter::UnnamedClient => {
                "came from a trusted proxy that named no client, or none that could be read, and counted against \
                 no IP quota. Have the proxy send IP addresses in X-Forwarded-For, and keep your clients' own \
                 networks out of api.trusted_proxies"
            }
            Counter::UntrustedProxy => {
                "came with a forwarding header from a peer that api.trusted_proxies does not list. If that peer is \
                 your proxy, list it: until then, everyone behind it shares one IP quota"
            }
            _ => return None,
        };
        let starts = if usage.day_sends == 1 { "start" } else { "starts" };
        Some(format!("In the last day, {} anonymous {starts} {fault}.", usage.day_sends))
    });
    Ok(faults.collect())
}
