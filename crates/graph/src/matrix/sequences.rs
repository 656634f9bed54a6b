//! A sequence of steps for each node.

use bytemuck::cast_slice;
use twox_hash::XxHash3_64;

use super::features::{FeatureRows, check_rows, check_width};
use crate::base::{Destination, MemoryBudget, Result};

/// What the files of the steps are called.
pub(crate) const SEQUENCES: &str = "sequences";

/// A data set's sequences, in memory or in files.
#[derive(Clone, Debug)]
pub struct Sequences {
    /// Dense rows, with a node's steps side by side and then zeros.
    pub steps: FeatureRows,
    /// The values in a step.
    pub width: usize,
    /// The steps of each node.
    pub lengths: Vec<u32>,
}

impl Sequences {
    /// The steps that a row has room for, and the values in each.
    pub fn shape(&self) -> [usize; 2] {
        [self.steps.width() / self.width, self.width]
    }

    /// The memory that this holds now.
    pub fn resident_bytes(&self) -> usize {
        self.steps.resident_bytes() + size_of_val(&self.lengths[..])
    }

    pub(crate) fn check(&self, nodes: usize) -> Result<(), String> {
        check_width(self.width)?;
        check_rows(self.steps.rows(), nodes).and(check_rows(self.lengths.len(), nodes))?;
        let [steps, width] = self.shape();
        let longest = self.lengths.iter().max();
        if steps * width != self.steps.width() || longest.is_some_and(|&most| most as usize > steps)
        {
            return Err(format!("its rows do not hold their steps of {width} values"));
        }
        Ok(())
    }

    pub(crate) fn hash(&self) -> Result<u64> {
        let seed = self.steps.hash()?.wrapping_add(self.width as u64);
        Ok(XxHash3_64::oneshot_with_seed(seed, cast_slice(&self.lengths)))
    }

    pub(crate) fn moved(self, destination: Destination, budget: &MemoryBudget) -> Result<Self> {
        Ok(Self { steps: self.steps.copied((destination, SEQUENCES), budget)?, ..self })
    }
}
