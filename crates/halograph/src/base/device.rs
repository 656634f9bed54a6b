//! Choosing the device that computes.

use std::fmt;

use halograph_tensor::{KernelSet, Precision};

use crate::base::{Error, Event, Result, cache};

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

fn gpu(ordinal: usize) -> halograph_tensor::Result<halograph_tensor::Device> {
    halograph_tensor::Device::cuda(ordinal, cache::folder().as_deref())
}

/// The warning for a GPU that cannot be used.
pub(crate) fn using_cpu(cause: &halograph_tensor::Error) -> String {
    format!("using the CPU, because {cause}")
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
        Self::open_for(name, &KernelSet::ALL)
    }

    /// The same for a job that checks all other `sets` before it uses them.
    pub(crate) fn open_for(name: &str, sets: &[KernelSet]) -> Result<(Self, Option<String>)> {
        let (ordinal, wanted) = match parse(name)? {
            Choice::Cpu => return Ok((Self::cpu(), None)),
            Choice::Auto => (0, false),
            Choice::Cuda(ordinal) => (ordinal, true),
        };
        let checked =
            |gpu: halograph_tensor::Device| gpu.self_check(sets.iter().copied()).map(|_| gpu);
        Ok(match gpu(ordinal).and_then(checked) {
            Ok(gpu) => (Self(gpu), None),
            Err(halograph_tensor::Error::NoGpu(_)) if !wanted => (Self::cpu(), None),
            Err(cause) => (Self::cpu(), Some(using_cpu(&cause))),
        })
    }

    /// The same device with products in this `precision`, or with a warning as it is.
    pub(crate) fn in_precision(self, precision: Precision, emit: &mut dyn FnMut(Event)) -> Self {
        let name = match precision {
            Precision::F32 => return self,
            Precision::Tf32 => "tf32",
            Precision::Bf16 => "bf16",
        };
        let cause = match (self.0.in_precision(precision), self.0.gpu()) {
            (Some(cpu), None) => return Self(cpu),
            (Some(gpu), Some(_)) => match gpu.check_products() {
                Ok(_) => return Self(gpu),
                Err(halograph_tensor::Error::SelfCheck { error, .. }) => {
                    format!("this GPU's products then differ from the CPU's by {error:.1e}")
                }
                Err(cause) => cause.to_string(),
            },
            (None, Some(_)) => "this GPU lacks the tensor cores for it".into(),
            (None, None) if precision == Precision::Tf32 => {
                "the CPU computes, and only a GPU has it".into()
            }
            (None, None) => "this processor lacks AVX-512 BF16".into(),
        };
        emit(Event::Warning(&format!("precision={name} has no effect, as {cause}")));
        self
    }

    /// Whether this `name` leaves the choice open.
    pub(crate) fn is_auto(name: &str) -> bool {
        matches!(parse(name), Ok(Choice::Auto))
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
    let device = gpu(ordinal)?;
    let verdict = |outcome: halograph_tensor::Result<f32>| match outcome {
        Ok(error) => format!("passed: within {error:.1e} of the CPU"),
        Err(error) => format!("failed: {error}"),
    };
    let check = verdict(device.self_check(KernelSet::ALL));
    let [tf32, bf16] =
        [("tf32", Precision::Tf32), ("bf16", Precision::Bf16)].map(|(name, precision)| {
            (
                name,
                device
                    .in_precision(precision)
                    .map_or("not on this GPU".into(), |it| verdict(it.check_products())),
            )
        });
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
        tf32,
        bf16,
    ])
}
