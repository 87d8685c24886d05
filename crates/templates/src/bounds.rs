//! Refuses the work that the engine's fuel does not count.
//!
//! Fuel pays for a list when it is built, not when it is compared or turned into text. Sixty steps of
//! `a = [a, a]` are cheap to build and never finish printing. So lists hold only constants, and cannot nest.

use minijinja::machinery::{Instruction, Instructions, Token, get_compiled_template, tokenize};
use minijinja::{Environment, Template};

use crate::Fault;

/// The engine compiles a chain of operators or of `elif`s by recursion.
const MAX_TOKENS_IN_A_TAG: usize = 120;
const MAX_ELIFS_IN_A_FILE: usize = 50;
/// Bounds what a list can repeat.
const MAX_QUOTED_BYTES: usize = 1_000;

/// Each can put a value of any size in a list or a map.
const NESTING_FILTERS: [&str; 10] =
    ["batch", "chain", "dictsort", "groupby", "items", "lines", "map", "slice", "split", "zip"];
const NESTING_FUNCTIONS: [&str; 2] = ["dict", "namespace"];

pub(crate) fn remove_nesting(engine: &mut Environment<'_>) {
    NESTING_FILTERS.iter().for_each(|name| engine.remove_filter(name));
    NESTING_FUNCTIONS.iter().for_each(|name| engine.remove_global(name));
}

/// Before compiling. A syntax error is left for the compiler to tell.
pub(crate) fn check_text(engine: &Environment<'_>, path: &str, text: &str) -> Result<(), Fault> {
    let mut tokens = 0;
    let mut elifs = 0;
    for (token, span) in tokenize(text, false, engine.syntax().clone()).map_while(Result::ok) {
        let start = span.start_offset as usize;
        let end = span.end_offset as usize;
        match token {
            Token::VariableStart | Token::BlockStart => tokens = 0,
            Token::Ident("elif") => elifs += 1,
            _ => tokens += 1,
        }
        let message = match token {
            Token::Ident("import") if tokens == 1 => {
                "write `{% from \"file\" import name %}`, not `{% import %}`"
            }
            Token::Str(_) | Token::String(_) if end - start > MAX_QUOTED_BYTES => {
                "this quoted text is too long"
            }
            _ if tokens > MAX_TOKENS_IN_A_TAG => "this expression is too long",
            _ if elifs > MAX_ELIFS_IN_A_FILE => "this file has too many `elif`s",
            _ => continue,
        };
        return Err(Fault::after(path, &text.as_bytes()[..start], message));
    }
    Ok(())
}

/// After compiling, when lists and maps of constants have become constants themselves.
pub(crate) fn check_compiled(template: &Template<'_, '_>) -> Result<(), Fault> {
    let compiled = get_compiled_template(template);
    let mut parts = compiled.blocks.values().chain([&compiled.instructions]);
    parts.find_map(find_built_value).map_or(Ok(()), Err)
}

fn find_built_value(code: &Instructions<'_>) -> Option<Fault> {
    use Instruction::{BuildKwargs, BuildList, BuildMap, BuildTuple};
    let (at, message) =
        (0..).map_while(|at| Some((at, code.get(at)?))).find_map(|(at, step)| match step {
            BuildList(_) | BuildTuple(_) | BuildMap(_) => {
                Some((at, "a list or a map may hold only constants"))
            }
            BuildKwargs(_) => Some((at, "pass values by position: a named argument may only be a constant")),
            _ => None,
        })?;
    Some(Fault { line: code.get_line(at), ..Fault::in_file(code.name(), message) })
}
