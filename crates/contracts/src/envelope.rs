use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Tells a sender that a message needs attention. Readers ignore fields that they do not know.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope {
    /// Changes only when an older reader would misread the envelope.
    #[schemars(extend("const" = 1))]
    pub version: u32,
    pub message_id: Uuid,
    /// W3C Trace Context of the publish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

impl Envelope {
    pub const VERSION: u32 = 1;

    pub fn new(message_id: Uuid, traceparent: Option<String>) -> Self {
        Self { version: Self::VERSION, message_id, traceparent }
    }
}
