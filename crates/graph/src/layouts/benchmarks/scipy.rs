//! A sparse matrix as SciPy saves it: the arrays `shape`, `indptr`, `indices` and `data`.

use super::{Target, required};
use crate::base::{Destination, Error, Result, Values};
use crate::source::Store;

pub(super) struct Matrix<'a, 'b> {
    store: &'a mut Store<'b>,
    /// What each array's name starts with.
    prefix: &'a str,
    pub shape: [usize; 2],
    offsets: Vec<u64>,
}

impl<'a, 'b> Matrix<'a, 'b> {
    pub fn open(store: &'a mut Store<'b>, prefix: &'a str, target: Target) -> Result<Self> {
        let path = store.path;
        let mut numbers = |name: &str| {
            let array = required(store, &format!("{prefix}{name}"))?;
            target.check_budget(64 * array.shape.iter().product::<usize>() as u64, path)?;
            array.collect(|_, value| Ok(value as u64))
        };
        let shape = numbers("shape")?;
        let offsets = numbers("indptr")?;
        let entries =
            required(store, &format!("{prefix}indices"))?.shape.iter().product::<usize>() as u64;
        match shape[..] {
            [rows @ (1..0xffff_ffff), columns @ (1..0xffff_ffff)]
                if offsets.len() as u64 == rows + 1
                    && offsets[0] == 0
                    && offsets.is_sorted()
                    && offsets.last() == Some(&entries) =>
            {
                Ok(Self { store, prefix, shape: [rows as usize, columns as usize], offsets })
            }
            _ => Err(Error::invalid(
                path.display(),
                format!(
                    "its arrays {prefix}shape, {prefix}indptr and {prefix}indices are no CSR matrix"
                ),
            )),
        }
    }

    pub fn entries(&self) -> u64 {
        self.offsets[self.shape[0]]
    }

    /// Visits each entry's row, column and value, row after row. Without `valued`, all values are 1.
    pub fn each(
        self,
        valued: bool,
        target: Target,
        mut visit: impl FnMut(u32, u32, f32) -> Result<()>,
    ) -> Result<()> {
        let entries = self.entries();
        let Self { store, prefix, shape: [_, width], offsets } = self;
        let path = store.path;
        let mut values = Values::new(Destination::Scratch, "", 0, target.budget)?;
        if valued {
            required(store, &format!("{prefix}data"))?.stream_floats(|piece| values.push(piece))?;
            if values.len() != entries {
                return Err(Error::invalid(
                    path.display(),
                    format!("{prefix}data and {prefix}indices differ in length"),
                ));
            }
        }
        let mut row = 0;
        let mut at = 0;
        let mut buffer = Vec::new();
        required(store, &format!("{prefix}indices"))?.stream(|columns| {
            let values = if valued { values.get(at..at + columns.len() as u64, &mut buffer)? } else { &[] };
            for (place, &column) in columns.iter().enumerate() {
                let value = values.get(place).map_or(1.0, |&value| value);
                while offsets[row + 1] == at {
                    row += 1;
                }
                if !(0.0..width as f64).contains(&column) || !value.is_finite() {
                    let cause = format!("row {row} of {prefix}indices has {value} in column {column}, and there are {width} columns");
                    return Err(Error::invalid(path.display(), cause));
                }
                visit(row as u32, column as u32, value)?;
                at += 1;
            }
            Ok(())
        })
    }

    /// As a square adjacency, whose rows are the sources. Also gives the number of nodes.
    pub fn edges(
        self,
        keeps_loops: bool,
        target: Target,
    ) -> Result<(usize, crate::dataset::EdgeList)> {
        let [nodes, columns] = self.shape;
        let mut edges = crate::dataset::EdgeWriter::new(false, target.destination, target.budget)?;
        if nodes != columns {
            return Err(Error::invalid(
                self.store.path.display(),
                format!("its adjacency is {nodes} × {columns}, and must be square"),
            ));
        }
        self.each(false, target, |from, to, _| {
            if keeps_loops || from != to { edges.push([from, to], None) } else { Ok(()) }
        })?;
        Ok((nodes, edges.finish()?))
    }
}
