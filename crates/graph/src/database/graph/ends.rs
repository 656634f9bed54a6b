//! The features of the rows that a table of links joins.

use super::links::Linker;
use crate::base::{Destination, Result};
use crate::database::table::Reading;
use crate::matrix::{FeatureRows, Scaling};
use crate::schema::{DatabaseSchema, Derived, GraphTypes, Hop, Schema, TypeFeatures};

/// A row that fewer refer to would only name one of those.
const LEAST_USES: u32 = 2;

impl<'a> Reading<'a> {
    /// For the rows of these `tables`: their columns, and which rows they refer to. No other table
    /// counts meanwhile, so that nothing is measured on the links.
    pub fn plan_ends(&mut self, tables: &[usize]) -> Result<DatabaseSchema> {
        let used = self.tables.used();
        used.iter().for_each(|at| self.tables[*at].is_used = tables.contains(at));
        let fits = self.fit_columns(&[], &[], false)?;
        let of_table = |&at: &usize| {
            let table = &self.tables[at];
            let references = table
                .references
                .iter()
                .enumerate()
                .filter(|(_, it)| fits[at].is_of_edges || !fits[it.table].is_lookup);
            let derived = references.filter_map(|(reference, foreign)| {
                let keys = self.frequent_keys(foreign.table, LEAST_USES);
                let of = Some(Hop { table: table.name.clone(), reference });
                (!keys.is_empty())
                    .then(|| (table.qualified(&foreign.columns), Derived::Keys { of, keys }))
            });
            TypeFeatures {
                columns: fits[at].columns.clone(),
                derived: derived.collect(),
                scaling: Scaling::None,
            }
        };
        let features = tables.iter().map(of_table).collect();
        let names = tables.iter().map(|&at| self.tables[at].name.clone()).collect();
        used.iter().for_each(|&at| self.tables[at].is_used = true);
        let types = GraphTypes { names, relations: Vec::new() };
        Ok(DatabaseSchema { types, features, links: Vec::new(), entity: None, is_timed: false })
    }

    /// With a model, `trained` has a schema for each table. Without one, the scaling is measured.
    pub fn end_features(
        &mut self,
        schema: &mut DatabaseSchema,
        trained: &dyn Fn(&str) -> Option<&'a Schema>,
        destination: Destination,
    ) -> Result<FeatureRows> {
        let parts = self.encode(schema, trained)?;
        let uses = self.reader.trained.is_none().then_some(&[][..]);
        self.features(
            &Linker::new(&self.tables, &[]),
            schema,
            (parts, &Vec::new()),
            uses,
            destination,
        )
    }
}
