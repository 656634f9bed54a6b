//! Reading a collector's batch.

use super::slots::Stillness;
use super::{BatchCollector, Element};
use crate::base::{Error, Result};

/// The whole batch of a [`BatchCollector`], in place. No slot is written while it lives.
///
/// A free slot holds what it last held, or at first zeros, or what a wrapped buffer had.
pub struct BatchView<'a> {
    pub(super) collector: &'a BatchCollector<'a>,
    pub(super) _still: Stillness<'a>,
}

impl BatchView<'_> {
    /// The values in row-major order. A batch in a GPU's own memory has no slice.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.check::<T>()?;
        // SAFETY: no slot is written while `self` lives.
        let bytes = unsafe { self.collector.slab.host() };
        bytes.map(bytemuck::cast_slice).ok_or_else(|| {
            Error::bad_input("this batch is in a GPU's memory; copy it with to_vec, or use as_ptr")
        })
    }

    /// The address of the first value, on the host or on the GPU, for foreign code.
    pub fn as_ptr(&self) -> *const u8 {
        self.collector.slab.address()
    }

    /// Copies the values to the host.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.check::<T>()?;
        let mut values = vec![T::zeroed(); self.collector.slab.bytes() / size_of::<T>()];
        // SAFETY: no slot is written while `self` lives.
        unsafe { self.collector.slab.read(bytemuck::cast_slice_mut(&mut values)) }?;
        Ok(values)
    }

    fn check<T: Element>(&self) -> Result<()> {
        match self.collector.element {
            held if held == T::TYPE => Ok(()),
            held => Err(Error::bad_input(format!("this batch holds {held}, not {}", T::TYPE))),
        }
    }
}
