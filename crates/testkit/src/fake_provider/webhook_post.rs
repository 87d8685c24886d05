//! A provider's report, ready to be posted, and what a stranger could make of it.

use serde_json::Value;

/// Where each provider puts what only it can make: in a header, or at a place in the body.
const PROOFS: [&str; 5] = [
    "authorization",
    "svix-signature",
    "x-twilio-email-event-webhook-signature",
    "/signature/signature",
    "/Signature",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WebhookPost {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl WebhookPost {
    pub(super) fn json(body: impl ToString, mut headers: Vec<(&'static str, String)>) -> Self {
        headers.push(("content-type", "application/json".into()));
        Self { headers, body: body.to_string() }
    }

    /// The same report with its signature or password empty, cut short, and wrong in one character.
    pub fn forgeries(&self) -> [Self; 3] {
        let spoilers: [fn(&str) -> String; 3] = [
            |_| String::new(),
            |proof| proof[..proof.len() / 2].to_owned(),
            |proof| {
                let (start, end) = proof.split_at(proof.len() / 2);
                format!("{start}{}{}", if end.starts_with('a') { 'b' } else { 'a' }, &end[1..])
            },
        ];
        spoilers.map(|spoil| self.with_proof(spoil))
    }

    fn with_proof(&self, change: fn(&str) -> String) -> Self {
        let mut post = self.clone();
        if let Some((_, proof)) = post.headers.iter_mut().find(|(name, _)| PROOFS.contains(name)) {
            *proof = change(proof);
            return post;
        }
        let body: Value = serde_json::from_str(&self.body).expect("a report is JSON");
        let proof =
            PROOFS.iter().find_map(|place| body.pointer(place)?.as_str()).expect("a report has a proof");
        Self { body: self.body.replace(proof, &change(proof)), ..post }
    }
}
