use rayon::prelude::*;

use super::{Cpu, TILE, for_rows, memory::copy, paged, row, tile_rows, timed, vectorized};
use crate::base::{Key, Result};
use crate::storage::backend::{Mask, RowKernels};
use crate::storage::{Lane, NodeList, View, ViewMut};

impl Mask<'_> {
    #[inline(always)]
    pub(in crate::storage::cpu) fn key(&self, i: usize) -> Key {
        self.dropout.row(self.original.host()[self.nodes.host()[i] as usize])
    }
}

impl RowKernels for Cpu {
    fn fill(&self, word: u32, out: ViewMut<u32>) -> Result<()> {
        let _timed = timed(1, 0);
        out.host().par_chunks_mut(4 * TILE).for_each(|tile| {
            paged::touched(size_of_val(tile));
            tile.fill(word);
        });
        Ok(())
    }

    fn copy(&self, _: Lane, from: View, out: ViewMut) -> Result<()> {
        copy(from.host(), out.host());
        Ok(())
    }

    fn gather(
        &self,
        _: Lane,
        from: View,
        ids: Option<View<u32>>,
        mask: Option<Mask>,
        out: ViewMut,
    ) -> Result<()> {
        let values = from.host();
        let ids = ids.map(View::host);
        for_rows(
            out.host(),
            from.cols,
            #[inline(always)]
            |i, out| {
                let id = ids.map_or(i, |ids| ids[i] as usize);
                if id >= from.rows {
                    return out.fill(0.0);
                }
                if let Some(ids) = ids.filter(|_| i % 64 == 0) {
                    paged::touched_rows(ids[i..].iter().take(64).copied(), from.cols);
                }
                let source = row(values, from.cols, id);
                let Some(mask) = mask else { return out.copy_from_slice(source) };
                let key = mask.key(i);
                for (column, (out, value)) in out.iter_mut().zip(source).enumerate() {
                    *out = value * mask.dropout.factor(key, column as u32);
                }
            },
        );
        Ok(())
    }

    fn scatter(&self, _: Lane, from: View, nodes: &NodeList, table: ViewMut) -> Result<()> {
        let table = table.host();
        for (rows, ids) in nodes.runs() {
            copy(from.slice(rows).host(), &mut table[ids.start * from.cols..ids.end * from.cols]);
        }
        Ok(())
    }

    fn scatter_add(&self, _: Lane, from: View, ids: View<u32>, table: ViewMut) -> Result<()> {
        // Each tile gets the rows of the table up to its last id.
        let cols = from.cols;
        let mut rest = table.host();
        let mut next = 0;
        let tiles = ids.host().chunks(tile_rows(cols)).map(|ids| {
            let first = std::mem::replace(&mut next, ids[ids.len() - 1] as usize + 1);
            (ids, first, rest.split_off_mut(..(next - first) * cols).expect("the ids ascend"))
        });
        let tiles = Vec::from_iter(tiles).into_par_iter();
        let _timed = timed(cols, 0);
        tiles.zip(from.host().par_chunks(tile_rows(cols) * cols)).for_each(
            |((ids, first, table), from)| {
                paged::touched(size_of_val(from));
                vectorized(
                    #[inline(always)]
                    || {
                        for (&id, from) in ids.iter().zip(from.chunks_exact(cols)) {
                            let sums = &mut table[(id as usize - first) * cols..];
                            sums.iter_mut().zip(from).for_each(|(sum, value)| *sum += value);
                        }
                    },
                );
            },
        );
        Ok(())
    }

    fn number(&self, ids: View<u32>, positions: ViewMut<u32>) -> Result<()> {
        let positions = positions.host();
        for (i, &id) in ids.host().iter().enumerate() {
            positions[id as usize] = i as u32;
        }
        Ok(())
    }

    fn copy_columns(&self, from: View, start: [usize; 2], count: usize, to: ViewMut) -> Result<()> {
        let cols = to.cols();
        for_rows(to.host(), cols, |i, to| {
            paged::touched(4 * from.cols);
            to[start[1]..][..count]
                .copy_from_slice(&row(from.host(), from.cols, i)[start[0]..][..count]);
        });
        Ok(())
    }

    fn drop_out(&self, mask: Mask, x: ViewMut) -> Result<()> {
        let cols = x.cols();
        for_rows(
            x.host(),
            cols,
            #[inline(always)]
            |i, values| {
                let (key, dropout) = (mask.key(i), mask.dropout);
                for (column, value) in values.iter_mut().enumerate() {
                    *value *= dropout.factor(key, column as u32);
                }
            },
        );
        Ok(())
    }
}
