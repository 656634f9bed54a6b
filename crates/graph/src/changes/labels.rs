//! No answer reads a label or a split. They are checked for the training that will.

use super::layout::Form;
use super::row::GivenRow;
use crate::base::Result;
use crate::columns::{Unlabelled, split_rule};
use crate::schema::{LabelKind, Parser, Role, Schema, Which};

#[derive(Default)]
pub(crate) struct LabelColumns {
    /// Each with its name.
    splits: Vec<(usize, String)>,
    /// The targets of a regression.
    amounts: Vec<(usize, Parser)>,
    unlabelled: Vec<String>,
}

impl LabelColumns {
    /// Of the `form` of nodes.
    pub fn new(form: &Form, schema: &Schema) -> Self {
        let mut this = Self { unlabelled: schema.tables.unlabelled.clone(), ..Self::default() };
        let amounts = schema.labels.as_ref().filter(|it| it.task == LabelKind::Regression);
        for (name, spec) in
            [Which::Nodes, Which::Labels].iter().flat_map(|&it| &schema.tables.table(it).columns)
        {
            match (form.find(name), spec.role) {
                (Some(column), Some(Role::Split)) => this.splits.push((column, name.clone())),
                (Some(column), Some(Role::Label))
                    if amounts.is_some_and(|it| it.names.contains(name)) =>
                {
                    this.amounts.push((column, Parser::new(spec, schema.first_release)));
                }
                _ => {}
            }
        }
        this
    }

    pub fn check(&self, row: &GivenRow) -> Result<()> {
        for (column, name) in &self.splits {
            if let Some(rule) = split_rule(name, &row.cell(*column)) {
                return Err(row.refuse(*column, format!("is not {rule}")));
            }
        }
        let unlabelled = Unlabelled { given: &self.unlabelled, nulls: true, missing: true };
        for (column, parser) in &self.amounts {
            let cell = row.cell(*column);
            if !cell.is_missing() && !unlabelled.holds(&cell) && parser.quantity(&cell).is_none() {
                return Err(row.refuse(*column, "is not a number"));
            }
        }
        Ok(())
    }
}
