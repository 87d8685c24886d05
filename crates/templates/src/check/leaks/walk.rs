//! Goes through a body's statements as the engine would, but takes every branch.

use std::mem::replace;

use minijinja::machinery::ast::{Expr, ForLoop, Macro, Stmt};

use super::budget::Budget;
use super::files::{Blocks, Files};
use super::filters::trimmed;
use super::finding::{Cause, Finding, Followed, Place};
use super::given::Given;
use super::scopes::Scopes;
use super::shape::{Form, Shape};

/// Bounds the recursion, and leaves room for the longest chain of `elif`s.
const MAX_NESTING: usize = 120;

pub(super) type Walked<'a> = Followed<'a, Shape<'a>>;

#[derive(Clone, Copy)]
pub(super) struct Defined<'a> {
    pub declaration: &'a Macro<'a>,
    pub file: &'a str,
    pub scope: usize,
}

pub(super) struct Walk<'a, 'w> {
    pub files: &'a Files<'a>,
    pub budget: &'w Budget,
    pub findings: &'w mut Vec<Finding<'a>>,
    pub given: Given<'a>,
    pub scopes: Scopes<'a>,
    pub macros: Vec<Defined<'a>>,
    pub blocks: Blocks<'a>,
    /// The block that is being walked, and which of its bodies.
    pub block: Option<(&'a str, usize)>,
    pub place: Place<'a>,
    pub escapes: bool,
    nesting: usize,
}

impl<'a, 'w> Walk<'a, 'w> {
    pub fn body(
        files: &'a Files<'a>,
        file: &'a str,
        given: Given<'a>,
        budget: &'w Budget,
        findings: &'w mut Vec<Finding<'a>>,
    ) -> Walked<'a> {
        let mut walk = Self {
            files,
            budget,
            findings,
            given,
            scopes: Scopes::new(),
            macros: Vec::new(),
            blocks: Blocks::new(),
            block: None,
            place: Place { file, line: None },
            escapes: false,
            nesting: 0,
        };
        if let Some(duration) = &walk.given.locale.duration {
            walk.given.duration = trimmed(&walk.in_scope(|walk| {
                for name in ["count", "unit", "plural"] {
                    walk.scopes.set(name, Shape::harmless());
                }
                walk.include(duration)
            })?);
        }
        walk.include(file)
    }

    pub fn finding(&self, cause: Cause) -> Finding<'a> {
        Finding { place: self.place, cause }
    }

    /// Every recursion goes through here, so this bounds the stack, the work and the result.
    pub fn bounded(&mut self, walk: impl FnOnce(&mut Self) -> Walked<'a>) -> Walked<'a> {
        if self.nesting == MAX_NESTING {
            return Err(self.finding(Cause::TooDeep));
        }
        self.nesting += 1;
        let shape = walk(self)?;
        self.nesting -= 1;
        self.budget.spend(shape.size(), self.place)?;
        if shape.is_too_large() { Err(self.finding(Cause::TooMuch)) } else { Ok(shape) }
    }

    pub fn in_scope<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scopes.current;
        self.scopes.open();
        let result = walk(self);
        self.scopes.current = outer;
        result
    }

    /// Walks each choice from the same start.
    pub fn branches<T>(
        &mut self,
        choices: impl IntoIterator<Item = T>,
        mut walk: impl FnMut(&mut Self, T) -> Walked<'a>,
    ) -> Walked<'a> {
        let before = self.scopes.names().clone();
        let mut outputs = Vec::new();
        let mut left = Vec::new();
        for choice in choices {
            outputs.push(walk(self, choice)?);
            let names = replace(self.scopes.names(), before.clone());
            self.budget.spend(1 + names.values().map(|it| it.options().len()).sum::<usize>(), self.place)?;
            left.push(names);
        }
        self.scopes.join(&left, |name| self.given.value(name));
        Ok(Shape::one_of(outputs))
    }

    pub fn statements(&mut self, statements: &'a [Stmt<'a>]) -> Walked<'a> {
        self.bounded(|walk| {
            walk.budget.spend(statements.len(), walk.place)?;
            statements.iter().map(|it| walk.statement(it)).collect::<Result<_, _>>().map(Shape::sequence)
        })
    }

    /// Gives what it prints.
    pub fn statement(&mut self, statement: &'a Stmt<'a>) -> Walked<'a> {
        match statement {
            Stmt::Template(template) => self.statements(&template.children),
            Stmt::EmitRaw(text) => Ok(Form::Literal(text.raw).into()),
            Stmt::EmitExpr(emit) => self.print(&emit.expr),
            Stmt::IfCond(choice) => {
                // Whether a secret is true tells nothing of it, and any calculation with it is refused.
                self.value(&choice.expr)?;
                self.branches([&choice.true_body, &choice.false_body], |walk, body| walk.statements(body))
            }
            Stmt::ForLoop(each) => self.for_loop(each),
            Stmt::WithBlock(with) => self.in_scope(|walk| {
                for (target, value) in &with.assignments {
                    let value = walk.value(value)?;
                    walk.assign(target, value);
                }
                walk.statements(&with.body)
            }),
            Stmt::Set(set) => self.value(&set.expr).map(|value| self.assign(&set.target, value)),
            Stmt::SetBlock(set) => {
                self.filtered(&set.body, set.filter.as_ref()).map(|value| self.assign(&set.target, value))
            }
            Stmt::FilterBlock(block) => {
                Ok(self.filtered(&block.body, Some(&block.filter))?.written(self.escapes))
            }
            Stmt::AutoEscape(block) => {
                self.public(&block.enabled)?;
                let setting = block.enabled.as_const();
                let is_on = setting.is_some_and(|it| it == true.into() || it.as_str() == Some("html"));
                let outer = replace(&mut self.escapes, is_on);
                self.statements(&block.body).inspect(|_| self.escapes = outer)
            }
            Stmt::Block(block) => self.block(block.name, 0),
            Stmt::Include(include) => {
                let name = self.public(&include.name)?;
                self.each_file(&name, include.ignore_missing, Self::include)
            }
            Stmt::FromImport(import) => {
                let name = self.public(&import.expr)?;
                let values = self.in_scope(|walk| {
                    walk.each_file(&name, false, Self::include)?;
                    import.names.iter().map(|(name, _)| walk.value(name)).collect::<Result<Vec<_>, _>>()
                })?;
                for ((name, alias), value) in import.names.iter().zip(values) {
                    self.assign(alias.as_ref().unwrap_or(name), value);
                }
                Ok(Shape::empty())
            }
            Stmt::Macro(declaration) => {
                self.macros.push(Defined { declaration, file: self.place.file, scope: self.scopes.current });
                self.scopes.set(declaration.name, Form::Macro(self.macros.len() - 1).into());
                Ok(Shape::empty())
            }
            Stmt::Do(action) => self.call(&action.call).map(|_| Shape::empty()),
            Stmt::Extends(extends) => {
                self.place.line = Some(extends.span().start_line);
                Err(self.finding(Cause::NestedExtends))
            }
            // `bounds` has refused these.
            Stmt::Import(_) | Stmt::CallBlock(_) => Err(self.finding(Cause::UnknownCall)),
        }
    }

    fn print(&mut self, expression: &'a Expr<'a>) -> Walked<'a> {
        let output = self.value(expression)?.written(self.escapes);
        // A fault in what a macro prints is easier to find in the macro.
        if matches!(expression, Expr::Call(_)) || !output.has_secret() {
            return Ok(output);
        }
        let place = Place { line: Some(expression.span().start_line), ..self.place };
        Ok(Form::Printed(place, output).into())
    }

    /// The engine forgets a round's names before the next, so one round stands for all.
    fn for_loop(&mut self, each: &'a ForLoop<'a>) -> Walked<'a> {
        let list = self.value(&each.iter)?;
        let item = self.item_of(&list);
        let round = self.in_scope(|walk| {
            walk.scopes.set("loop", Form::Loop(item.clone()).into());
            walk.assign(&each.target, item);
            each.filter_expr.as_ref().map(|filter| walk.value(filter)).transpose()?;
            walk.statements(&each.body)
        })?;
        let otherwise = self.branches([&each.else_body[..], &[]], Self::statements)?;
        Ok(Shape::one_of([Form::Repeated(round).into(), otherwise]))
    }

    /// Gives what an assignment prints, which is nothing.
    pub fn assign(&mut self, target: &'a Expr<'a>, value: Shape<'a>) -> Shape<'a> {
        match target {
            Expr::Var(name) => self.scopes.set(name.id, value),
            Expr::List(targets) => {
                let item = self.item_of(&value);
                targets.items.iter().for_each(|target| _ = self.assign(target, item.clone()));
            }
            // An attribute can be set only on a namespace, and there is none.
            _ => {}
        }
        Shape::empty()
    }
}
