//! What several programs must agree on. Nothing here speaks HTTP, prints or sleeps.

mod blocked_domains;
mod endings;
mod proxy_faults;
mod request_content;
mod sample;
mod suppression;
mod template_cache;

pub mod built_in_templates;
pub mod doubt;
pub mod explain;
pub mod held_keys;
pub mod publishing;
pub mod quotas;
pub mod reports;
pub mod restore;
pub mod transitions;

pub use blocked_domains::BlockedDomains;
pub use endings::{Ending, Endings};
pub use proxy_faults::proxy_faults;
pub use request_content::RequestContent;
pub use sample::Sample;
pub use suppression::suppression_after;
pub use template_cache::{Compiled, DoesNotCompile, TemplateCache};
