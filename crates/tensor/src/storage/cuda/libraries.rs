//! Finds NVRTC and cuBLAS. cudarc looks only for the CUDA version it was built for and only on the
//! loader's path, so it serves for the driver alone.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use libloading::Library;

use crate::base::{Error, Result};

/// One of NVIDIA's libraries.
pub(super) struct Wanted {
    /// As in `libNAME.so.13`.
    pub name: &'static str,
    /// The start of the file name of a library that it opens by name alone. That is opened too,
    /// since the loader would not look beside it.
    pub companion: &'static str,
    /// Its folder in pip's `nvidia` package for CUDA 12. From 13 on, all share `cu13`.
    pub folder: &'static str,
    /// Its package on PyPI, for CUDA 12 and for 13.
    pub packages: [&'static str; 2],
}

/// A library that stays loaded until the process ends.
pub(super) struct Loaded {
    library: &'static Library,
    pub path: PathBuf,
}

impl Wanted {
    /// Tries `use_it` on each copy that a driver for CUDA `driver_major` can run, until one serves:
    /// an old NVRTC does not know a new GPU, and a new one has dropped the oldest.
    pub fn load<T>(&self, driver_major: i32, use_it: impl Fn(Loaded) -> Result<T>) -> Result<T> {
        let majors = || (12..=driver_major.min(13)).rev();
        let file = |major| format!("lib{}.so.{major}", self.name);
        let toolkit = env::var_os("CUDA_HOME").unwrap_or("/usr/local/cuda".into());
        let system = [PathBuf::new(), Path::new(&toolkit).join("lib64")];
        let in_system = system.iter().flat_map(|dir| majors().map(|major| dir.join(file(major))));
        let in_pip = majors().flat_map(|major| {
            let folder = if major == 12 { self.folder } else { "cu13" };
            python_path()
                .iter()
                .map(move |dir| dir.join("nvidia").join(folder).join("lib").join(file(major)))
        });
        let package = self.packages[usize::from(driver_major > 12)];
        let mut result = Err(Error::MissingLibrary { library: self.name, package });
        for library in in_system.chain(in_pip).filter_map(|path| self.open(path)) {
            result = use_it(library);
            if result.is_ok() {
                break;
            }
        }
        result
    }

    fn open(&self, path: PathBuf) -> Option<Loaded> {
        // SAFETY: loading runs the library's initialisers, and NVIDIA's have no preconditions.
        let open = |path: &Path| unsafe { Library::new(path) }.ok().map(|l| &*Box::leak(l.into()));
        let library = open(&path)?;
        for beside in path.parent()?.read_dir().into_iter().flatten().flatten() {
            if beside.file_name().to_string_lossy().starts_with(self.companion) {
                open(&beside.path());
            }
        }
        Some(Loaded { library, path })
    }
}

/// Where the `python3` on the path imports packages from, without the current folder.
fn python_path() -> &'static [PathBuf] {
    static PATH: OnceLock<Vec<PathBuf>> = OnceLock::new();
    PATH.get_or_init(|| {
        let script = "import sys; print(*sys.path, sep='\\n')";
        let output = Command::new("python3").args(["-c", script]).output();
        let lines = output.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&lines)
            .lines()
            .map(PathBuf::from)
            .filter(|p| p.is_absolute())
            .collect()
    })
}

impl Loaded {
    /// # Safety
    /// `F` must be the type of the C function `name`.
    pub unsafe fn function<F: Copy>(&self, name: &'static str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.library.get::<F>(name) };
        symbol.map(|f| *f).map_err(|cause| Error::Gpu { call: name, cause: cause.to_string() })
    }
}

/// Calls a C function of a [`Loaded`] library, and fails unless it returns 0. It is unsafe: the
/// arguments must have the function's types.
macro_rules! call {
    ($library:expr, $name:ident($($arg:expr => $type:ty),*)) => {
        $library
            .function::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>(stringify!($name))
            .and_then(|function| match function($($arg),*) {
                0 => Ok(()),
                code => Err($crate::base::Error::Gpu {
                    call: stringify!($name),
                    cause: format!("status {code}"),
                }),
            })
    };
}
pub(super) use call;
