//! The ops of a [`Tape`](crate::Tape). Each one checks its shapes, runs forwards, and records its
//! backward pass right below.

mod aggregate;
mod dropout;
mod linear;
mod loss;
mod relu;

pub use aggregate::Block;
pub use loss::{EntryLoss, NO_CLASS};
pub use relu::{Moments, Norm};
