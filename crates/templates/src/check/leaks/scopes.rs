//! The names that a template sets itself.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use super::shape::Shape;

pub(super) type Names<'a> = BTreeMap<&'a str, Shape<'a>>;

#[derive(Default)]
struct Scope<'a> {
    outer: Option<usize>,
    is_macro: bool,
    names: Names<'a>,
    /// Every value that each name has had.
    history: BTreeMap<&'a str, Vec<Shape<'a>>>,
}

/// A scope outlives its end, since a macro that was defined in it still sees it.
pub(super) struct Scopes<'a> {
    all: Vec<Scope<'a>>,
    pub current: usize,
}

impl<'a> Scopes<'a> {
    pub fn new() -> Self {
        Self { all: vec![Scope::default()], current: 0 }
    }

    pub fn open(&mut self) {
        self.all.push(Scope { outer: Some(self.current), ..Scope::default() });
        self.current = self.all.len() - 1;
    }

    pub fn open_macro(&mut self, defined_in: usize) {
        self.current = defined_in;
        self.open();
        self.all[self.current].is_macro = true;
    }

    pub fn set(&mut self, name: &'a str, value: Shape<'a>) {
        let scope = &mut self.all[self.current];
        scope.history.entry(name).or_default().push(value.clone());
        scope.names.insert(name, value);
    }

    /// `given` is the mail's own value of that name.
    pub fn get(&self, name: &str, given: impl FnOnce() -> Option<Shape<'a>>) -> Shape<'a> {
        let mut scopes = successors(Some(&self.all[self.current]), |scope| Some(&self.all[scope.outer?]));
        for scope in scopes.by_ref() {
            if let Some(value) = scope.names.get(name) {
                return value.clone();
            } else if scope.is_macro {
                break;
            }
        }
        // From outside, a macro sees some names as they were at its definition, and others as they are now.
        let earlier = scopes.filter_map(|scope| scope.history.get(name)).flatten().cloned();
        Shape::one_of(earlier.chain(given()))
    }

    /// The current scope's.
    pub fn names(&mut self) -> &mut Names<'a> {
        &mut self.all[self.current].names
    }

    /// Continues with what any of these branches left in the current scope.
    pub fn join(&mut self, branches: &[Names<'a>], given: impl Fn(&str) -> Option<Shape<'a>>) {
        self.names().clear();
        for name in BTreeSet::from_iter(branches.iter().flat_map(Names::keys)) {
            let value_in = |names: &Names<'a>| {
                names.get(name).cloned().unwrap_or_else(|| self.get(name, || given(name)))
            };
            let value = Shape::one_of(branches.iter().map(value_in));
            self.names().insert(name, value);
        }
    }
}
