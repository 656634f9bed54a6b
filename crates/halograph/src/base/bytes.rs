//! Sizes as people write them.

use std::fmt::{self, Display};

/// A size for people, rounded up, in a form that `memory` accepts.
#[derive(Clone, Copy)]
pub(crate) struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.div_ceil(1 << 20) {
            mib @ ..10_240 => write!(f, "{mib}MiB"),
            mib => write!(f, "{}GiB", (mib * 10).div_ceil(1 << 10) as f64 / 10.0),
        }
    }
}

impl Bytes {
    /// `K`, `M`, `G` and `T` alone are binary, as in Docker and Slurm.
    pub fn parse(text: &str) -> Option<Bytes> {
        let text = text.to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let power = "kmgt".find(unit.chars().next().unwrap_or('b')).map_or(0, |at| at as i32 + 1);
        let base: f64 = match unit.get(usize::from(power > 0)..)? {
            "b" if power > 0 => 1000.0,
            "" | "b" | "i" | "ib" => 1024.0,
            _ => return None,
        };
        let bytes = number.trim().parse::<f64>().ok()? * base.powi(power);
        (1.0..2f64.powi(60)).contains(&bytes).then_some(Bytes(bytes as u64))
    }
}
