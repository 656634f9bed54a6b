use rayon::prelude::*;

use super::{Cpu, TILE, for_rows, memory::copy, row};
use crate::backend::{Mask, RowKernels};
use crate::matrix::{View, ViewMut};
use crate::{Key, Lane, NodeList, Result};

impl Mask<'_> {
    #[inline(always)]
    pub(in crate::cpu) fn key(&self, i: usize) -> Key {
        self.dropout.row(self.original.host()[self.nodes.host()[i] as usize])
    }
}

impl RowKernels for Cpu {
    fn fill(&self, word: u32, out: ViewMut<u32>) -> Result<()> {
        out.host().par_chunks_mut(4 * TILE).for_each(|tile| tile.fill(word));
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
        let (values, ids) = (from.host(), ids.map(View::host));
        for_rows(
            out.host(),
            from.cols,
            #[inline(always)]
            |i, out| {
                let id = ids.map_or(i, |ids| ids[i] as usize);
                if id >= from.rows {
                    return out.fill(0.0);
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
