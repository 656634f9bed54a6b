//! Bytes in one piece, of which several threads write different ranges at one time.

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, cast_slice_mut};

use crate::base::Result;
use crate::storage::{Device, Lane, Matrix, MemoryKind};

/// Memory on the host or on a GPU. It keeps no account of who uses which range, so its callers must.
pub struct Slab<'a> {
    address: *mut u8,
    bytes: usize,
    owner: Owner<'a>,
}

enum Owner<'a> {
    Matrix(Matrix<u32>),
    /// It is only kept alive.
    Caller {
        _buffer: Arc<dyn Send + Sync + 'a>,
    },
}

// SAFETY: the address is of plain data that `owner` holds, and only unsafe methods touch that.
unsafe impl Send for Slab<'_> {}

// SAFETY: as above.
unsafe impl Sync for Slab<'_> {}

impl<'a> Slab<'a> {
    /// So many zeros, aligned for any number.
    pub fn new(device: &Device, place: MemoryKind, bytes: usize) -> Result<Self> {
        let matrix = Matrix::<u32>::zeros(device, place, bytes.div_ceil(4), 1)?;
        device.synchronize()?;
        Ok(Self { address: matrix.view().address().cast(), bytes, owner: Owner::Matrix(matrix) })
    }

    /// The caller's memory on the host.
    pub fn wrap<T: Pod>(buffer: impl AsMut<[T]> + Send + 'a) -> Self {
        // In here the buffer never moves, and nothing borrows it again.
        let buffer = Arc::new(Mutex::new(buffer));
        let values = cast_slice_mut::<T, u8>(buffer.lock().unwrap().as_mut()) as *mut [u8];
        Self {
            address: values.cast(),
            bytes: values.len(),
            owner: Owner::Caller { _buffer: buffer },
        }
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Of the first byte, on the host or on the GPU.
    pub fn address(&self) -> *const u8 {
        self.address
    }

    /// The GPU that holds it, unless the host does.
    pub fn gpu(&self) -> Option<&Device> {
        self.on_gpu().map(Matrix::device)
    }

    fn on_gpu(&self) -> Option<&Matrix<u32>> {
        let Owner::Matrix(matrix) = &self.owner else { return None };
        (matrix.device().gpu().is_some() && matrix.place() == MemoryKind::Device).then_some(matrix)
    }

    /// Copies `from` to the bytes from `at` on.
    ///
    /// # Safety
    /// Nothing else reads or writes that range until this returns.
    pub unsafe fn write(&self, at: usize, from: &[u8]) -> Result<()> {
        let Some(matrix) = self.on_gpu() else {
            // SAFETY: the caller has the range alone.
            unsafe { self.part(at, from.len()) }.copy_from_slice(from);
            return Ok(());
        };
        let to = matrix.view().cast::<u8>().slice(at..at + from.len());
        // SAFETY: as above.
        matrix.device().backend.upload(from, unsafe { to.assume_unique() })
    }

    /// The same for all values of a matrix on any device. `at` is a multiple of their size.
    ///
    /// # Safety
    /// As for [`Self::write`].
    pub unsafe fn write_matrix(&self, at: usize, from: &Matrix) -> Result<()> {
        let values = from.view().in_rows_of(1);
        let source = from.device();
        match self.on_gpu() {
            // SAFETY: the caller has the range alone.
            _ if source.gpu().is_none() => unsafe { self.write(at, values.cast().host()) },
            None => {
                // SAFETY: as above.
                source.backend.download(values.cast(), unsafe { self.part(at, 4 * values.rows) })
            }
            Some(matrix) if matrix.device().shares_memory_with(source) => {
                let to = matrix.view().cast::<f32>().slice(at / 4..at / 4 + values.rows);
                // SAFETY: as above.
                source.backend.copy(Lane::Compute, values, unsafe { to.assume_unique() })
            }
            // SAFETY: as above.
            Some(_) => unsafe { self.write(at, &values.cast::<u8>().to_vec(source)?) },
        }
    }

    /// All bytes, if they are on the host.
    ///
    /// # Safety
    /// Nothing writes while the result lives.
    pub unsafe fn host(&self) -> Option<&[u8]> {
        // SAFETY: `owner` keeps these bytes alive, and the caller keeps them still.
        self.gpu()
            .is_none()
            .then(|| unsafe { std::slice::from_raw_parts(self.address, self.bytes) })
    }

    /// Copies all bytes to `to`, which has as many.
    ///
    /// # Safety
    /// Nothing writes until this returns.
    pub unsafe fn read(&self, to: &mut [u8]) -> Result<()> {
        let Some(matrix) = self.on_gpu() else {
            // SAFETY: the caller keeps the bytes still.
            to.copy_from_slice(unsafe { self.host() }.expect("it is on no GPU"));
            return Ok(());
        };
        matrix.device().backend.download(matrix.view().cast().head(self.bytes), to)
    }

    /// # Safety
    /// The bytes are on the host, and the caller has this range alone.
    #[expect(clippy::mut_from_ref, reason = "callers share out the ranges")]
    unsafe fn part(&self, at: usize, bytes: usize) -> &mut [u8] {
        assert!(at <= self.bytes && bytes <= self.bytes - at, "bytes out of range");
        // SAFETY: the range is inside memory that `owner` keeps alive.
        unsafe { std::slice::from_raw_parts_mut(self.address.add(at), bytes) }
    }
}
