//! All that a value, or a stretch of output, can be in any mail.

use std::collections::HashSet;
use std::rc::Rc;

use super::finding::Place;

/// These bound the work and the recursion of whatever goes through a shape.
const MAX_SIZE: usize = 50_000;
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Secret {
    /// Or some of its characters.
    Code,
    /// The same, and it may hold letters.
    GivenCode,
    Link,
}

/// Text that is known only when a mail is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unknown {
    /// A number, a time or a label, which Onceword words itself.
    Harmless,
    /// A brand's or a person's. It may be a host, but has no path.
    Name,
    Anything,
}

pub(super) enum Form<'a> {
    Literal(&'a str),
    Unknown(Unknown),
    Secret(Secret),
    Sequence(Vec<Shape<'a>>),
    OneOf(Vec<Shape<'a>>),
    /// Any number of times, or never.
    Repeated(Shape<'a>),
    Escaped(Shape<'a>),
    /// Printing does not escape it.
    Safe(Shape<'a>),
    Printed(Place<'a>, Shape<'a>),
    /// A list or a map, by what its keys and items can be.
    List(Shape<'a>),
    /// `loop`, by what its items can be.
    Loop(Shape<'a>),
    /// An index into the walk's macros.
    Macro(usize),
    /// `t` or `brand`.
    Group(&'a str),
}

#[derive(Clone)]
pub(super) struct Shape<'a>(Rc<Node<'a>>);

struct Node<'a> {
    form: Form<'a>,
    size: usize,
    depth: usize,
    has_secret: bool,
    is_only_code: bool,
    has_markup: bool,
}

impl<'a> From<Form<'a>> for Shape<'a> {
    fn from(form: Form<'a>) -> Self {
        let parts = match &form {
            Form::Sequence(parts) | Form::OneOf(parts) => &parts[..],
            Form::Repeated(part)
            | Form::Escaped(part)
            | Form::Safe(part)
            | Form::Printed(_, part)
            | Form::List(part)
            | Form::Loop(part) => std::slice::from_ref(part),
            _ => &[],
        };
        let is_only_code = match &form {
            Form::Secret(secret) => *secret != Secret::Link,
            Form::Literal(text) => text.is_empty(),
            _ => !parts.is_empty() && parts.iter().all(|part| part.0.is_only_code),
        };
        let has_markup = match &form {
            Form::Literal(text) => ['<', '>', '"', '\''].iter().any(|sign| text.contains(*sign)),
            Form::Unknown(unknown) => *unknown != Unknown::Harmless,
            Form::Group(_) => true,
            Form::Escaped(_) => false,
            _ => parts.iter().any(Self::has_markup),
        };
        Self(Rc::new(Node {
            size: parts.iter().fold(1, |size, part| size.saturating_add(part.size())),
            depth: 1 + parts.iter().map(|part| part.0.depth).max().unwrap_or(0),
            has_secret: matches!(form, Form::Secret(_)) || parts.iter().any(Self::has_secret),
            is_only_code,
            has_markup,
            form,
        }))
    }
}

impl<'a> Shape<'a> {
    /// Also what is undefined, which prints nothing or fails the mail.
    pub fn empty() -> Self {
        Form::Literal("").into()
    }

    pub fn harmless() -> Self {
        Form::Unknown(Unknown::Harmless).into()
    }

    pub fn anything() -> Self {
        Form::Unknown(Unknown::Anything).into()
    }

    pub fn sequence(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| !part.is_empty());
        if parts.len() > 1 { Form::Sequence(parts).into() } else { parts.pop().unwrap_or_else(Self::empty) }
    }

    pub fn one_of(shapes: impl IntoIterator<Item = Self>) -> Self {
        let mut options = Vec::new();
        let mut seen = HashSet::new();
        for shape in shapes {
            options.extend(shape.options().iter().filter(|it| seen.insert(Rc::as_ptr(&it.0))).cloned());
        }
        if options.len() > 1 {
            Form::OneOf(options).into()
        } else {
            options.pop().unwrap_or_else(Self::empty)
        }
    }

    pub fn form(&self) -> &Form<'a> {
        &self.0.form
    }

    /// None of them is a `OneOf`.
    pub fn options(&self) -> &[Self] {
        if let Form::OneOf(options) = self.form() { options } else { std::slice::from_ref(self) }
    }

    pub fn size(&self) -> usize {
        self.0.size
    }

    pub fn is_too_large(&self) -> bool {
        self.0.size > MAX_SIZE || self.0.depth > MAX_DEPTH
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.form(), Form::Literal(""))
    }

    pub fn has_secret(&self) -> bool {
        self.0.has_secret
    }

    /// Then any part of it, in any order, is no more than characters of the code.
    pub fn is_only_code(&self) -> bool {
        self.0.has_secret && self.0.is_only_code
    }

    pub fn has_markup(&self) -> bool {
        self.0.has_markup
    }

    pub fn is_safe(&self) -> bool {
        matches!(self.form(), Form::Safe(_))
    }

    pub fn may_be_safe(&self) -> bool {
        self.options().iter().any(Self::is_safe)
    }

    pub fn safe(self) -> Self {
        Form::Safe(self).into()
    }

    /// As printing it gives it, in HTML or else in plain text.
    pub fn written(&self, escapes: bool) -> Self {
        Self::one_of(self.options().iter().map(|option| match option.form() {
            Form::Safe(inner) => inner.clone(),
            _ if escapes => Form::Escaped(option.clone()).into(),
            _ => option.clone(),
        }))
    }

    /// Whether it can be `name`, in any letter case, as the name of a file or a sentence.
    pub fn may_spell(&self, name: &str) -> bool {
        self.spelt_up_to(name.as_bytes(), vec![0]).contains(&name.len())
    }

    /// Where in `name` it can end, if it starts at one of `starts`. Both are sorted.
    fn spelt_up_to(&self, name: &[u8], starts: Vec<usize>) -> Vec<usize> {
        let Some(&first) = starts.first() else { return starts };
        match self.form() {
            Form::Literal(text) => {
                let fits = |end: &usize| {
                    name.get(end - text.len()..*end)
                        .is_some_and(|it| it.eq_ignore_ascii_case(text.as_bytes()))
                };
                starts.iter().map(|start| start + text.len()).filter(fits).collect()
            }
            Form::Sequence(parts) => parts.iter().fold(starts, |starts, part| part.spelt_up_to(name, starts)),
            Form::OneOf(options) => {
                let mut ends =
                    Vec::from_iter(options.iter().flat_map(|it| it.spelt_up_to(name, starts.clone())));
                ends.sort_unstable();
                ends.dedup();
                ends
            }
            Form::Escaped(inner) | Form::Safe(inner) | Form::Printed(_, inner) | Form::List(inner) => {
                inner.spelt_up_to(name, starts)
            }
            _ => (first..=name.len()).collect(),
        }
    }
}
