//! The types of value that a batch can hold, and the forms of a sample.

use std::fmt::{self, Display};

use half::f16;
use halograph_tensor::Matrix;

use crate::base::Tensor;

/// A Rust type that has an [`ElementType`].
pub trait Element: checksummed::Plain {
    /// Its name as a value.
    const TYPE: ElementType;
}

mod checksummed {
    pub trait Plain: bytemuck::Pod {}
}

macro_rules! elements {
    ($($variant:ident $type:ident),*) => {
        /// The type of a batch's values.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($type), "`.")] $variant,)*
        }

        impl ElementType {
            pub(super) fn bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }
        }

        impl Display for ElementType {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => stringify!($type),)* })
            }
        }

        $(impl checksummed::Plain for $type {}
        impl Element for $type {
            const TYPE: ElementType = ElementType::$variant;
        })*
    };
}

elements!(I8 i8, U8 u8, I16 i16, I32 i32, I64 i64, F16 f16, F32 f32);

/// The values for one slot: a slice, an array or a `Vec` on the host, or a [`Tensor`] on any device.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub(super) element: ElementType,
    /// Without one, the values are in row-major order, and only their number counts.
    pub(super) shape: Option<&'a [usize]>,
    pub(super) values: Values<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Host(&'a [u8]),
    Tensor(&'a Matrix),
}

impl<'a> Sample<'a> {
    /// Values in row-major order that have a `shape`, which a collector checks as it does a tensor's.
    pub fn shaped<T: Element>(values: &'a [T], shape: &'a [usize]) -> Self {
        Self { shape: Some(shape), ..values.into() }
    }

    pub(super) fn bytes(&self) -> usize {
        match self.values {
            Values::Host(bytes) => bytes.len(),
            Values::Tensor(matrix) => size_of::<f32>() * matrix.rows() * matrix.cols(),
        }
    }
}

impl<'a, T: Element> From<&'a [T]> for Sample<'a> {
    fn from(values: &'a [T]) -> Self {
        Self { element: T::TYPE, shape: None, values: Values::Host(bytemuck::cast_slice(values)) }
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Sample<'a> {
    fn from(values: &'a [T; N]) -> Self {
        values[..].into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Sample<'a> {
    fn from(values: &'a Vec<T>) -> Self {
        values[..].into()
    }
}

impl<'a> From<&'a Tensor> for Sample<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        let values = Values::Tensor(&tensor.matrix);
        Self { element: ElementType::F32, shape: Some(tensor.shape()), values }
    }
}
