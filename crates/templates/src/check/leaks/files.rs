//! The walk through includes, layouts and blocks.

use std::collections::BTreeMap;
use std::mem::{replace, take};

use minijinja::machinery::ast::Stmt;

use super::finding::{Finding, Place};
use super::shape::Shape;
use super::walk::{Walk, Walked};

pub(super) type Files<'a> = BTreeMap<&'a str, Stmt<'a>>;
/// Each block's bodies, from the extending file's up to the last layout's.
pub(super) type Blocks<'a> = BTreeMap<&'a str, Vec<Body<'a>>>;

#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    file: &'a str,
    statements: &'a [Stmt<'a>],
}

impl<'a> Walk<'a, '_> {
    /// Goes through each file that `name` can name.
    pub fn each_file(
        &mut self,
        name: &Shape<'a>,
        may_be_missing: bool,
        walk: fn(&mut Self, &'a str) -> Walked<'a>,
    ) -> Walked<'a> {
        self.budget.spend(name.size() * self.files.len(), self.place)?;
        let mut files =
            Vec::from_iter(self.files.keys().copied().filter(|file| name.may_spell(file)).map(Some));
        if may_be_missing || files.is_empty() {
            files.push(None);
        }
        self.branches(files, |this, file| file.map_or_else(|| Ok(Shape::empty()), |file| walk(this, file)))
    }

    pub fn include(&mut self, file: &'a str) -> Walked<'a> {
        let blocks = take(&mut self.blocks);
        let escapes = replace(&mut self.escapes, file.ends_with(".html"));
        let output = self.file(file);
        self.blocks = blocks;
        self.escapes = escapes;
        output
    }

    fn file(&mut self, file: &'a str) -> Walked<'a> {
        let Some(Stmt::Template(template)) = self.files.get(file) else { return Ok(Shape::empty()) };
        let outer_blocks = self.blocks.clone();
        let steps = add_blocks(&mut self.blocks, file, &template.children);
        self.budget.spend(steps + self.blocks.len(), self.place)?;
        let output = self.bounded(|walk| walk.in_file(file, |walk| walk.top_level(&template.children)));
        self.blocks = outer_blocks;
        output
    }

    fn top_level(&mut self, statements: &'a [Stmt<'a>]) -> Walked<'a> {
        let extends = statements.iter().enumerate().find_map(|(at, statement)| match statement {
            Stmt::Extends(extends) => Some((at, extends)),
            _ => None,
        });
        let Some((at, extends)) = extends else { return self.statements(statements) };
        let before = self.statements(&statements[..at])?;
        self.place.line = Some(extends.span().start_line);
        let layout = self.public(&extends.name)?;
        // What follows prints nothing, but sets names for the layout.
        for statement in statements[at + 1..].iter().filter(|it| !matches!(it, Stmt::Block(_))) {
            self.statement(statement)?;
        }
        Ok(Shape::sequence(vec![before, self.each_file(&layout, false, Self::file)?]))
    }

    pub fn in_file(&mut self, file: &'a str, walk: impl FnOnce(&mut Self) -> Walked<'a>) -> Walked<'a> {
        let outer = replace(&mut self.place, Place { file, line: None });
        let output = walk(self);
        self.place = outer;
        // A fault without a line of its own is told at the tag that led here.
        output.map_err(
            |found| if found.place.line.is_none() { Finding { place: outer, ..found } } else { found },
        )
    }

    /// `level` counts the calls of `super` that led here.
    pub fn block(&mut self, name: &'a str, level: usize) -> Walked<'a> {
        let Some(&body) = self.blocks.get(name).and_then(|bodies| bodies.get(level)) else {
            return Ok(Shape::empty());
        };
        let outer = self.block.replace((name, level));
        let output = self.in_file(body.file, |walk| walk.in_scope(|walk| walk.statements(body.statements)));
        self.block = outer;
        output
    }
}

/// Gives the number of statements that it looked at.
fn add_blocks<'a>(blocks: &mut Blocks<'a>, file: &'a str, statements: &'a [Stmt<'a>]) -> usize {
    let mut steps = statements.len();
    for statement in statements {
        let inner: [&[Stmt<'a>]; 2] = match statement {
            Stmt::Block(block) => {
                blocks.entry(block.name).or_default().push(Body { file, statements: &block.body });
                [&block.body, &[]]
            }
            Stmt::IfCond(it) => [&it.true_body, &it.false_body],
            Stmt::ForLoop(it) => [&it.body, &it.else_body],
            Stmt::WithBlock(it) => [&it.body, &[]],
            Stmt::SetBlock(it) => [&it.body, &[]],
            Stmt::FilterBlock(it) => [&it.body, &[]],
            Stmt::AutoEscape(it) => [&it.body, &[]],
            _ => continue,
        };
        steps += inner.map(|body| add_blocks(blocks, file, body)).iter().sum::<usize>();
    }
    steps
}
