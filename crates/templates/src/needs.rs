//! Which values a version asks for, so that a mail pays only for those.

use std::collections::HashSet;

use minijinja::machinery::{Instruction, get_compiled_template};

use crate::Template;
use crate::context::{COLORS, WORDED};
use crate::engine::Detail;
use crate::variations::Variations;

#[derive(Debug)]
pub(crate) struct Needs {
    /// False for a version of locale folders that renders without the worded values. It may test for such a name,
    /// and a published version's mail must not change.
    pub wording: bool,
    /// Whether a file reads `t`, and no file has a `t` of its own.
    pub sentences: bool,
    pub local_requested_at: bool,
    pub utc_times: bool,
    pub colors: bool,
}

impl Needs {
    pub const PLAIN: Self =
        Self { wording: false, sentences: false, local_requested_at: false, utc_times: true, colors: false };

    /// The template has [`Self::PLAIN`] so far.
    pub fn of(template: &Template) -> Self {
        let mut read = HashSet::new();
        let mut set = HashSet::new();
        let mut members = HashSet::new();
        for (_, file) in template.engine.templates() {
            let compiled = get_compiled_template(&file);
            for code in compiled.blocks.values().chain([&compiled.instructions]) {
                for step in (0..).map_while(|at| code.get(at)) {
                    match step {
                        Instruction::Lookup(name) => read.insert(*name),
                        Instruction::StoreLocal(name) => set.insert(*name),
                        Instruction::GetAttr(name) => members.insert(*name),
                        _ => continue,
                    };
                }
            }
        }
        let locales = &template.locales;
        let has_newer_files = template.states_holds
            || locales.iter().any(|locale| locale.shares_files() || !locale.catalogues.is_empty());
        let reads_newer_name = WORDED.into_iter().chain(["plural"]).any(|name| read.contains(name))
            || read.contains("duration") && locales.iter().any(|locale| locale.duration.is_none());
        Self {
            // An older version may have a `dir` of its own, or ask whether there is one.
            wording: has_newer_files || reads_newer_name && !renders_without_wording(template),
            sentences: read.contains("t") && !set.contains("t"),
            local_requested_at: read.contains("local_requested_at"),
            utc_times: read.contains("requested_at") || read.contains("expires_at"),
            colors: COLORS.iter().any(|name| members.contains(name)),
        }
    }
}

fn renders_without_wording(template: &Template) -> bool {
    template.locales().all(|tag| {
        Variations::of(template, tag).all().all(|model| template.render_parts(model, Detail::Hidden).is_ok())
    })
}
