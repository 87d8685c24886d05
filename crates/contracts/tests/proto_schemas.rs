//! Generates the files in `proto-schemas/` from the wire types, and holds the committed ones to them.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use onceword_contracts::ErrorCode::{self, *};
use onceword_contracts::{Envelope, Problem, events, lookup, reset, send, signup};

type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

fn body<T: JsonSchema>() -> Option<SchemaOf> {
    Some(SchemaGenerator::subschema_for::<T>)
}

#[derive(Clone, Copy)]
enum Caller {
    Session,
    Backend(&'static str),
    BackendOrAnonymous,
    Provider,
}

struct Operation {
    id: &'static str,
    route: &'static str,
    summary: &'static str,
    caller: Caller,
    /// Whether the `Idempotency-Key` header is required, where it is read.
    key_required: Option<bool>,
    request: Option<SchemaOf>,
    success: (u16, Option<SchemaOf>),
    refusals: &'static [ErrorCode],
}

#[rustfmt::skip]
fn operations() -> Vec<Operation> {
    use Caller::*;
    let operation = |id, route, summary, caller, key_required, request, success, refusals| {
        Operation { id, route, summary, caller, key_required, request, success, refusals }
    };
    vec![
        operation("startSignup", "POST /v1/signup", "Start a signup and mail its code",
            BackendOrAnonymous, Some(true), body::<signup::StartRequest>(), (202, body::<signup::Started>()),
            &[InvalidAddress, SignupLimited, SignupPaused, SignupNotAdmitted, CodeExpired, TemplateRenderFailed,
              AddressNotAllowed, ChallengeFailed, ChallengeUnavailable, UnknownTemplateField]),
        operation("resendCode", "POST /v1/signup/verification/resend", "Replace the code and mail the new one",
            Session, Some(true), body::<signup::ResendRequest>(), (202, body::<signup::Resent>()),
            &[ResendLimited, ResendPaused, AlreadyVerified, AttemptsExhausted, TemplateRenderFailed]),
        operation("confirmCode", "POST /v1/signup/verification/confirm", "Exchange the code for a proof",
            Session, None, body::<signup::ConfirmRequest>(), (200, body::<signup::Confirmed>()),
            &[CodeInvalid, CodeSuperseded, CodeExpired, AttemptsExhausted, AlreadyVerified]),
        operation("getSignup", "GET /v1/signup/verification", "Read the state of the signup and its mail",
            Session, None, None, (200, body::<signup::SignupStatus>()), &[]),
        operation("cancelSignup", "DELETE /v1/signup/verification", "End the session and its queued mail",
            Session, None, None, (204, None), &[]),
        operation("redeemProof", "POST /v1/signup/proofs/redeem", "Exchange a proof for the address, once",
            Backend("signup"), Some(false), body::<signup::ProofRequest>(), (200, body::<signup::ProofRedeemed>()),
            &[ProofInvalid]),
        operation("sendResetEmail", "POST /v1/password-reset/emails", "Mail a link that the application made",
            Backend("reset"), None, body::<reset::ResetCommand>(), (202, body::<reset::ResetQueued>()),
            &[InvalidAddress, IdempotencyKeyReused, LinkExpired, LinkLifetimeTooLong, CommandIdReused,
              SenderDomainNotAllowed, LinkOriginNotAllowed, UnknownTemplateVersion, MissingTemplateField,
              UnknownTemplateField, TemplateRenderFailed, ResetLimited]),
        operation("issueResetLink", "POST /v1/password-reset/links", "Make a link and mail it",
            Backend("reset"), Some(true), body::<reset::LinkRequest>(), (202, body::<reset::LinkIssued>()),
            &[InvalidAddress, LinkOriginNotAllowed, MissingTemplateField, UnknownTemplateField,
              TemplateRenderFailed, ResetLimited]),
        operation("inspectResetLink", "POST /v1/password-reset/links/inspect", "Check a token without using it",
            Backend("reset"), None, body::<reset::TokenRequest>(), (200, body::<reset::LinkInspected>()),
            &[TokenInvalid]),
        operation("redeemResetLink", "POST /v1/password-reset/links/redeem", "Use a token, once",
            Backend("reset"), Some(false), body::<reset::TokenRequest>(), (200, body::<reset::LinkRedeemed>()),
            &[TokenInvalid]),
        operation("revokeResetLinks", "POST /v1/password-reset/links/revoke", "Revoke a user's link",
            Backend("reset"), None, body::<reset::RevokeRequest>(), (204, None), &[]),
        operation("completeReset", "POST /v1/password-reset/completions", "Revoke links and mail the notice",
            Backend("reset"), Some(true), body::<reset::CompletionRequest>(),
            (202, body::<reset::CompletionAccepted>()), &[InvalidAddress, TemplateRenderFailed]),
        operation("completeEmailChange", "POST /v1/email-change/completions", "Revoke links and tell the old address",
            Backend("reset"), Some(true), body::<reset::EmailChangeRequest>(),
            (202, body::<reset::CompletionAccepted>()), &[InvalidAddress, TemplateRenderFailed]),
        operation("sendMessage", "POST /v1/messages", "Mail a code, link or notice that the caller made",
            Backend("send"), Some(false), body::<send::MessageRequest>(), (202, body::<send::MessageQueued>()),
            &[InvalidAddress, IdempotencyKeyRequired, LinkExpired, LinkLifetimeTooLong, LinkOriginNotAllowed,
              UnknownKind, UnknownTemplateVersion, MissingTemplateField, UnknownTemplateField, TemplateRenderFailed,
              ResetLimited, SendLimited]),
        operation("markMessageUsed", "POST /v1/messages/used", "Record that a mail's code or link was used",
            Backend("send"), None, body::<send::UsedRequest>(), (200, body::<send::UseRecorded>()),
            &[InvalidAddress, UnknownKind, NotFound]),
        operation("getMessage", "GET /v1/messages/{message_id}", "Tell what happened to a mail",
            Backend("messages"), None, None, (200, body::<lookup::MessageReport>()), &[NotFound]),
        operation("searchMessages", "POST /v1/messages/search", "Tell what happened to an address's mail",
            Backend("messages"), None, body::<lookup::SearchRequest>(), (200, body::<lookup::AddressReport>()),
            &[InvalidAddress]),
        operation("explainMessages", "POST /v1/messages/explain", "Say why a mail did not arrive, and what to do",
            Backend("messages"), None, body::<lookup::ExplainRequest>(), (200, body::<lookup::Explanation>()),
            &[InvalidAddress]),
        operation("listEvents", "GET /v1/events", "Read the events that follow a cursor",
            Backend("events"), None, None, (200, body::<events::EventPage>()),
            &[InvalidField, UnknownField, EventsDisabled, CursorExpired]),
        operation("receiveWebhook", "POST /v1/webhooks/{provider}", "Take a provider's events, in its own format",
            Provider, None, None, (200, None), &[NotFound, MalformedJson, BodyTooLarge]),
        operation("receiveSupabaseHook", "POST /v1/hooks/supabase", "Take a mail from Supabase's Send Email Hook",
            Provider, None, None, (200, None), &[NotFound, BodyTooLarge]),
        operation("receiveSupabaseHookOfApp", "POST /v1/hooks/supabase/{app}", "The same for another application",
            Provider, None, None, (200, None), &[NotFound, BodyTooLarge]),
    ]
}

impl Operation {
    fn all_refusals(&self) -> Vec<ErrorCode> {
        let mut codes = [self.refusals, &[Unavailable]].concat();
        codes.extend_from_slice(match self.caller {
            Caller::Session => &[SessionInvalid],
            Caller::Backend(_) | Caller::BackendOrAnonymous => &[ApiKeyInvalid, ScopeMissing],
            Caller::Provider => &[WebhookInvalid],
        });
        if self.request.is_some() {
            codes.extend([MalformedJson, UnknownField, MissingField, InvalidField]);
            codes.extend([BodyTooLarge, UnsupportedMediaType]);
        }
        codes.extend(self.key_required.map(|_| IdempotencyKeyReused));
        codes.extend((self.key_required == Some(true)).then_some(IdempotencyKeyRequired));
        codes.sort();
        codes
    }

    fn parameters(&self) -> Vec<Value> {
        let in_path = self.route.split_once('{').map(|(_, name)| {
            json!({ "name": name.trim_end_matches('}'), "in": "path", "required": true, "schema": { "type": "string" } })
        });
        let key = self.key_required.map(|required| {
            json!({
                "name": "Idempotency-Key", "in": "header", "required": required,
                "description": "Random for each intent, and the same for each retry of it. \
                                An anonymous start needs at least 16 characters.",
                "schema": { "type": "string", "minLength": 1, "maxLength": 257 },
            })
        });
        let paging = (self.id == "listEvents").then(|| {
            let limit = json!({
                "type": "integer", "minimum": 1, "maximum": events::MAX_LIMIT, "default": events::DEFAULT_LIMIT,
            });
            let description = "The `next` of the last answer. Without it, the feed begins at the oldest event kept.";
            [
                json!({ "name": "after", "in": "query", "description": description, "schema": { "type": "string" } }),
                json!({ "name": "limit", "in": "query", "schema": limit }),
            ]
        });
        in_path.into_iter().chain(key).chain(paging.into_iter().flatten()).collect()
    }

    fn responses(&self, replies: &mut SchemaGenerator) -> Value {
        let (status, reply) = self.success;
        let mut success = json!({ "description": "Success" });
        if let Some(reply) = reply {
            success["content"] = json!({ "application/json": { "schema": reply(replies) } });
        }
        if self.all_refusals().contains(&IdempotencyKeyReused) {
            success["headers"] = json!({ "Idempotent-Replayed": {
                "description": "`true` on the answer to a repeated key.", "schema": { "type": "string" },
            } });
        }
        let mut responses = json!({ status.to_string(): success });
        let refusals = self.all_refusals();
        for status in refusals.iter().map(|code| code.status()) {
            let codes =
                refusals.iter().filter(|code| code.status() == status).map(|code| format!("`{code}`"));
            responses[status.to_string()] = json!({
                "description": codes.collect::<Vec<_>>().join(", "),
                "content": { "application/problem+json": { "schema": replies.subschema_for::<Problem>() } },
            });
        }
        responses
    }

    fn describe(&self, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
        let mut operation = json!({
            "operationId": self.id,
            "summary": self.summary,
            "security": match self.caller {
                Caller::Session => json!([{ "session": [] }]),
                Caller::Backend(scope) => json!([{ "apiKey": [scope] }]),
                Caller::BackendOrAnonymous => json!([{ "apiKey": ["signup"] }, {}]),
                Caller::Provider => json!([]),
            },
            "parameters": self.parameters(),
            "responses": self.responses(replies),
        });
        if let Some(request) = self.request {
            operation["requestBody"] = json!({
                "required": self.id != "resendCode",
                "content": { "application/json": { "schema": request(requests) } },
            });
        }
        operation
    }
}

/// The OpenAPI 3.1 description of the API.
fn openapi() -> String {
    let settings = SchemaSettings::draft2020_12().with(|s| s.definitions_path = "/components/schemas".into());
    let mut requests = settings.clone().for_deserialize().into_generator();
    let mut replies = settings.for_serialize().into_generator();
    let mut paths = json!({});
    for operation in operations() {
        let (method, path) = operation.route.split_once(' ').unwrap_or_default();
        paths[path][method.to_lowercase()] = operation.describe(&mut requests, &mut replies);
    }
    let schemas: Map<_, _> =
        requests.take_definitions(true).into_iter().chain(replies.take_definitions(true)).collect();
    let bearer = |description| json!({ "type": "http", "scheme": "bearer", "description": description });
    pretty(json!({
        "openapi": "3.1.0",
        "info": { "title": "Onceword", "version": "1", "description": "A product's account mail: codes, links and notices." },
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "apiKey": bearer("A key from `onceword api-keys create`."),
                "session": bearer("The `session_token` that start returned."),
            },
        },
    }))
}

/// Sorted, so that the text does not depend on which features of serde_json a build has.
fn pretty(mut document: Value) -> String {
    document.sort_all_objects();
    format!("{document:#}\n")
}

#[test]
fn the_files_in_proto_schemas_match_the_types() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../proto-schemas");
    for (name, generated) in [
        ("openapi.json", openapi()),
        ("envelope.v1.schema.json", pretty(schemars::schema_for!(Envelope).to_value())),
        ("reset-command.v1.schema.json", pretty(schemars::schema_for!(reset::ResetCommand).to_value())),
    ] {
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(folder.join(name), &generated).unwrap();
        }
        let stored = std::fs::read_to_string(folder.join(name)).unwrap();
        assert!(stored == generated, "{name} has drifted; run this test with UPDATE_SCHEMAS=1");
    }
}
