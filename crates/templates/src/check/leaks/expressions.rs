//! The walk through expressions and calls.
//!
//! A secret may be passed on, joined to text and printed, and the code may be cut up. Any other use is
//! refused where it stands. So no value or branch depends on a secret, unless its shape holds that secret.

use minijinja::machinery::ast::{BinOp, BinOpKind, Call, CallArg, CallType, Expr};

use super::finding::{Cause, Followed};
use super::shape::{Form, Shape, Unknown};
use super::walk::{Defined, Walk, Walked};

/// They give the same answer for every secret.
const BLIND_TESTS: [&str; 4] = ["defined", "undefined", "none", "string"];

impl<'a> Walk<'a, '_> {
    pub fn value(&mut self, expression: &'a Expr<'a>) -> Walked<'a> {
        self.place.line = Some(expression.span().start_line);
        self.bounded(|walk| walk.unbounded_value(expression))
    }

    /// For an expression that decides something, such as which file is included.
    pub fn public(&mut self, expression: &'a Expr<'a>) -> Walked<'a> {
        let value = self.value(expression)?;
        Ok(if value.has_secret() { self.calculated(&[value]) } else { value })
    }

    fn unbounded_value(&mut self, expression: &'a Expr<'a>) -> Walked<'a> {
        Ok(match expression {
            Expr::Var(name) => self.scopes.get(name.id, || self.given.value(name.id)),
            Expr::Const(it) => {
                it.value.as_str().map_or_else(Shape::harmless, |text| Form::Literal(text).into())
            }
            Expr::List(list) => self.list(&list.items)?,
            Expr::Tuple(tuple) => self.list(&tuple.items)?,
            Expr::Map(map) => self.list(map.keys.iter().chain(&map.values))?,
            Expr::GetAttr(access) => {
                let owner = self.value(&access.expr)?;
                self.member(&owner, &Form::Literal(access.name).into())?
            }
            Expr::GetItem(access) => {
                let owner = self.value(&access.expr)?;
                let key = self.public(&access.subscript_expr)?;
                self.member(&owner, &key)?
            }
            Expr::Slice(slice) => {
                let whole = self.value(&slice.expr)?;
                self.number([&slice.start, &slice.stop, &slice.step].into_iter().flatten())?;
                self.part_of(whole)
            }
            Expr::IfExpr(choice) => {
                self.value(&choice.test_expr)?;
                let otherwise = choice.false_expr.as_ref().map(|it| self.value(it)).transpose()?;
                Shape::one_of([self.value(&choice.true_expr)?, otherwise.unwrap_or_else(Shape::empty)])
            }
            // `not` asks only whether there is a value, and `-` takes no text.
            Expr::UnaryOp(operation) => self.value(&operation.expr).map(|_| Shape::harmless())?,
            Expr::BinOp(operation) => self.operation(operation)?,
            Expr::Compare(chain) => self.number(chain.ops.iter().map(|it| &it.expr).chain([&chain.expr]))?,
            Expr::Test(test) if BLIND_TESTS.contains(&test.name) => {
                self.value(&test.expr).map(|_| Shape::harmless())?
            }
            Expr::Test(test) => self.number(test.args.iter().map(expression_of).chain([&test.expr]))?,
            Expr::Filter(filter) => self.filter(filter, &Shape::empty())?,
            Expr::Call(call) => self.call(call)?,
        })
    }

    fn list(&mut self, items: impl IntoIterator<Item = &'a Expr<'a>>) -> Walked<'a> {
        let items = items.into_iter().map(|item| self.value(item)).collect::<Result<Vec<_>, _>>()?;
        Ok(Form::List(Shape::one_of(items)).into())
    }

    /// A number or a truth value that is worked out from these.
    fn number(&mut self, inputs: impl IntoIterator<Item = &'a Expr<'a>>) -> Walked<'a> {
        inputs.into_iter().try_for_each(|input| self.public(input).map(drop))?;
        Ok(Shape::harmless())
    }

    fn operation(&mut self, operation: &'a BinOp<'a>) -> Walked<'a> {
        use BinOpKind::{Add, Concat, Eq, Gt, Gte, In, Lt, Lte, Ne, ScAnd, ScOr};
        let sides = [self.value(&operation.left)?, self.value(&operation.right)?];
        Ok(match operation.op {
            ScAnd | ScOr => Shape::one_of(sides),
            Add if sides.iter().all(is_harmless) => Shape::harmless(),
            Add | Concat => self.combined(sides, |sides| Shape::sequence(sides.into())),
            Eq | Ne if sides.iter().any(Shape::is_empty) => Shape::harmless(),
            Eq | Ne | Lt | Lte | Gt | Gte | In => {
                self.calculated(&sides);
                Shape::harmless()
            }
            _ => self.calculated(&sides),
        })
    }

    /// If either is safe, the engine escapes the other as it puts them together.
    pub fn combined(&self, parts: [Shape<'a>; 2], join: fn([Shape<'a>; 2]) -> Shape<'a>) -> Shape<'a> {
        let safe = || join(parts.each_ref().map(|part| part.written(self.escapes))).safe();
        if !parts.iter().any(Shape::may_be_safe) {
            join(parts)
        } else if self.escapes && parts.iter().any(Shape::is_safe) {
            safe()
        } else {
            Shape::one_of([safe(), join(parts)])
        }
    }

    /// The result of an operation that is not followed in detail.
    pub fn calculated(&mut self, inputs: &[Shape<'a>]) -> Shape<'a> {
        if inputs.iter().any(Shape::has_secret) {
            self.findings.push(self.finding(Cause::Calculated));
            return Shape::harmless();
        }
        let mut options = inputs.iter().flat_map(Shape::options);
        if inputs.iter().all(is_harmless) {
            Shape::harmless()
        } else if !inputs.iter().any(Shape::has_markup) {
            Shape::anything().written(true)
        } else if options.any(|input| input.is_safe() && input.has_markup()) {
            Shape::one_of([Shape::anything(), Shape::anything().safe()])
        } else {
            Shape::anything()
        }
    }

    /// Some of its characters or items, in any order.
    pub fn part_of(&mut self, whole: Shape<'a>) -> Shape<'a> {
        match whole.form() {
            _ if whole.is_only_code() => Form::Secret(self.given.secret).into(),
            Form::List(_) => whole,
            _ => self.calculated(&[whole]),
        }
    }

    pub fn item_of(&mut self, list: &Shape<'a>) -> Shape<'a> {
        Shape::one_of(list.options().iter().map(|option| match option.form() {
            Form::List(item) | Form::Loop(item) => item.clone(),
            _ => self.part_of(option.clone()),
        }))
    }

    fn member(&mut self, owner: &Shape<'a>, key: &Shape<'a>) -> Walked<'a> {
        let mut members = Vec::new();
        for owner in owner.options() {
            match (owner.form(), key.form()) {
                (Form::Group(group), Form::Literal(key)) => members.push(self.given.member(group, key)),
                (Form::Group(group), _) => {
                    let keys = self.given.keys(group);
                    self.budget.spend(keys.len() * key.size(), self.place)?;
                    let named = keys.into_iter().filter(|name| key.may_spell(name));
                    members.extend(named.map(|name| self.given.member(group, name)));
                }
                (Form::Loop(_), Form::Literal(key)) if !key.ends_with("item") => {
                    members.push(Shape::harmless())
                }
                _ => members.push(self.item_of(owner)),
            }
        }
        Ok(Shape::one_of(members))
    }

    pub fn call(&mut self, call: &'a Call<'a>) -> Walked<'a> {
        let mut arguments = self.arguments(&call.args)?;
        let callee = match call.identify_call() {
            CallType::Block(name) => return self.block(name, 0).map(|output| self.captured(output)),
            CallType::Function("super") => {
                let Some((name, level)) = self.block else { return Ok(Shape::empty()) };
                return self.block(name, level + 1).map(|output| self.captured(output));
            }
            CallType::Method(_, "cycle") if !arguments.is_empty() => return Ok(Shape::one_of(arguments)),
            CallType::Method(owner, _) => {
                arguments.push(self.value(owner)?);
                return Ok(self.calculated(&arguments));
            }
            CallType::Function(_) | CallType::Object(_) => self.value(&call.expr)?,
        };
        if call.args.iter().any(|it| matches!(it, CallArg::PosSplat(_) | CallArg::KwargSplat(_))) {
            return Err(self.finding(Cause::SpreadArguments));
        }
        let results = callee.options().iter().map(|callee| match callee.form() {
            Form::Macro(index) => self.run_macro(self.macros[*index], call, &arguments),
            // The template did not define it, so it is the engine's, such as `range`.
            Form::Literal("") => Ok(self.calculated(&arguments)),
            _ => Err(self.finding(Cause::UnknownCall)),
        });
        results.collect::<Result<Vec<_>, _>>().map(Shape::one_of)
    }

    pub fn arguments(&mut self, arguments: &'a [CallArg<'a>]) -> Followed<'a, Vec<Shape<'a>>> {
        arguments.iter().map(|argument| self.value(expression_of(argument))).collect()
    }

    fn run_macro(
        &mut self,
        Defined { declaration, file, scope }: Defined<'a>,
        call: &'a Call<'a>,
        arguments: &[Shape<'a>],
    ) -> Walked<'a> {
        let outer = self.scopes.current;
        self.scopes.open_macro(scope);
        let output = self.in_file(file, |walk| {
            // The engine binds them from the last.
            let mut defaults = declaration.defaults.iter().rev();
            for (position, parameter) in declaration.args.iter().enumerate().rev() {
                let is_for_it = |(at, argument): &(usize, &CallArg<'_>)| match (argument, parameter) {
                    (CallArg::Kwarg(name, _), Expr::Var(parameter)) => *name == parameter.id,
                    _ => *at == position,
                };
                let passed =
                    call.args.iter().enumerate().find(is_for_it).map(|(at, _)| arguments[at].clone());
                // What is passed may be undefined.
                let default = defaults.next().map(|default| walk.value(default)).transpose()?;
                walk.assign(parameter, Shape::one_of(passed.into_iter().chain(default)));
            }
            walk.statements(&declaration.body)
        });
        self.scopes.current = outer;
        output.map(|output| self.captured(output))
    }

    /// Output that has become a value.
    pub fn captured(&self, output: Shape<'a>) -> Shape<'a> {
        if self.escapes { output.safe() } else { output }
    }
}

fn expression_of<'a>(argument: &'a CallArg<'a>) -> &'a Expr<'a> {
    let (CallArg::Pos(it) | CallArg::Kwarg(_, it) | CallArg::PosSplat(it) | CallArg::KwargSplat(it)) =
        argument;
    it
}

fn is_harmless(value: &Shape<'_>) -> bool {
    value.options().iter().all(|option| matches!(option.form(), Form::Unknown(Unknown::Harmless)))
}
