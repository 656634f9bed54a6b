//! The split that is given: by a column, by three columns, or by files of ids.

use super::reading::Reading;
use crate::base::Result;
use crate::columns::{NodeTable, marked, mask_of};
use crate::dataset::Split;
use crate::schema::Role;

impl Reading<'_> {
    /// The split that is given, and the file that gives it.
    pub fn given_split(&mut self, nodes: Option<&NodeTable>) -> Result<Option<(Split, String)>> {
        let columns = nodes.map_or(Vec::new(), |nodes| nodes.file.with_role(Role::Split));
        let (mut sets, has_training, file) = match (self.files.sets.iter().flatten().next(), nodes)
        {
            (Some(first), _) => (self.listed()?, self.files.sets[0].is_some(), first),
            (None, Some(nodes)) if !columns.is_empty() => {
                let sets = marked(nodes, &columns)?;
                let table = &nodes.file.table;
                let list = table.list(columns.clone());
                let [train, val, test] = sets.each_ref().map(Vec::len);
                let note = format!(
                    "the split is {list}: {train} training, {val} validation and {test} test nodes"
                );
                self.reader.report.note(table.name(), note);
                (
                    sets,
                    columns.iter().any(|&at| mask_of(&nodes.file, at).unwrap_or(0) == 0),
                    &table.path,
                )
            }
            _ => return Ok(None),
        };
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        let [mut train, val, test] = sets;
        if !has_training {
            let is_free =
                |node: &u32| val.binary_search(node).is_err() && test.binary_search(node).is_err();
            train = (0..self.nodes.len() as u32).filter(is_free).collect();
            let count = train.len();
            self.reader
                .report
                .notes
                .push(format!("found no list of training nodes, so took the other {count}"));
        }
        Ok(Some((Split { train, val, test, notes: Vec::new() }, file.display().to_string())))
    }
}
