//! Reading times, and showing them.

use crate::base::Result;
use crate::columns::{Cases, ColumnReader};
use crate::database::table::{DAY, DbTable, UNDATED};
use crate::schema::{ColumnSpec, Parser, Profile};
use crate::source::Cell;
use crate::text::DateOrder;

pub(crate) fn shown(time: i64) -> String {
    Cell::Time(1000 * i128::from(time)).shown().into()
}

/// Each row's time in a column of dates, with that of any further column of clock times. Also gives
/// the cells that are no time.
pub(in crate::database) fn instants(
    reader: &mut ColumnReader,
    table: &mut DbTable,
    columns: &[usize],
) -> Result<(Vec<i64>, Cases)> {
    // Other columns may show the order of this one's dates.
    let is_dated = |(at, it): &&(usize, Profile)| {
        *at == columns[0] && !it.orders.is_empty() || it.orders.proof::<DateOrder>().is_some()
    };
    let evidence = Vec::from_iter(
        table.profiles.iter().filter(is_dated).map(|(at, it)| (*at, it.orders.clone())),
    );
    reader.settle_orders(
        &mut table.rows.file,
        &Vec::from_iter(evidence.iter().map(|(at, it)| (*at, it))),
    )?;
    let parser = reader.parser(&ColumnSpec { kind: None, ..table.rows.file.specs[columns[0]] });
    let mut times = vec![UNDATED; table.len()];
    let mut strange = Cases::default();
    // Rows that follow each other often have one time, and parsing it is most of the work.
    let mut last = (String::new(), None);
    table.rows.each(columns, |at, row| {
        let cell = row.cell(0);
        let time = match &cell {
            Cell::Text(text) if *text == last.0 => last.1,
            Cell::Text(text) => {
                text.as_ref().clone_into(&mut last.0);
                last.1 = parser.instant(&cell);
                last.1
            }
            typed => parser.instant(typed),
        };
        match time {
            Some(time) => times[at as usize] = with_clock(time, row.cells().nth(1), &parser),
            None if cell.is_missing() => {}
            None => strange.add(&cell.shown(), row.line),
        }
        Ok(())
    })?;
    Ok((times, strange))
}

/// A `time` that is a bare day gains any time on a `clock`.
pub(in crate::database) fn with_clock(time: i64, clock: Option<Cell>, parser: &Parser) -> i64 {
    let seconds = clock.and_then(|clock| parser.quantity(&clock));
    let seconds = seconds.filter(|seconds| (0.0..86_400.0).contains(seconds) && time % DAY == 0);
    time + seconds.map_or(0, |seconds| (seconds * 1e6).round() as i64)
}

/// A time that is no further than this from the others is never far.
pub(crate) const LEAST_GAP: i64 = 31 * DAY;

/// The first and the last of some `times`, without the few that lie far from all others, as `9999-12-31`
/// and slips of the pen do.
pub(crate) fn extent(times: impl Iterator<Item = i64>) -> Option<[i64; 2]> {
    let mut times = Vec::from_iter(times.filter(|&time| time != UNDATED));
    times.sort_unstable();
    let few = (times.len() / 50).max(usize::from(times.len() >= 10));
    let [mut first, mut last] = [few, times.len().checked_sub(few + 1)?];
    let gap = ((times[last] - times[first]) / 4).max(LEAST_GAP);
    while first > 0 && times[first] - times[first - 1] <= gap {
        first -= 1;
    }
    while last + 1 < times.len() && times[last + 1] - times[last] <= gap {
        last += 1;
    }
    Some([times[first], times[last]])
}
