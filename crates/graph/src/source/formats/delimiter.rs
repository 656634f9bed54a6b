//! Which separator a text table has.

use std::collections::BTreeMap;

use super::Hints;
use super::heading::{Sample, is_comment};
use super::records::Records;
use crate::base::{Error, Result};
use crate::source::input::Input;

/// Of two that fit equally well the earlier wins, as a decimal comma also makes even columns.
const DELIMITERS: [u8; 5] = *b"\t;,| ";
/// It stands for no separator.
const UNIT_SEPARATOR: u8 = 0x1f;
/// A first line after which nothing is guessed.
pub(super) const STATED_HEADER: &str = "# A header follows; commas part the fields";

/// The first rows under one delimiter.
struct Trial {
    delimiter: u8,
    sample: Sample,
    /// The share of the rows that have the sample's width.
    share: f64,
    /// What ended the sample early.
    error: Option<Error>,
}

/// The delimiter under which the first rows are most even, and those rows.
pub(super) fn find(input: &Input, hints: &Hints) -> Result<(u8, Sample)> {
    let commas = Trial::read(input, b',')?;
    let is_stated = commas.sample.rows.first().is_some_and(|row| *row == [STATED_HEADER]);
    let Trial { delimiter, sample, error, .. } =
        if is_stated { commas } else { best(input, hints, commas)? };
    // The file's own fault says more than a wrong guess from what came before it.
    error.map_or(Ok((delimiter, sample)), Err)
}

fn best(input: &Input, hints: &Hints, commas: Trial) -> Result<Trial> {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let may_have_spaces = hints.is_of_edges || !(name.contains(".csv") || name.contains(".tsv"));
    let mut best = None::<Trial>;
    let mut commas = Some(commas);
    for delimiter in DELIMITERS {
        let least_share = match (delimiter, &best) {
            (b' ', Some(_)) => break,
            (b' ', None) if !may_have_spaces => break,
            (b' ', None) if !hints.is_of_edges => 0.9,
            (b' ', None) => 0.0,
            (_, best) => best.as_ref().map_or(0.3, |best| best.share),
        };
        let known = commas.take_if(|commas| commas.delimiter == delimiter);
        let trial = known.map_or_else(|| Trial::read(input, delimiter), Ok)?;
        // A fault in the first row leaves nothing to measure.
        let is_refused = best.is_none() && trial.sample.rows.is_empty() && trial.error.is_some();
        if is_refused || trial.sample.width > 1 && trial.share > least_share {
            best = Some(trial);
        }
    }
    best.map_or_else(|| Trial::read(input, UNIT_SEPARATOR), Ok)
}

impl Trial {
    fn read(input: &Input, delimiter: u8) -> Result<Trial> {
        let mut records = Records::open(input, delimiter)?;
        let mut sample = Sample::default();
        let mut error = None;
        while !sample.is_full() {
            match records.next() {
                Ok(Some(record)) if record.is_blank() => {}
                Ok(Some(record)) => sample.push(record.cells(), record.line),
                ended => {
                    error = ended.err();
                    break;
                }
            }
        }
        let mut counts = BTreeMap::<usize, usize>::new();
        let table = sample.rows.iter().skip_while(|row| is_comment(row));
        table.for_each(|row| *counts.entry(row.len()).or_default() += 1);
        let (&width, &most) = counts.iter().max_by_key(|&(_, count)| count).unwrap_or((&0, &0));
        sample.width = width;
        let share = most as f64 / counts.values().sum::<usize>().max(1) as f64;
        Ok(Trial { delimiter, sample, share, error })
    }
}
