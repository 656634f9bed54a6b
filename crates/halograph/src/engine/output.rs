//! What inference gives, in the user's order of the nodes.

use std::ops::Range;
use std::sync::Arc;

use halograph_tensor::{Device, Matrix, Table};

use super::tables::{bands, rows_to_reorder};
use crate::base::Result;

/// One row for each node that is predicted. Ranks wait for each other before they drop it.
pub(crate) struct Output<'a> {
    pub(super) table: Held<'a>,
    pub(super) renumbered: &'a [u32],
}

pub(super) enum Held<'a> {
    Own(Box<Table>),
    History(&'a Table),
}

impl Output<'_> {
    fn table(&self) -> &Table {
        match &self.table {
            Held::Own(table) => table,
            Held::History(table) => table,
        }
    }

    pub fn device(&self) -> &Device {
        self.table().device()
    }

    /// Puts the data's `nodes` in the order in which their rows are fastest to read.
    pub fn sort(&self, nodes: &mut [u32]) {
        nodes.sort_unstable_by_key(|&node| self.renumbered[node as usize]);
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.renumbered.len(), self.table().shape().1)
    }

    /// Those of the data's `nodes`.
    pub fn rows(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        let ids = Vec::from_iter(nodes.iter().map(|&node| self.renumbered[node as usize]));
        Ok(self.table().read(&ids)?)
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let (count, width) = self.shape();
        let mut reader = self.reader(|place| place as u32);
        let mut values = Vec::with_capacity(count * width);
        for band in bands(count, width) {
            values.extend(reader.rows(band)?);
        }
        Ok(values)
    }

    /// For all rows, band after band, in an order that has this `node` at each place.
    pub fn reader<F: Fn(usize) -> u32>(&self, node: F) -> Reader<'_, F> {
        Reader { output: self, node, ahead: None }
    }
}

/// It reads a file far ahead, since the rows of one band lie all over it.
pub(crate) struct Reader<'a, F> {
    output: &'a Output<'a>,
    node: F,
    ahead: Option<Ahead>,
}

/// The rows of some `places`, in the order of the file, and where among them that of each place is.
struct Ahead {
    places: Range<usize>,
    rows: Arc<Matrix>,
    found_at: Vec<u32>,
}

impl<F: Fn(usize) -> u32> Reader<'_, F> {
    pub fn rows(&mut self, places: Range<usize>) -> Result<Vec<f32>> {
        if !self.output.table().is_in_file() {
            return self.output.rows(&Vec::from_iter(places.map(&self.node)));
        }
        let ahead = self
            .ahead
            .take()
            .filter(|it| it.places.start <= places.start && places.end <= it.places.end);
        let ahead = ahead.map_or_else(|| self.read_ahead(&places), Ok)?;
        let found_at = &ahead.found_at[places.start - ahead.places.start..][..places.len()];
        let rows = ahead.rows.gathered(found_at)?.to_vec()?;
        self.ahead = Some(ahead);
        Ok(rows)
    }

    fn read_ahead(&self, least: &Range<usize>) -> Result<Ahead> {
        let Self { output, node, .. } = self;
        let (count, width) = output.shape();
        // Batches are done, so their memory is free.
        output.device().release();
        let spare = output.device().limit_bytes().unwrap_or(0) as u64 / 2;
        let end = count.min(least.start + rows_to_reorder(count, width, spare)).max(least.end);
        let places = least.start..end;
        let id = |place| output.renumbered[node(place) as usize];
        let mut order = Vec::from_iter(places.clone().map(id).zip(0u32..));
        order.sort_unstable();
        let mut found_at = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&(_, place), at)| found_at[place as usize] = at);
        let ids = Vec::from_iter(order.into_iter().map(|(id, _)| id));
        Ok(Ahead { places, rows: output.table().fetch(&ids)?.matrix()?, found_at })
    }
}
