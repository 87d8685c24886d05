//! Runs a hot statement so that diesel prepares it once for each connection.

use std::cell::OnceCell;
use std::fmt::Write;

use diesel::pg::Pg;
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::serialize::ToSql;
use diesel::sql_types::{self, HasSqlType};
use diesel::{QueryResult, RunQueryDsl};

use super::HotStatement;
use crate::Connection;

/// A Rust type that has one obvious SQL type.
pub(crate) trait SqlTyped {
    type Sql;
    /// As a cast names it or, for an array, its elements.
    const NAME: &'static str;
}

macro_rules! sql_typed {
    ($($rust:ty => $sql:ident $name:literal),+ $(,)?) => {
        $(impl SqlTyped for $rust {
            type Sql = sql_types::$sql;
            const NAME: &'static str = $name;
        })+
    };
}

sql_typed! {
    bool => Bool "bool", i32 => Integer "int", i64 => BigInt "bigint", f64 => Double "float8", &str => Text "text",
    String => Text "text", &[u8] => Binary "bytea", Vec<u8> => Binary "bytea", uuid::Uuid => Uuid "uuid",
    onceword_contracts::Timestamp => Timestamptz "timestamptz", serde_json::Value => Jsonb "jsonb",
}

impl<T: SqlTyped<Sql: sql_types::SqlType>> SqlTyped for Option<T> {
    type Sql = sql_types::Nullable<T::Sql>;
    const NAME: &'static str = T::NAME;
}

impl<T: SqlTyped<Sql: 'static>> SqlTyped for Vec<T> {
    type Sql = sql_types::Array<T::Sql>;
    const NAME: &'static str = T::NAME;
}

struct Bind<T>(T);

impl<T: SqlTyped + ToSql<T::Sql, Pg>> QueryFragment<Pg> for Bind<T>
where
    Pg: HasSqlType<T::Sql>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_bind_param::<T::Sql, T>(&self.0)
    }
}

/// A statement with its values. Like diesel's `sql_query`, it gives rows that derive `QueryableByName`.
pub(crate) struct HotQuery<'a> {
    pub statement: HotStatement,
    binds: Vec<Box<dyn QueryFragment<Pg> + 'a>>,
    /// What `{columns}` and `{arrays}` stand for.
    columns: String,
    arrays: String,
    /// Diesel asks for it several times.
    text: OnceCell<String>,
}

impl HotStatement {
    pub(crate) fn query<'a>(self) -> HotQuery<'a> {
        HotQuery {
            statement: self,
            binds: Vec::new(),
            columns: String::new(),
            arrays: String::new(),
            text: OnceCell::new(),
        }
    }
}

impl<'a> HotQuery<'a> {
    /// Gives the next of `$1`, `$2` and so on its value.
    pub fn bind<T: SqlTyped + ToSql<T::Sql, Pg> + 'a>(mut self, value: T) -> Self
    where
        Pg: HasSqlType<T::Sql>,
    {
        self.binds.push(Box::new(Bind(value)));
        self
    }

    /// Binds one column of a batch as an array, for `unnest`.
    pub fn column<R, T>(self, rows: &'a [R], field: impl Fn(&'a R) -> T) -> Self
    where
        Vec<T>: SqlTyped + ToSql<<Vec<T> as SqlTyped>::Sql, Pg> + 'a,
        Pg: HasSqlType<<Vec<T> as SqlTyped>::Sql>,
    {
        self.bind(rows.iter().map(field).collect::<Vec<T>>())
    }

    /// Like [`Self::column`], for a text that lists no column itself: `{columns}` gets the name and `{arrays}` the
    /// value, so the two cannot get out of step.
    pub fn named<R, T>(mut self, name: &str, rows: &'a [R], field: impl Fn(&'a R) -> T) -> Self
    where
        Vec<T>: SqlTyped + ToSql<<Vec<T> as SqlTyped>::Sql, Pg> + 'a,
        Pg: HasSqlType<<Vec<T> as SqlTyped>::Sql>,
    {
        let comma = if self.columns.is_empty() { "" } else { ", " };
        _ = write!(self.columns, "{comma}{name}");
        _ = write!(self.arrays, "{comma}${}::{}[]", self.binds.len() + 1, <Vec<T>>::NAME);
        self.column(rows, field)
    }

    pub fn text(&self) -> String {
        self.statement.sql.replace("{columns}", &self.columns).replace("{arrays}", &self.arrays)
    }
}

impl QueryFragment<Pg> for HotQuery<'_> {
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, Pg>) -> QueryResult<()> {
        out.push_sql(self.text.get_or_init(|| self.text()));
        // Diesel writes a placeholder for each value. The text has its own, so these go in a comment.
        out.push_sql(" -- ");
        self.binds.iter().try_for_each(|bind| bind.walk_ast(out.reborrow()))
    }
}

/// Without a static id, diesel keys its cache by the text.
impl QueryId for HotQuery<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl Query for HotQuery<'_> {
    type SqlType = sql_types::Untyped;
}

impl RunQueryDsl<Connection> for HotQuery<'_> {}
