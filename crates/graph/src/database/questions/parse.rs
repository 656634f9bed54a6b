//! The setting `ask`: `AGGREGATE(TABLE[.COLUMN] [where CONDITION]) [COMPARISON]`.

use std::cmp::Ordering;
use std::time::Duration;

use sqlparser::ast::Expr;
use sqlparser::dialect::SQLiteDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use crate::base::{Error, Result, quoted};

/// The most signs of `ask`. That also bounds how deep its condition is.
const LONGEST: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aggregate {
    Count,
    Sum,
    Mean,
    Min,
    Max,
}

/// Which orders of two values make a comparison true: less, equal and greater.
#[derive(Clone, Copy)]
pub(super) struct Comparison(pub [bool; 3]);

impl Comparison {
    pub fn of(sign: &str) -> Option<Self> {
        Some(Self(match sign {
            "=" | "==" => [false, true, false],
            "<>" | "!=" => [true, false, true],
            "<" => [true, false, false],
            "<=" => [true, true, false],
            ">" => [false, false, true],
            ">=" => [false, true, true],
            _ => return None,
        }))
    }

    pub fn holds(self, order: Ordering) -> bool {
        self.0[(order as i8 + 1) as usize]
    }
}

pub(in crate::database) struct Ask {
    pub(super) aggregate: Aggregate,
    /// `TABLE`, or `TABLE.COLUMN`.
    pub(super) name: String,
    pub(super) condition: Option<Expr>,
    pub(super) comparison: Option<(Comparison, f64)>,
    /// In microseconds.
    pub(super) within: i64,
}

impl Ask {
    pub fn parse(text: &str, within: Duration) -> Result<Ask> {
        if text.len() > LONGEST {
            return Err(Error::invalid(
                "ask",
                format!("has {} bytes, and the limit is {LONGEST}", text.len()),
            ));
        }
        Self::parsed(text, within.as_micros() as i64).map_err(|error| {
            let cause = error.to_string().replace("sql parser error: ", "").replace("Line: 1, Column:", "sign");
            let form = "write AGGREGATE(TABLE[.COLUMN] [where CONDITION]) [COMPARISON], as in sum(orders.total where channel = 'web') > 100";
            Error::invalid("ask", format!("{} cannot be read: {cause}; {form}", quoted(text)))
        })
    }

    fn parsed(text: &str, within: i64) -> Result<Ask, ParserError> {
        let mut parser = Parser::new(&SQLiteDialect {}).try_with_sql(text)?;
        let aggregate = match parser.parse_identifier()?.value.to_lowercase().as_str() {
            "count" => Aggregate::Count,
            "sum" => Aggregate::Sum,
            "mean" | "avg" => Aggregate::Mean,
            "min" => Aggregate::Min,
            "max" => Aggregate::Max,
            _ => {
                return Err(ParserError::ParserError(
                    "it must start with count, sum, mean, min or max".into(),
                ));
            }
        };
        parser.expect_token(&Token::LParen)?;
        let mut name = parser.parse_identifier()?.value;
        while parser.consume_token(&Token::Period) && !parser.consume_token(&Token::Mul) {
            name = format!("{name}.{}", parser.parse_identifier()?.value);
        }
        let condition =
            parser.parse_keyword(Keyword::WHERE).then(|| parser.parse_expr()).transpose()?;
        parser.expect_token(&Token::RParen)?;
        let mut comparison = None;
        if let Some(sign) = Comparison::of(&parser.peek_token().to_string()) {
            parser.next_token();
            let limit = parser.parse_expr()?.to_string();
            let number = limit
                .parse()
                .map_err(|_| ParserError::ParserError(format!("{limit} is no number")))?;
            comparison = Some((sign, number));
        }
        parser.expect_token(&Token::EOF)?;
        Ok(Ask { aggregate, name, condition, comparison, within })
    }
}
