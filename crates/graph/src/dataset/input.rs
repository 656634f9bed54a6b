//! What a model reads of each node: dense columns, sparse columns or a sequence.

use super::content::Dataset;
use super::graph_size::GraphSize;
use super::labels::Labels;
use crate::base::Result;
use crate::matrix::{Csr, FeatureRows, Features, Sequences};

/// Features as wide as this may prove sparse, which only reading them tells.
const PERHAPS_SPARSE: usize = 512;

/// How an input is stored and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// A row of values.
    Dense,
    /// A row that is mostly zeros.
    Sparse,
    /// Steps of equal width, padded to one length.
    Sequence,
}

/// The size of one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InputShape {
    /// How it is stored and read.
    pub kind: InputKind,
    /// The values in a row, or in one step of a sequence.
    pub width: usize,
    /// The steps that a row has room for. Columns have one.
    pub steps: usize,
    /// Of all nodes.
    pub bytes: u64,
}

impl InputShape {
    /// For a model that has seen no data.
    pub fn new(kind: InputKind, width: usize) -> InputShape {
        InputShape { kind, width, steps: 1, bytes: 0 }
    }

    fn sequence([steps, width]: [usize; 2], nodes: usize) -> InputShape {
        let bytes = 4 * (nodes * steps * width) as u64;
        InputShape { kind: InputKind::Sequence, width, steps, bytes }
    }
}

/// The shapes of a graph's inputs, of which there is at most one of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputShapes([Option<InputShape>; 3]);

impl InputShapes {
    /// Each, in the order of the kinds.
    pub fn iter(&self) -> impl Iterator<Item = InputShape> + use<> {
        self.0.into_iter().flatten()
    }

    /// The one of this kind.
    pub fn get(&self, kind: InputKind) -> Option<InputShape> {
        self.0[kind as usize]
    }

    /// Its bytes, or 0.
    pub fn bytes(&self, kind: InputKind) -> u64 {
        self.get(kind).map_or(0, |shape| shape.bytes)
    }

    /// The number of columns, dense or sparse.
    pub fn columns(&self) -> usize {
        let columns = self.iter().filter(|shape| shape.kind != InputKind::Sequence);
        columns.map(|shape| shape.width).sum()
    }

    /// The values that one node has in all inputs together, with any padding.
    pub fn row_width(&self) -> usize {
        self.iter().map(|shape| shape.steps * shape.width).sum()
    }
}

impl FromIterator<InputShape> for InputShapes {
    fn from_iter<T: IntoIterator<Item = InputShape>>(shapes: T) -> Self {
        let mut all = InputShapes::default();
        shapes.into_iter().for_each(|shape| all.0[shape.kind as usize] = Some(shape));
        all
    }
}

/// One input of every node.
pub struct Input<'a> {
    /// Its kind and size.
    pub shape: InputShape,
    /// A row for each node.
    pub rows: &'a FeatureRows,
    /// The steps of each node's sequence. Empty for columns.
    pub lengths: &'a [u32],
}

impl Dataset {
    /// What a model reads. Features that were made from the edges only stand in for all else.
    pub fn inputs(&self) -> Vec<Input<'_>> {
        let rows = &self.features;
        let kind = if rows.is_sparse() { InputKind::Sparse } else { InputKind::Dense };
        let shape = InputShape { bytes: rows.bytes(), ..InputShape::new(kind, rows.width()) };
        let columns = Input { shape, rows, lengths: &[] };
        let Some(sequences) = &self.sequences else {
            return if self.made_features && self.learns_ids { Vec::new() } else { vec![columns] };
        };
        let shape = InputShape::sequence(sequences.shape(), sequences.lengths.len());
        let sequences = Input { shape, rows: &sequences.steps, lengths: &sequences.lengths };
        if self.made_features { vec![sequences] } else { vec![columns, sequences] }
    }

    /// Those of [`Dataset::inputs`].
    pub fn input_shapes(&self) -> InputShapes {
        self.inputs().iter().map(|input| input.shape).collect()
    }

    /// Drops the sequences unless a model has an encoder. Its dense output is joined to the
    /// columns, so those are then dense too.
    pub fn choose_inputs(&mut self, has_encoder: bool, learns_ids: bool) {
        self.learns_ids = learns_ids;
        if !has_encoder {
            self.sequences = None;
        } else if !self.made_features {
            self.features.make_dense();
        }
        if self.made_features && (has_encoder || learns_ids) {
            self.notes.retain(|note| !note.contains(super::MADE_FEATURES));
        }
    }

    /// A graph whose inputs are zeros of these `shapes`, and whose nodes all have class 0.
    pub fn blank(nodes: usize, edges: &[(u32, u32)], shapes: InputShapes) -> Result<Dataset> {
        let zeros = |width| Features::Dense { width, values: vec![0.0; nodes * width] };
        let width = shapes.columns().max(1);
        let features = match shapes.get(InputKind::Sparse) {
            Some(_) => Features::Sparse(Csr::from_dense(&vec![0.0; nodes * width], width)),
            None => zeros(width),
        };
        let labels = Labels::new(vec![0; nodes], None);
        let mut data = Dataset::new(nodes, edges, None, false, features, labels)?;
        data.made_features = shapes.columns() == 0;
        data.learns_ids = data.made_features;
        let Some(InputShape { width, .. }) = shapes.get(InputKind::Sequence) else {
            return Ok(data);
        };
        data.with_sequences(Sequences {
            steps: zeros(width).into(),
            width,
            lengths: vec![1; nodes],
        })
    }
}

impl GraphSize {
    /// What [`Dataset::input_shapes`] is expected to be after [`Dataset::choose_inputs`].
    pub fn input_shapes(&self, has_encoder: bool) -> InputShapes {
        let width = self.features.max(1);
        let columns = match width >= PERHAPS_SPARSE && !has_encoder {
            true => InputShape::new(InputKind::Sparse, width),
            false => {
                InputShape { bytes: self.feature_bytes, ..InputShape::new(InputKind::Dense, width) }
            }
        };
        let columns = (!has_encoder || !self.made_features).then_some(columns);
        let has_sequences = has_encoder && self.sequence_shape[0] > 0;
        let sequences =
            has_sequences.then(|| InputShape::sequence(self.sequence_shape, self.nodes));
        columns.into_iter().chain(sequences).collect()
    }
}
