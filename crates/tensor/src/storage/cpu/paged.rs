//! Matrices that the budget has no room for, such as the halo of a hub.
//!
//! Such a matrix is a mapped scratch file. Kernels report what they are about to touch, and after
//! every few megabytes all such pages are handed back to the system, which keeps their contents. So
//! any op of any model runs on any number of rows, slowly but with the same bits, in a window of
//! resident memory. That memory is the process's, which is why the state here is global.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use memmap2::MmapRaw;

use crate::base::{Error, Result};
use crate::storage::backend::Allocation;

/// The bytes that may be touched between two releases.
const WINDOW: usize = 8 << 20;
/// What Linux maps around a page that is read.
const FAULT_AROUND: usize = 64 << 10;

static MAPS: Mutex<Vec<Arc<MmapRaw>>> = Mutex::new(Vec::new());
/// The length of `MAPS`, for kernels to read without the lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);
static TOUCHED: AtomicUsize = AtomicUsize::new(0);

/// A file of zeros that has no name, and so goes away with the process however that ends.
fn unnamed_file(folder: &Path, bytes: usize) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = tempfile::tempfile_in(folder)?;
    file.set_len(bytes as u64)?;
    Ok(file)
}

struct Paged(Arc<MmapRaw>);

pub(crate) fn allocate(folder: &Path, bytes: usize) -> Result<Box<dyn Allocation>> {
    let map = || {
        let file = unnamed_file(folder, bytes)?;
        // A full disk must show now. Under a mapping, it would be a signal.
        fs4::FileExt::allocate(&file, bytes as u64)?;
        let map = MmapRaw::map_raw(&file)?;
        // Reading ahead would make large pages, which are mapped whole.
        #[cfg(unix)]
        map.advise(memmap2::Advice::Random)?;
        io::Result::Ok(Arc::new(map))
    };
    let map = map().map_err(|cause| Error::scratch(folder, cause))?;
    let mut maps = MAPS.lock().unwrap();
    maps.push(map.clone());
    COUNT.store(maps.len(), Relaxed);
    Ok(Box::new(Paged(map)))
}

impl Allocation for Paged {
    fn address(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}

impl Drop for Paged {
    fn drop(&mut self) {
        let mut maps = MAPS.lock().unwrap();
        maps.retain(|map| !Arc::ptr_eq(map, &self.0));
        COUNT.store(maps.len(), Relaxed);
    }
}

/// Whether any matrix is paged.
#[inline(always)]
pub(crate) fn any() -> bool {
    COUNT.load(Relaxed) > 0
}

/// Reports that so many consecutive bytes will be touched.
#[inline(always)]
pub(crate) fn touched(bytes: usize) {
    if any() && TOUCHED.fetch_add(bytes, Relaxed) + bytes > WINDOW {
        release();
    }
}

/// Reports that these `rows` of `cols` values will be touched.
#[inline(always)]
pub(crate) fn touched_rows(rows: impl Iterator<Item = u32>, cols: usize) {
    if any() {
        let mut before = u32::MAX;
        let row_bytes = 4 * cols;
        let reach = |row: u32| {
            let step = row.abs_diff(std::mem::replace(&mut before, row)) as usize;
            (step * row_bytes).min(row_bytes + FAULT_AROUND)
        };
        touched(rows.map(reach).sum());
    }
}

#[cold]
fn release() {
    TOUCHED.store(0, Relaxed);
    #[cfg(unix)]
    for map in MAPS.lock().unwrap().iter() {
        // SAFETY: a shared mapping of a file keeps its contents, and a thread that is using a page
        // just faults it in again. It cannot fail on a whole mapping.
        let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}
