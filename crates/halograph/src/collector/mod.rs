//! Many threads put samples into the slots of one contiguous batch.

mod element;
mod slots;
#[cfg(test)]
mod tests;
mod view;

use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard};

use halograph_tensor::{MemoryKind, Slab};

use self::element::Values;
pub use self::element::{Element, ElementType, Sample};
use self::slots::{Slots, Wanted};
pub use self::view::BatchView;
use crate::base::{Device, Error, Result};

const MAX_SLOTS: usize = 1 << 24;
const MAX_BYTES: usize = 1 << 46;

/// A batch whose first axis is its slots, at most 2²⁴. Threads share it by reference, and their
/// copies run side by side.
///
/// A call that fails on its arguments changes nothing.
///
/// ```
/// use halograph::{BatchCollector, Device, ElementType};
///
/// let collector = BatchCollector::new(&Device::cpu(), &[2, 3], ElementType::F32)?;
/// assert_eq!(collector.collect(&[1.0f32, 2.0, 3.0])?, Some(0));
/// assert_eq!(collector.collect(&[4.0f32, 5.0, 6.0])?, Some(1));
/// assert_eq!(collector.collect(&[7.0f32, 8.0, 9.0])?, None);
///
/// assert_eq!(collector.view()?.as_slice::<f32>()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// collector.free(&[1])?;
/// assert_eq!(collector.taken(), [0]);
/// # Ok::<(), halograph::Error>(())
/// ```
pub struct BatchCollector<'a> {
    shape: Vec<usize>,
    element: ElementType,
    slab: Slab<'a>,
    slots: Slots,
}

impl<'a> BatchCollector<'a> {
    /// A batch of zeros in the memory of `device`, which for the CPU is the host's.
    pub fn new(device: &Device, shape: &[usize], element: ElementType) -> Result<Self> {
        let slab = Slab::new(&device.0, MemoryKind::Device, bytes(shape, element)?)?;
        Ok(Self::over(slab, shape, element))
    }

    /// A batch of zeros on the host, pinned so that a GPU `device` can read it by itself.
    pub fn pinned(device: &Device, shape: &[usize], element: ElementType) -> Result<Self> {
        let slab = Slab::new(&device.0, MemoryKind::Host, bytes(shape, element)?)?;
        Ok(Self::over(slab, shape, element))
    }

    /// A batch in the caller's `buffer`, borrowed or owned, which has as many values as `shape`.
    ///
    /// ```
    /// let mut buffer = [0u8; 4];
    /// halograph::BatchCollector::wrap(&mut buffer, &[2, 2])?.collect_at(1, &[7u8, 8])?;
    /// assert_eq!(buffer, [0, 0, 7, 8]);
    /// # Ok::<(), halograph::Error>(())
    /// ```
    pub fn wrap<T: Element>(buffer: impl AsMut<[T]> + Send + 'a, shape: &[usize]) -> Result<Self> {
        let slab = Slab::wrap(buffer);
        if slab.bytes() != bytes(shape, T::TYPE)? {
            let count = slab.bytes() / size_of::<T>();
            let cause = format!("a buffer of {count} values does not have the shape {shape:?}");
            return Err(Error::bad_input(cause));
        }
        Ok(Self::over(slab, shape, T::TYPE))
    }

    fn over(slab: Slab<'a>, shape: &[usize], element: ElementType) -> Self {
        Self { shape: shape.to_vec(), element, slab, slots: Slots::new(shape[0]) }
    }

    /// The number of slots, and then the shape of a sample.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Puts `sample` in the slot that has been free longest, and gives that. `None` says that the
    /// batch is full. A sample's shape may have a first axis of 1 beside the slot's.
    pub fn collect<'s>(&self, sample: impl Into<Sample<'s>>) -> Result<Option<usize>> {
        self.put(Wanted::LongestFree, sample.into())
    }

    /// The same for a sample as it lies in memory.
    pub fn collect_bytes(&self, bytes: &[u8]) -> Result<Option<usize>> {
        let given = bytes.len();
        let needed = self.slot_bytes();
        if given != needed {
            return Err(Error::bad_input(format!("a slot holds {needed} bytes, not {given}")));
        }
        self.collect(Sample { element: self.element, ..bytes.into() })
    }

    /// Puts `sample` in `slot`. It is an error if that is taken.
    pub fn collect_at<'s>(&self, slot: usize, sample: impl Into<Sample<'s>>) -> Result<()> {
        let taken = || Error::bad_input(format!("slot {slot} is taken; free it, or overwrite it"));
        self.check_slot(slot)?;
        self.put(Wanted::IfFree(slot), sample.into())?.map(drop).ok_or_else(taken)
    }

    /// Puts `sample` in `slot`, whether or not that is taken.
    pub fn overwrite<'s>(&self, slot: usize, sample: impl Into<Sample<'s>>) -> Result<()> {
        self.check_slot(slot)?;
        self.put(Wanted::EvenIfTaken(slot), sample.into()).map(drop)
    }

    /// Gives `slots` back. It is an error if one is free already.
    pub fn free(&self, slots: &[usize]) -> Result<()> {
        slots.iter().try_for_each(|&slot| self.check_slot(slot))?;
        let twice = |slot| Error::bad_input(format!("slot {slot} is free already"));
        self.slots.free(slots).map_err(twice)
    }

    /// The slots that hold a sample, ascending.
    pub fn taken(&self) -> Vec<usize> {
        self.slots.taken()
    }

    /// The batch, once the copies that have begun are done. Further copies wait until the view is
    /// dropped, so a thread that holds one must not collect.
    pub fn view(&self) -> Result<BatchView<'_>> {
        let view = BatchView { collector: self, _still: self.slots.still() };
        self.slab.gpu().map_or(Ok(()), |gpu| gpu.synchronize())?;
        Ok(view)
    }

    fn put(&self, wanted: Wanted, sample: Sample) -> Result<Option<usize>> {
        self.check_sample(&sample)?;
        let Some(lock) = self.slots.lock(wanted) else { return Ok(None) };
        let at = lock.slot * self.slot_bytes();
        // SAFETY: the sample has the size of a slot, and the claim keeps all others off this one.
        unsafe {
            match sample.values {
                Values::Host(bytes) => self.slab.write(at, bytes),
                Values::Tensor(matrix) => self.slab.write_matrix(at, matrix),
            }
        }?;
        Ok(Some(lock.commit()))
    }

    fn slot_bytes(&self) -> usize {
        self.slab.bytes() / self.shape[0]
    }

    fn check_slot(&self, slot: usize) -> Result<()> {
        match self.shape[0] {
            slots if slot < slots => Ok(()),
            slots => {
                Err(Error::bad_input(format!("slot {slot} is out of range for a batch of {slots}")))
            }
        }
    }

    fn check_sample(&self, sample: &Sample) -> Result<()> {
        let element = self.element;
        let needed = &self.shape[1..];
        let cause = match sample.shape {
            _ if sample.element != element => format!("{element}, but got {}", sample.element),
            Some(shape) if shape != needed && shape.strip_prefix(&[1]) != Some(needed) => {
                format!("the shape {needed:?}, but got {shape:?}")
            }
            _ if sample.bytes() != self.slot_bytes() => {
                format!("the shape {needed:?}, but got {} values", sample.bytes() / element.bytes())
            }
            _ => return Ok(()),
        };
        Err(Error::bad_input(format!("this batch needs samples of {cause}")))
    }
}

/// The size of a batch, if there can be such a one.
fn bytes(shape: &[usize], element: ElementType) -> Result<usize> {
    let bytes = shape.iter().fold(element.bytes(), |bytes, &axis| bytes.saturating_mul(axis));
    if shape.first().is_some_and(|&slots| slots <= MAX_SLOTS) && (1..=MAX_BYTES).contains(&bytes) {
        return Ok(bytes);
    }
    Err(Error::bad_input(format!(
        "a batch has from 1 to 2²⁴ slots, no axis of 0, and at most 2⁴⁶ bytes, so not the shape {shape:?}"
    )))
}

impl fmt::Debug for BatchCollector<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = self.slab.gpu().map_or("cpu".into(), ToString::to_string);
        write!(f, "BatchCollector({:?} of {} on {place})", self.shape, self.element)
    }
}
