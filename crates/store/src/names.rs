//! Reads the names of enums from text columns. A newer release may have written a name that this one lacks.
//!
//! Give a field one of these types as its `deserialize_as`, by what such a name should do to the row.

use std::error::Error;
use std::str::FromStr;

use diesel::connection::DefaultLoadingMode;
use diesel::deserialize::{self, FromSql, FromSqlRow};
use diesel::pg::{Pg, PgValue};
use diesel::query_dsl::LoadQuery;
use diesel::result::Error::DeserializationError;
use diesel::sql_types::{Nullable, Text};
use diesel::{QueryResult, RunQueryDsl};
use onceword_contracts::{AppName, ErrorCode, Layer, MailKind, MessageState, Queue, Reason};
use onceword_domain::quotas::Counter;

use crate::{Connection, Result};

/// The row is of no use without this name. Read such rows with [`LoadKnown::load_known`].
#[derive(FromSqlRow)]
pub struct Known<T>(pub(crate) T);

/// For an `Option` field: an unknown name reads as `None`, like a null.
#[derive(FromSqlRow)]
pub struct KnownOrNone<T>(Option<T>);

/// An unknown reason reads as [`Reason::Unrecognised`], so that mail withheld for it stays withheld.
#[derive(FromSqlRow)]
pub struct AnyReason(pub(crate) Reason);

/// [`AnyReason`] for an `Option` field.
#[derive(FromSqlRow)]
pub struct AnyReasonOrNull(Option<Reason>);

#[derive(FromSqlRow)]
pub struct StoredApp(AppName);

impl FromSql<Text, Pg> for StoredApp {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(std::str::from_utf8(value.as_bytes())?.parse()?))
    }
}

impl From<StoredApp> for AppName {
    fn from(stored: StoredApp) -> Self {
        stored.0
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a name that only a newer release knows")]
struct UnknownName;

fn parse<T: FromStr>(value: PgValue<'_>) -> deserialize::Result<Result<T, UnknownName>> {
    Ok(std::str::from_utf8(value.as_bytes())?.parse().map_err(|_| UnknownName))
}

impl<T: FromStr> FromSql<Text, Pg> for Known<T> {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(parse(value)??))
    }
}

impl<SqlType, T: FromStr> FromSql<SqlType, Pg> for KnownOrNone<T> {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(parse(value)?.ok()))
    }

    fn from_nullable_sql(value: Option<PgValue<'_>>) -> deserialize::Result<Self> {
        value.map_or(Ok(Self(None)), <Self as FromSql<Text, Pg>>::from_sql)
    }
}

impl FromSql<Text, Pg> for AnyReason {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(parse(value)?.unwrap_or(Reason::Unrecognised)))
    }
}

impl FromSql<Nullable<Text>, Pg> for AnyReasonOrNull {
    fn from_sql(value: PgValue<'_>) -> deserialize::Result<Self> {
        Ok(Self(Some(AnyReason::from_sql(value)?.0)))
    }

    fn from_nullable_sql(value: Option<PgValue<'_>>) -> deserialize::Result<Self> {
        value.map_or(Ok(Self(None)), Self::from_sql)
    }
}

/// Rust allows no generic `From` into another crate's bare type.
macro_rules! from_known {
    ($($name:ty),+) => {$(
        impl From<Known<Self>> for $name {
            fn from(known: Known<Self>) -> Self {
                known.0
            }
        }
    )+};
}

from_known!(Counter, ErrorCode, Layer, MailKind, MessageState, Queue);

impl<T> From<KnownOrNone<T>> for Option<T> {
    fn from(name: KnownOrNone<T>) -> Self {
        name.0
    }
}

impl From<AnyReasonOrNull> for Option<Reason> {
    fn from(reason: AnyReasonOrNull) -> Self {
        reason.0
    }
}

pub(crate) trait LoadKnown: RunQueryDsl<Connection> {
    /// Like diesel's `load`, but passes over each row in which a [`Known`] field has an unknown name.
    fn load_known<'conn, 'query: 'conn, Row: 'conn>(self, conn: &'conn mut Connection) -> Result<Vec<Row>>
    where
        Self: LoadQuery<'query, Connection, Row> + 'conn,
    {
        let rows = self.load_iter::<Row, DefaultLoadingMode>(conn)?;
        Ok(rows.filter(|row| !has_unknown_name(row)).collect::<QueryResult<_>>()?)
    }
}

impl<Query: RunQueryDsl<Connection>> LoadKnown for Query {}

pub(crate) fn has_unknown_name<Row>(row: &QueryResult<Row>) -> bool {
    let Err(DeserializationError(error)) = row else { return false };
    let first: &(dyn Error + 'static) = &**error;
    std::iter::successors(Some(first), |error| (*error).source()).any(|error| error.is::<UnknownName>())
}

/// The columns that a row selects.
pub(crate) type Columns<Row> = <Row as diesel::Selectable<Pg>>::SelectExpression;

/// The row from which a type of the domain is read. The domain knows no table.
macro_rules! row_of {
    ($(#[$attribute:meta])* $row:ident for $type:ident { $($(#[$own:meta])* $field:ident: $column:ty,)+ }) => {
        #[derive(diesel::Queryable, diesel::Selectable)]
        $(#[$attribute])*
        pub struct $row {
            $($(#[$own])* pub $field: $column,)+
        }

        impl From<$row> for $type {
            fn from(row: $row) -> Self {
                Self { $($field: row.$field.into(),)+ }
            }
        }
    };
}
pub(crate) use row_of;
