//! Which columns of a table are the label.

use super::annotated::Annotated;
use super::reader::ColumnReader;
use crate::base::Result;
use crate::schema::{Profile, Role, Which};
use crate::text::names;

/// A column of more values is taken for the label only where no column has so few.
const MOST_CLASSES: u64 = 128;

impl ColumnReader<'_> {
    /// Among the undecided ones, which have these `profiles`. A file of labels holds little else.
    pub fn choose_labels(&self, file: &mut Annotated, profiles: &[(usize, Profile)]) -> Result<()> {
        if file.is_settled(Role::Label) {
            return Ok(());
        }
        let among = |test: &dyn Fn(usize, &Profile) -> bool| {
            let all = profiles.iter().filter(|(at, it)| file.is_undecided(*at) && test(*at, it));
            Vec::from_iter(all.map(|(at, _)| *at))
        };
        let usual = file.named(names::LABELS);
        let table = &file.table;
        // Neo4j calls the kind of a node its label, which is often the same for all.
        let named = among(&|at, profile| {
            let is_kind =
                profile.distinct.estimate() < 2 && table.columns[at].starts_with([':', '~']);
            usual.contains(&at) && !is_kind
        });
        let left = among(&|at, profile| profile.filled > 0 || usual.contains(&at));
        let numeric = among(&|_, profile| profile.filled > 0 && profile.others == 0);
        let recurring = |most: u64| {
            among(&|_, it| (2..=most.min(it.rows / 2)).contains(&it.distinct.estimate()))
        };
        let recurring = Some(recurring(MOST_CLASSES))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| recurring(u64::MAX));

        let (columns, reason) = match (&named[..], &recurring[..]) {
            ([_], _) => (named, "by its name"),
            _ if left.len() < 2 => (left, "the only column that is left"),
            _ if file.which == Which::Labels && numeric == left => {
                (left, "one of the file's numbers")
            }
            _ if !table.has_header() => (left[left.len() - 1..].into(), "the last column"),
            ([], [_]) => (recurring, "the only column whose values recur"),
            _ => return Err(table.choose("it is not clear which column is the label", "label")),
        };
        columns.into_iter().for_each(|at| file.decide(at, Role::Label, reason));
        Ok(())
    }
}

/// The keys of the names that no feature may have, in any table, as it would give the answer away.
pub(crate) fn forbidden_names(file: &Annotated) -> Vec<String> {
    let own = file.with_role(Role::Label).into_iter().filter(|_| file.table.has_header());
    let own = own.map(|at| names::key(&file.table.columns[at]));
    let usual = names::LABELS.iter().filter(|name| file.which == Which::Labels && name.len() > 1);
    own.filter(|key| key.contains(char::is_alphabetic))
        .chain(usual.map(|name| name.to_string()))
        .collect()
}
