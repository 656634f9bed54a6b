//! The condition of `ask`, applied to rows as SQL would. It never reaches a database.

use sqlparser::ast::{BinaryOperator, Expr, InTarget, UnaryOperator, Value};

use super::parse::Comparison;
use crate::base::{Error, Result, quoted};
use crate::database::table::DbTable;
use crate::schema::{Parser, Profile};
use crate::source::{Cell, Row};

pub(super) enum Condition {
    And(Vec<Condition>),
    Or(Vec<Condition>),
    Not(Box<Condition>),
    IsNull(Operand),
    Compare(Holds, Operand, Comparison, Operand),
    /// With whether letter case counts.
    Like(Operand, Vec<char>, bool),
}

#[derive(Clone)]
pub(super) enum Operand {
    /// By its place among [`Compiler::columns`].
    Column(usize),
    Constant(Cell<'static>),
}

/// What the two sides of a comparison are read as.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holds {
    Numbers,
    Times,
    Text,
}

pub(super) struct Compiler<'a> {
    pub table: &'a DbTable,
    /// Those that a row must have.
    pub columns: Vec<usize>,
}

fn refuse(cause: String) -> Error {
    Error::invalid("ask", cause)
}

fn negated(condition: Condition, is_negated: bool) -> Condition {
    if is_negated { Condition::Not(condition.into()) } else { condition }
}

impl Compiler<'_> {
    pub fn compile(&mut self, expr: &Expr) -> Result<Condition> {
        let sign = |sign| Comparison::of(sign).expect("it is one");
        Ok(match expr {
            Expr::Nested(inner) => self.compile(inner)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => negated(self.compile(expr)?, true),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                Condition::And(vec![self.compile(left)?, self.compile(right)?])
            }
            Expr::BinaryOp { left, op: BinaryOperator::Or, right } => {
                Condition::Or(vec![self.compile(left)?, self.compile(right)?])
            }
            Expr::BinaryOp { left, op, right }
                if let Some(sign) = Comparison::of(&op.to_string()) =>
            {
                self.comparison(left, sign, right)?
            }
            Expr::IsNull(inner) => Condition::IsNull(self.operand(inner, false)?),
            Expr::IsNotNull(inner) => negated(Condition::IsNull(self.operand(inner, false)?), true),
            Expr::In { expr, target: InTarget::List(list), negated: not, .. } => {
                let each = list.iter().map(|item| self.comparison(expr, sign("="), item));
                negated(Condition::Or(each.collect::<Result<_>>()?), *not)
            }
            Expr::Between { expr, negated: not, low, high } => {
                let both = vec![
                    self.comparison(expr, sign(">="), low)?,
                    self.comparison(expr, sign("<="), high)?,
                ];
                negated(Condition::And(both), *not)
            }
            Expr::Like { negated: not, any: false, expr: text, pattern, escape_char: None }
            | Expr::ILike { negated: not, any: false, expr: text, pattern, escape_char: None }
                if let Operand::Constant(pattern) = self.operand(pattern, true)? =>
            {
                let keeps_case = matches!(expr, Expr::Like { .. });
                let pattern = cased(&pattern.shown(), keeps_case);
                negated(Condition::Like(self.operand(text, false)?, pattern, keeps_case), *not)
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                self.comparison(expr, sign("<>"), &Expr::value(Value::Boolean(false)))?
            }
            other => return Err(unsupported(other)),
        })
    }

    fn comparison(&mut self, left: &Expr, sign: Comparison, right: &Expr) -> Result<Condition> {
        let sides = [self.operand(left, false)?, self.operand(right, true)?];
        let of_column = |side: &Operand| match side {
            Operand::Column(at) => Some(holds(self.table.profile(self.columns[*at]))),
            Operand::Constant(_) => None,
        };
        let mut holds = sides
            .iter()
            .find_map(of_column)
            .ok_or_else(|| refuse(format!("{left} and {right} are no columns")))?;
        for side in &sides {
            let Operand::Constant(cell) = side else { continue };
            let is_number = cell.plain_number().is_some();
            match (holds, cell) {
                (Holds::Numbers, Cell::Text(text))
                    if is_number && !crate::text::is_padded(text) => {}
                (Holds::Numbers | Holds::Times, Cell::Text(text))
                    if let [Some(first), second] = crate::text::dates(text) =>
                {
                    holds = Holds::Times;
                    if second != Some(first) {
                        return Err(refuse(format!(
                            "{} has two readings; write it as 2024-03-01",
                            quoted(text)
                        )));
                    }
                }
                (Holds::Times, _) => {
                    return Err(refuse(format!(
                        "{left} is compared with {right}; write a date as '2024-03-01'"
                    )));
                }
                (Holds::Numbers, Cell::Text(_)) => holds = Holds::Text,
                (Holds::Text, Cell::Real(_) | Cell::Flag(_)) => holds = Holds::Numbers,
                _ => {}
            }
        }
        let [left, right] = sides;
        Ok(Condition::Compare(holds, left, sign, right))
    }

    /// A name in double quotes that is no column's `may_be_text`, as in SQLite.
    fn operand(&mut self, expr: &Expr, may_be_text: bool) -> Result<Operand> {
        let text = |text: &str| Operand::Constant(Cell::Text(text.to_owned().into()));
        let name = match expr {
            Expr::Nested(inner) => return self.operand(inner, may_be_text),
            Expr::Identifier(name)
                if may_be_text
                    && name.quote_style == Some('"')
                    && self.table.table().find_named(&name.value).is_empty() =>
            {
                return Ok(text(&name.value));
            }
            Expr::Identifier(name) => name.value.clone(),
            Expr::CompoundIdentifier(parts) => {
                Vec::from_iter(parts.iter().map(|part| part.value.as_str())).join(".")
            }
            Expr::Value(value) if let Value::SingleQuotedString(string) = &value.value => {
                return Ok(text(string));
            }
            Expr::Value(value) if let Value::Boolean(flag) = value.value => {
                return Ok(Operand::Constant(Cell::Flag(flag)));
            }
            Expr::TypedString(typed) => {
                return self.operand(&Expr::Value(typed.value.clone()), false);
            }
            number => {
                return number
                    .to_string()
                    .parse()
                    .map(|it| Operand::Constant(Cell::real(it)))
                    .map_err(|_| unsupported(expr));
            }
        };
        let column = match self.table.table().find_named(&name)[..] {
            [column] => column,
            _ => self.table.require(&[name], "ask= (where text stands in single quotes)")?[0],
        };
        self.table.table().check_readable(&[column])?;
        self.columns.push(column);
        Ok(Operand::Column(self.columns.len() - 1))
    }
}

fn unsupported(expr: &Expr) -> Error {
    refuse(format!(
        "{} is not understood; a condition has columns of its table, constants, comparisons, and, or, not, in, between, like and is null",
        quoted(&expr.to_string())
    ))
}

fn holds(profile: &Profile) -> Holds {
    match () {
        () if profile.is_mostly(profile.dates) => Holds::Times,
        () if profile.is_mostly(profile.numbers) => Holds::Numbers,
        () => Holds::Text,
    }
}

fn cased(text: &str, keeps_case: bool) -> Vec<char> {
    if keeps_case { text.chars().collect() } else { text.to_lowercase().chars().collect() }
}

/// `%` stands for any text, and `_` for one sign.
fn is_like(text: &[char], pattern: &[char]) -> bool {
    // Whether the pattern so far fits each start of the text.
    let mut fits = vec![false; text.len() + 1];
    fits[0] = true;
    for &sign in pattern {
        if sign == '%' {
            (1..fits.len()).for_each(|at| fits[at] |= fits[at - 1]);
        } else {
            (1..fits.len())
                .rev()
                .for_each(|at| fits[at] = fits[at - 1] && (sign == '_' || sign == text[at - 1]));
            fits[0] = false;
        }
    }
    fits[text.len()]
}

impl Operand {
    fn read<'s, 'a: 's>(&'s self, row: &Row<'_, 'a>, parsers: &[Parser]) -> (Cell<'s>, Parser) {
        match self {
            Operand::Column(at) => (row.cell(*at), parsers[*at]),
            Operand::Constant(Cell::Text(text)) => (Cell::text(text), Parser::PLAIN),
            Operand::Constant(cell) => (cell.clone(), Parser::PLAIN),
        }
    }
}

impl Condition {
    /// `None` is SQL's unknown, which a comparison with a blank gives.
    pub fn holds(&self, row: &Row, parsers: &[Parser]) -> Option<bool> {
        match self {
            Condition::And(parts) | Condition::Or(parts) => {
                let decisive = matches!(self, Condition::Or(_));
                let each = || parts.iter().map(|part| part.holds(row, parsers));
                each()
                    .try_fold(Some(!decisive), |all, one| {
                        (one != Some(decisive)).then_some(all.and(one))
                    })
                    .unwrap_or(Some(decisive))
            }
            Condition::Not(inner) => inner.holds(row, parsers).map(|holds| !holds),
            Condition::IsNull(operand) => Some(operand.read(row, parsers).0.is_null()),
            Condition::Like(operand, pattern, keeps_case) => {
                let (cell, _) = operand.read(row, parsers);
                (!cell.is_null()).then(|| is_like(&cased(&cell.shown(), *keeps_case), pattern))
            }
            Condition::Compare(holds, left, sign, right) => {
                let [(left, first), (right, second)] =
                    [left, right].map(|side| side.read(row, parsers));
                let order = match holds {
                    Holds::Numbers => {
                        first.quantity(&left)?.partial_cmp(&second.quantity(&right)?)?
                    }
                    Holds::Times => first.instant(&left)?.cmp(&second.instant(&right)?),
                    Holds::Text if left.is_null() || right.is_null() => return None,
                    Holds::Text => left.value().cmp(&right.value()),
                };
                Some(sign.holds(order))
            }
        }
    }
}
