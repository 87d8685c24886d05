//! An upgrade leaves mail on its version, which may not know `brand.color`.

use onceword_publishing::{built_in_templates, kinds, shares};
use onceword_settings::AppSettings;
use onceword_store::Connection;
use onceword_templates::{NEWEST_BUILT_IN, Template};

use super::{Outcome, Status, ok};

pub fn check_color(app: &AppSettings, conn: &mut Connection) -> Outcome {
    let mut without = Vec::new();
    for kind in kinds(conn, &app.name)? {
        for (version, _) in shares(conn, &app.name, kind)? {
            let source = built_in_templates::find(conn, &app.name, kind, &version)?;
            if source.and_then(|it| Template::compile(&it).ok()).is_some_and(|it| !it.uses_brand_color()) {
                without.push(format!("{kind} {version}"));
            }
        }
    }
    if without.is_empty() {
        return ok("every version in use takes it");
    }
    let setting = app.path("brand.color");
    Ok((
        Status::Warning,
        format!("{setting} does nothing in {}; {NEWEST_BUILT_IN} takes it", without.join(", ")),
    ))
}
