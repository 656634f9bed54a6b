//! What one pass learns of a column. Nothing in it depends on the order of the rows.

use twox_hash::XxHash3_64;

use super::distinct::Distinct;
use super::parser::{Evidence, JULIAN_DAYS};
use crate::base::{Result, mix};
use crate::source::{Cell, Row};
use crate::text;

/// Visits some rows of a table, with the cells of the given columns.
pub(crate) type Rows<'a> = &'a dyn Fn(&[usize], &mut dyn FnMut(&Row) -> Result<()>) -> Result<()>;

#[derive(Clone, Default)]
pub(crate) struct Profile {
    pub rows: u64,
    pub filled: u64,
    pub distinct: Distinct,
    /// With the flags.
    pub numbers: u64,
    pub has_fractions: bool,
    /// The numbers whose size fits a Unix time, a Julian day, or a date such as 20240301.
    pub large: u64,
    /// The numbers that are text, those of them that are bare digits, and those that start with a 0.
    pub written: u64,
    pub digits: u64,
    pub padded: u64,
    pub dates: u64,
    /// All other cells, but for the words that stand for a missing number.
    pub others: u64,
    /// Those of them that are [spelled numbers](text::spelled_number), and the values of the rest.
    pub spelled: u64,
    pub other_values: Distinct,
    /// The cells that are a word or a letter for true or false.
    pub flags: u64,
    /// The words in the others, and the most words and bytes of one.
    pub words: u64,
    pub most_words: usize,
    pub longest: usize,
    pub lists: Lists,
    pub marks: Evidence,
    pub orders: Evidence,
}

/// Of the cells that are lists.
#[derive(Clone, Default)]
pub(crate) struct Lists {
    pub count: u64,
    /// Those that are lists by their type or their brackets.
    pub declared: u64,
    /// The least and the most items of those that have any.
    pub lengths: Option<[usize; 2]>,
    /// Whether an item is no number, and whether it is neither 0 nor 1.
    pub has_words: bool,
    pub has_amounts: bool,
    /// Whether an item is a float by its type or spelling, and whether by its value.
    pub has_floats: bool,
    pub has_fractions: bool,
    /// Whether one has an item twice, as a set would not.
    pub has_repeats: bool,
}

impl Profile {
    pub fn of(rows: Rows, columns: &[usize]) -> Result<Vec<Profile>> {
        let mut profiles = vec![Profile::default(); columns.len()];
        if !columns.is_empty() {
            rows(columns, &mut |row| {
                let cells = profiles.iter_mut().zip(row.cells());
                cells.for_each(|(profile, cell)| profile.add(&cell, row.line));
                Ok(())
            })?;
        }
        Ok(profiles)
    }

    /// Whether nine in ten of the cells that say anything are so many.
    pub fn is_mostly(&self, count: u64) -> bool {
        count > 0 && 9 * (self.numbers + self.dates + self.others - count) <= count
    }

    #[inline]
    fn add(&mut self, cell: &Cell, line: u64) {
        self.rows += 1;
        // A value has one hash, whether it came as text or not.
        let hash = match cell {
            Cell::Blank => return,
            Cell::Text(text) if text::is_sql_null(text) => return,
            Cell::Real(number) if number.is_infinite() => 0,
            Cell::Text(text) => self.add_text(text, cell, line),
            Cell::Flag(flag) => self.add_number(f64::from(*flag)),
            Cell::Whole(number) => self.add_whole(*number),
            Cell::Real(number) => self.add_number(*number),
            Cell::Time(time) => self.add_date(text::Moment::utc(*time)),
            Cell::List(items) => {
                self.others += 1;
                self.words += items.len() as u64;
                self.lists.add(items, true)
            }
        };
        self.filled += 1;
        self.distinct.add(mix(hash));
    }

    #[inline]
    fn add_text(&mut self, text: &str, cell: &Cell, line: u64) -> u64 {
        if text.bytes().all(|byte| byte.is_ascii_digit())
            && let Ok(whole) = text.parse()
        {
            self.written += 1;
            self.digits += 1;
            self.padded += u64::from(text::is_padded(text));
            return self.add_whole(whole);
        }
        let numbers = text::numbers(text);
        if let Some(number) = numbers[0].or(numbers[1]) {
            self.written += 1;
            self.marks.add(text, line, &numbers);
            return self.add_number(number);
        } else if let Some(flag) = text::flag(text) {
            self.flags += 1;
            return self.add_number(f64::from(flag));
        }
        let dates = text::dates(text);
        if let Some(date) = dates[0].or(dates[1]) {
            self.orders.add(text, line, &dates);
            return self.add_date(date);
        } else if !text::is_missing(text) {
            let words = text.split_whitespace().count();
            self.others += 1;
            self.words += words as u64;
            self.most_words = self.most_words.max(words);
            self.longest = self.longest.max(text.len());
            match text::spelled_number(text) {
                Some(_) => {
                    (self.spelled, self.flags) =
                        (self.spelled + 1, self.flags + u64::from(text.len() == 1))
                }
                None => self.other_values.add(XxHash3_64::oneshot(text.as_bytes())),
            }
            if text::is_list(text) {
                return self.lists.add(&cell.items(), text::is_bracketed(text));
            }
        }
        XxHash3_64::oneshot(text.as_bytes())
    }

    #[inline]
    fn add_whole(&mut self, number: i128) -> u64 {
        self.large += u64::from(may_be_time(number as f64));
        self.numbers += 1;
        (number as u64 ^ (number >> 64) as u64).wrapping_add(1)
    }

    #[inline]
    fn add_number(&mut self, number: f64) -> u64 {
        let whole = number as i64;
        if whole as f64 == number || number.abs() >= 2f64.powi(63) {
            return self.add_whole(whole.into());
        }
        self.numbers += 1;
        self.has_fractions = true;
        self.large += u64::from(may_be_time(number));
        number.to_bits()
    }

    fn add_date(&mut self, date: text::Moment) -> u64 {
        self.dates += 1;
        date.days().to_bits()
    }
}

fn may_be_time(number: f64) -> bool {
    number >= 1e7 || JULIAN_DAYS.contains(&number)
}

impl Lists {
    /// Returns its hash.
    fn add(&mut self, items: &[Cell], is_declared: bool) -> u64 {
        self.count += 1;
        self.declared += u64::from(is_declared);
        if !items.is_empty() {
            let [least, most] = self.lengths.get_or_insert([items.len(); 2]);
            *least = items.len().min(*least);
            *most = items.len().max(*most);
        }
        let (mut hash, mut seen) = (0, Vec::new());
        for item in items {
            let Some(number) = item.plain_number() else {
                self.has_words |= !item.is_missing();
                hash = XxHash3_64::oneshot_with_seed(hash, item.shown().as_bytes());
                continue;
            };
            self.has_amounts |= number != 0.0 && number != 1.0;
            self.has_fractions |= number != number as i64 as f64;
            self.has_floats |= match item {
                Cell::Text(text) => text.contains('.'),
                typed => matches!(typed, Cell::Real(_)),
            };
            seen.extend((!self.has_repeats && !self.has_floats).then_some(number.to_bits()));
            hash = mix(hash ^ number.to_bits()).wrapping_add(1);
        }
        seen.sort_unstable();
        self.has_repeats |= seen.windows(2).any(|pair| pair[0] == pair[1]);
        hash
    }

    /// The length that all have, if they hold only numbers.
    pub fn width(&self) -> Option<usize> {
        self.lengths
            .filter(|[least, most]| least == most && !self.has_words)
            .map(|[width, _]| width)
    }

    /// Whether each item's place matters, by the look of the items.
    pub fn are_positional(&self) -> bool {
        self.has_floats || self.has_fractions || self.has_repeats
    }
}
