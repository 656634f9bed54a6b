/// What matrix products round their factors to. Sums and results are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// They are not rounded.
    F32,
    /// Ten bits after the point, which a GPU's tensor cores take.
    Tf32,
    /// Seven bits.
    Bf16,
}

impl Precision {
    /// The distance from 1 to the next larger factor.
    pub(crate) fn step(self) -> f32 {
        match self {
            Precision::F32 => f32::EPSILON,
            Precision::Tf32 => 1.0 / 1024.0,
            Precision::Bf16 => 1.0 / 128.0,
        }
    }
}
