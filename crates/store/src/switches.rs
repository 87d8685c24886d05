//! What an operator can turn off without a restart.

use crate::row::row;
use crate::statement::sql;
use crate::{Connection, Result};

row! {
    #[derive(Debug, Clone, Copy, serde::Serialize)]
    pub struct Switches {
        pub signups_paused: bool,
        pub resends_paused: bool,
        pub admitted_percent: i32,
    }
}

pub fn read(conn: &mut Connection) -> Result<Switches> {
    sql("SELECT signups_paused, resends_paused, admitted_percent FROM switches").one(conn)
}
