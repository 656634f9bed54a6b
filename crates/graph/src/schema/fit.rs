//! Scales and vocabularies. No validation or test row has a part in them.
//!
//! A scale is that of the training rows. Rows outside the split, such as the products that labelled
//! customers buy, also give their values to a vocabulary, and a scale where training rows have none.

use super::counts::{Counts, Frequent};
use super::description::ColumnKind;
use super::fitted::Fitted;
use super::kinds::{count, vocabulary_size};
use super::moments::Moments;
use super::parser::Parser;
use crate::base::{MemoryBudget, Result};
use crate::source::Row;

/// What the words of free text are hashed into.
const BUCKETS: usize = 4096;
/// Of a column with up to so many values, those that occur once get a feature too.
const FEW: u64 = 32;
/// Of any other, so many rows usually must have a value.
pub(crate) const SHARED: u64 = 2;

/// Visits the rows that neither validate nor test, with the cells of the given columns, and says of
/// each whether it trains.
type Rows<'a> = &'a dyn Fn(&[usize], &mut dyn FnMut(&Row, bool) -> Result<()>) -> Result<()>;

/// A column that is to be fitted.
#[derive(Clone, Copy)]
pub(crate) struct Unfitted {
    pub column: usize,
    pub kind: ColumnKind,
    pub parser: Parser,
    /// Of its vectors.
    pub width: usize,
    /// How many rows must share a category, unless the column has few.
    pub least: u64,
}

#[derive(Clone, Default)]
struct Numbers {
    moments: Moments,
    zeros: u64,
    ones: u64,
    has_blanks: bool,
}

/// A column that has no value in these `rows` may get no feature.
pub(crate) fn fit(rows: Rows, columns: &[Unfitted], budget: &MemoryBudget) -> Result<Vec<Fitted>> {
    use ColumnKind::*;
    let is_measured = |column: &&Unfitted| !matches!(column.kind, Text | Vector);
    let measured = Vec::from_iter(columns.iter().filter(is_measured));
    let mut numbers = vec![<[Numbers; 2]>::default(); measured.len()];
    let mut counts = Counts::new(measured.len(), budget);
    if !measured.is_empty() {
        rows(&Vec::from_iter(measured.iter().map(|it| it.column)), &mut |row, trains| {
            for (at, (column, cell)) in measured.iter().zip(row.cells()).enumerate() {
                match column.kind {
                    Number | Date => {
                        numbers[at][usize::from(!trains)].add(column.parser.quantity(&cell))
                    }
                    kind => count(&mut counts, at, &cell, kind == List)?,
                }
            }
            Ok(())
        })?;
    }

    let frequent = counts.finish(|at| vocabulary_size(measured[at].kind == List))?;
    let mut found = numbers.into_iter().zip(frequent);
    let mut next = || found.next().unwrap_or_default();
    let fitted = |column: &Unfitted| match column.kind {
        Number | Date => scale(next().0),
        Category => Fitted::Category { values: vocabulary(next().1, column.least) },
        List => Fitted::List { values: vocabulary(next().1, SHARED) },
        Text => Fitted::Text { buckets: BUCKETS },
        Vector => Fitted::Vector { width: column.width },
    };
    Ok(columns.iter().map(fitted).collect())
}

fn scale([training, others]: [Numbers; 2]) -> Fitted {
    let takes_others = training.moments.count == 0
        || training.moments.deviation() == 0.0 && others.moments.deviation() > 0.0;
    let (mean, scale) = if takes_others { others.scale() } else { training.scale() };
    Fitted::Number { mean, scale, marks_blanks: training.has_blanks || others.has_blanks }
}

fn vocabulary(frequent: Frequent, least: u64) -> Vec<String> {
    let least = if frequent.distinct <= FEW { 1 } else { least };
    frequent.at_least(least).0
}

impl Numbers {
    #[inline]
    fn add(&mut self, number: Option<f64>) {
        number.into_iter().for_each(|number| self.moments.add(number));
        self.zeros += u64::from(number == Some(0.0));
        self.ones += u64::from(number == Some(1.0));
        self.has_blanks |= number.is_none();
    }

    /// The mean and the scale.
    fn scale(&self) -> (f64, f64) {
        let count = self.moments.count;
        let mean = self.moments.mean();
        let deviation = self.moments.deviation();
        match deviation {
            _ if self.zeros + self.ones == count => (0.0, 1.0),
            0.0 => (mean, 1.0),
            // Zeros stay zeros, so that the features stay sparse. The others get a mean square of 1.
            _ if 8 * self.zeros >= 7 * count => {
                let share = (count - self.zeros) as f64 / count as f64;
                (0.0, deviation.hypot(mean) / share.sqrt())
            }
            _ => (mean, deviation),
        }
    }
}
