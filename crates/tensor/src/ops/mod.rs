//! The ops of a [`Tape`](crate::Tape). Each one checks its shapes, runs forwards, and records its
//! backward pass right below.

mod aggregate;
mod attention;
mod blend;
mod block;
mod combine;
mod contrast;
mod dropout;
mod linear;
mod loss;
mod rank;
mod recurrent;
mod relate;
mod relu;

pub use aggregate::{Onto, Summation};
pub use block::Block;
pub use combine::Factors;
pub use contrast::Contrast;
pub use rank::{Products, Sieve};
pub use recurrent::{Lengths, Sequences, Take};
pub use relate::Relations;
