//! A convolution with weights by relation and by type of node.

use std::ops::Range;
use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::storage::backend::SparseProduct;
use crate::storage::{Csr, Device, Matrix, MemoryKind, View};
use crate::tape::{Parameter, Tape, Var};

/// The edges into a batch's own nodes, sorted by relation.
///
/// A node has one *term* for itself and one for each relation into its type. The terms of one type
/// lie side by side, so one matrix product applies all of its weights.
pub struct Relations {
    /// From own and halo rows to terms: type after type, and in each node after node.
    terms: Csr,
    transposed: Option<Csr>,
    /// The own nodes of each type, and the terms of each of them.
    shapes: Vec<[usize; 2]>,
    /// The positions of the own nodes, by type, and the other way round.
    by_type: Matrix<u32>,
    places: Matrix<u32>,
}

/// One type's rows among the sorted nodes, and among the terms.
struct Span {
    nodes: Range<usize>,
    terms: Range<usize>,
}

impl Relations {
    /// Only with `transposed` can gradients be taken. Without a `place`, the result is short-lived.
    pub fn new(
        device: &Device,
        place: Option<MemoryKind>,
        (terms, transposed): (Csr, Option<Csr>),
        shapes: Vec<[usize; 2]>,
        by_type: &[u32],
    ) -> Result<Self> {
        let own: usize = shapes.iter().map(|[nodes, _]| nodes).sum();
        let rows: usize = shapes.iter().map(|[nodes, terms]| nodes * terms).sum();
        let is_whole = own == by_type.len() && by_type.iter().all(|&at| (at as usize) < own);
        ensure!(is_whole && rows == terms.rows(), "relate", "the types do not cover the own nodes");
        let mut places = vec![0; own];
        by_type.iter().zip(0..).for_each(|(&position, place)| places[position as usize] = place);
        let upload = |ids: &[u32]| match place {
            Some(place) => Matrix::stored(device, place, ids, 1),
            None => Matrix::new(device, ids, 1),
        };
        Ok(Self { terms, transposed, shapes, by_type: upload(by_type)?, places: upload(&places)? })
    }

    /// Of so many first `types`.
    fn spans(&self, types: usize) -> Vec<Span> {
        let mut ends = [0, 0];
        let span = |&[nodes, terms]: &[usize; 2]| {
            let starts = ends;
            ends = [ends[0] + nodes, ends[1] + nodes * terms];
            Span { nodes: starts[0]..ends[0], terms: starts[1]..ends[1] }
        };
        self.shapes[..types].iter().map(span).collect()
    }
}

fn product<'a>(matrix: &'a Csr, x: View<'a>) -> SparseProduct<'a> {
    SparseProduct { matrix, weighted: true, rows: None, positions: None, mask: None, x }
}

impl Tape {
    /// For each own node, `weight · terms + bias` with the `linears` of its type. A weight is
    /// [outputs, terms × inputs]. The nodes of any further types get zeros.
    pub fn relate(
        &mut self,
        relations: &Arc<Relations>,
        x: Var,
        linears: Vec<[Parameter; 2]>,
    ) -> Result<Var> {
        let shapes = &relations.shapes;
        let types = linears.len();
        ensure!((1..=shapes.len()).contains(&types), "relate", "weights for {types} types");
        let needed = relations.terms.width;
        let is_whole = x.rows == needed && x.nodes.own() == relations.places.rows();
        ensure!(is_whole, "relate", "it needs a row for each of the {needed} own and halo nodes");
        let outputs = linears[0][0].value.rows();
        for ([weight, bias], [_, terms]) in linears.iter().zip(shapes) {
            let shape = (weight.value.rows(), weight.value.cols());
            let fits = shape == (outputs, terms * x.cols);
            ensure!(fits, "relate", "a weight of {shape:?} for {terms} terms of {}", x.cols);
            bias.check_row(outputs)?;
        }

        let device = x.device();
        let spans = relations.spans(types);
        let [nodes, rows] = [spans[types - 1].nodes.end, spans[types - 1].terms.end];
        let mut present = Vec::from_iter(spans.into_iter().zip(linears));
        let absent = Vec::from_iter(present.extract_if(.., |(span, _)| span.nodes.is_empty()));
        let mut terms = Matrix::scratch(device, rows, x.cols)?;
        let input = x.matrix()?;
        product(&relations.terms, input.view().head(x.rows)).into_first_rows(&mut terms)?;
        drop(input);
        let mut sorted = Matrix::scratch(device, nodes, outputs)?;
        for (span, [weight, bias]) in &present {
            let w = weight.value.view();
            let joined = terms.view().slice(span.terms.clone()).in_rows_of(w.cols);
            let out = sorted.view_mut().slice(span.nodes.clone());
            device.backend.multiply(joined, w, true, Some(bias.value.view()), false, out)?;
        }
        let out = Matrix::rows_of(device, sorted.view(), relations.places.view())?;

        let relations = relations.clone();
        let (slot, cols, own) = (x.slot, x.cols, out.rows());
        Ok(self.record(out, &x.nodes, own, move |grad, gradients| {
            let device = grad.device();
            let sorted =
                Matrix::rows_of(device, grad.view(), relations.by_type.view().head(nodes))?;
            for (span, [weight, bias]) in present {
                let w = weight.value.view();
                let grad = sorted.view().slice(span.nodes);
                let mut joined = terms.view_mut().slice(span.terms).in_rows_of(w.cols);
                let mut dw = Matrix::scratch(device, w.rows, w.cols)?;
                let mut db = Matrix::scratch(device, 1, w.rows)?;
                device.backend.contract(grad, joined.view(), dw.view_mut(), Some(db.view_mut()))?;
                gradients.add_parameter(weight.index, dw)?;
                gradients.add_parameter(bias.index, db)?;
                // The terms have served, so their gradients take their place.
                device.backend.multiply(grad, w, false, None, false, joined.reborrow())?;
            }
            // So the optimiser's steps do not depend on which types a batch has.
            for Parameter { index, value } in absent.into_iter().flat_map(|it| it.1) {
                gradients
                    .add_parameter(index, Matrix::blank(device, value.rows(), value.cols())?)?;
            }
            let Some(rows) = slot.map(|slot| slot.rows) else { return Ok(()) };
            let transposed = relations.transposed.as_ref().expect("a batch that trains has it");
            let mut dx = Matrix::scratch(device, rows, cols)?;
            product(transposed, terms.view()).into_first_rows(&mut dx)?;
            gradients.add(slot, dx)
        }))
    }
}
