//! The audit trail of refused requests.

use diesel::pg::Pg;
use diesel::prelude::*;
use onceword_contracts::lookup::RefusalReport;
use onceword_contracts::{AppName, ErrorCode, Layer, Problem, Timestamp};

use crate::names::{Known, LoadKnown};
use crate::tables::refusals;
use crate::{Connection, REPORT_LIMIT, Result, quotas};

/// What was learnt about a request before it was refused. Never a link or an address.
#[derive(Debug, Clone, Default, Insertable)]
// Without the second option, diesel would not keep the insert prepared.
#[diesel(table_name = refusals, treat_none_as_default_value = false)]
pub struct RefusedRequest {
    pub route: String,
    pub policy_version: String,
    pub trace_id: Option<String>,
    pub command_id: Option<String>,
    pub schema_version: Option<&'static str>,
    pub template_version: Option<String>,
    pub sender_domain: Option<String>,
    pub link_domain: Option<String>,
    pub recipient_hash: Option<Vec<u8>>,
    pub expires_at: Option<Timestamp>,
    /// Of the counter that refused it, if support may clear that.
    pub quota_subject: Option<Vec<u8>>,
}

pub fn record(
    conn: &mut Connection,
    app: &AppName,
    request: &RefusedRequest,
    problem: &Problem,
) -> Result<()> {
    diesel::insert_into(refusals::table)
        .values((
            request,
            refusals::app.eq(app.as_str()),
            refusals::layer.eq(problem.layer.as_str()),
            refusals::code.eq(problem.code.as_str()),
            refusals::field.eq(problem.field.as_deref()),
            refusals::limit_setting.eq(problem.limit.as_deref()),
            refusals::wait_seconds.eq(problem.retry_after_seconds.map(u32::cast_signed)),
            refusals::render_result.eq((problem.layer == Layer::Template).then_some("failed")),
        ))
        .execute(conn)?;
    Ok(())
}

/// The newest 50.
pub fn of_recipient(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Vec<RefusalReport>> {
    newest(conn, refusals::table.filter(refusals::recipient_hash.eq(recipient_hash)).into_boxed())
}

/// The newest 50.
pub fn of_command(conn: &mut Connection, app: &AppName, command_id: &str) -> Result<Vec<RefusalReport>> {
    let of_app = refusals::table.filter(refusals::app.eq(app.as_str()));
    newest(conn, of_app.filter(refusals::command_id.eq(command_id)).into_boxed())
}

/// A quota that has refused a request, and would do so again.
pub struct LimitInForce {
    pub setting: String,
    pub until: Timestamp,
    pub subject: Vec<u8>,
}

/// That of the recipient's newest refusal. It may be a network's, to which the address alone does not lead.
pub fn limit_in_force(conn: &mut Connection, recipient_hash: &[u8]) -> Result<Option<LimitInForce>> {
    use refusals::{at, id, limit_setting, quota_subject, wait_seconds};
    let newest = refusals::table.filter(refusals::recipient_hash.eq(recipient_hash)).order(id.desc());
    type Row = (Timestamp, Option<String>, Option<i32>, Option<Vec<u8>>);
    let row: Option<Row> =
        newest.select((at, limit_setting, wait_seconds, quota_subject)).first(conn).optional()?;
    let Some((refused_at, Some(setting), Some(wait), Some(subject))) = row else { return Ok(None) };
    let until = refused_at + chrono::TimeDelta::seconds(wait.into());
    let is_in_force = until > crate::now(conn)? && !quotas::read(conn, &[&subject])?.is_empty();
    Ok(is_in_force.then_some(LimitInForce { setting, until, subject }))
}

fn newest(conn: &mut Connection, chosen: refusals::BoxedQuery<'_, Pg>) -> Result<Vec<RefusalReport>> {
    let rows = chosen.select(RefusalRow::as_select()).order(refusals::id.desc()).limit(REPORT_LIMIT);
    Ok(rows.load_known(conn)?.into_iter().map(RefusalRow::report).collect())
}

#[derive(Queryable, Selectable)]
#[diesel(table_name = refusals)]
struct RefusalRow {
    at: Timestamp,
    route: String,
    #[diesel(deserialize_as = Known<Layer>)]
    layer: Layer,
    #[diesel(deserialize_as = Known<ErrorCode>)]
    code: ErrorCode,
    field: Option<String>,
    limit_setting: Option<String>,
    command_id: Option<String>,
    schema_version: Option<String>,
    policy_version: String,
    template_version: Option<String>,
    sender_domain: Option<String>,
    link_domain: Option<String>,
    recipient_hash: Option<Vec<u8>>,
    expires_at: Option<Timestamp>,
    render_result: Option<String>,
    trace_id: Option<String>,
}

impl RefusalRow {
    fn report(self) -> RefusalReport {
        RefusalReport {
            at: self.at,
            route: self.route,
            layer: self.layer,
            code: self.code,
            field: self.field,
            limit: self.limit_setting,
            command_id: self.command_id,
            schema_version: self.schema_version,
            policy_version: self.policy_version,
            template_version: self.template_version,
            sender_domain: self.sender_domain,
            link_domain: self.link_domain,
            recipient_hash: self.recipient_hash.map(hex::encode),
            expires_at: self.expires_at,
            render_result: self.render_result,
            trace_id: self.trace_id,
        }
    }
}
