//! Choosing the device that computes.

use std::fmt;

use crate::base::{Error, Event, Result};

/// The CPU, or an NVIDIA GPU. Clones are the same device.
///
/// ```
/// let (device, warning) = halograph::Device::open("cpu")?;
/// assert_eq!((device.to_string().as_str(), warning), ("cpu", None));
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) halograph_tensor::Device);

enum Choice {
    Auto,
    Cpu,
    Cuda(usize),
}

fn parse(name: &str) -> Result<Choice> {
    match name.to_ascii_lowercase().as_str() {
        "auto" => Ok(Choice::Auto),
        "cpu" | "-1" => Ok(Choice::Cpu),
        "cuda" => Ok(Choice::Cuda(0)),
        other => {
            other.strip_prefix("cuda:").unwrap_or(other).parse().map(Choice::Cuda).map_err(|_| {
                Error::bad_input(format!(
                    "\"{name}\" is no device: use auto, cpu, -1, cuda, cuda:N or N"
                ))
            })
        }
    }
}

impl Device {
    /// The CPU.
    pub fn cpu() -> Self {
        Self(halograph_tensor::Device::cpu())
    }

    /// Opens `auto`, `cpu`, `-1`, `cuda`, `cuda:N` or `N`. `auto` is the first GPU, if there is one.
    ///
    /// A GPU is used only after its kernels have given the CPU's results in a short check. If it
    /// cannot be used, the result is the CPU and a warning that says why.
    pub fn open(name: &str) -> Result<(Self, Option<String>)> {
        let (ordinal, wanted) = match parse(name)? {
            Choice::Cpu => return Ok((Self::cpu(), None)),
            Choice::Auto => (0, false),
            Choice::Cuda(ordinal) => (ordinal, true),
        };
        let checked = |gpu: halograph_tensor::Device| gpu.self_check().map(|_| gpu);
        Ok(match halograph_tensor::Device::cuda(ordinal).and_then(checked) {
            Ok(gpu) => (Self(gpu), None),
            Err(halograph_tensor::Error::NoGpu(_)) if !wanted => (Self::cpu(), None),
            Err(cause) => (Self::cpu(), Some(format!("using the CPU, because {cause}"))),
        })
    }

    /// The same device with products in bf16, or with a warning as it is.
    pub(crate) fn in_bf16(self, emit: &mut dyn FnMut(Event)) -> Self {
        let cause = match (self.0.gpu(), halograph_tensor::Device::cpu_in_bf16()) {
            (None, Some(cpu)) => return Self(cpu),
            (None, None) => "this processor lacks AVX-512 BF16",
            (Some(_), _) => "a GPU computes in f32",
        };
        emit(Event::Warning(&format!("precision=bf16 has no effect, as {cause}")));
        self
    }

    pub(crate) fn check_name(name: &str) -> Result<()> {
        parse(name).map(drop)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A GPU, its libraries and the outcome of its self-check.
pub(crate) fn cuda_report(name: &str) -> Result<Vec<(&'static str, String)>> {
    let ordinal = if let Choice::Cuda(ordinal) = parse(name)? { ordinal } else { 0 };
    let device = halograph_tensor::Device::cuda(ordinal)?;
    let check = match device.self_check() {
        Ok(error) => format!("passed: within {error:.1e} of the CPU"),
        Err(error) => format!("failed: {error}"),
    };
    let gpu = device.gpu().cloned().unwrap_or_default();
    Ok(vec![
        ("device", device.to_string()),
        ("name", gpu.name),
        ("architecture", gpu.architecture),
        ("memory", format!("{} MiB", gpu.total_bytes >> 20)),
        ("driver", format!("CUDA {}", gpu.driver)),
        ("nvrtc", gpu.nvrtc),
        ("cublas", gpu.cublas),
        ("self_check", check),
    ])
}
