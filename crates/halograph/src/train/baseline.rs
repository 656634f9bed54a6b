//! What a score is worth: that of a guess which knows only the training labels.

use halograph_graph::{Labels, Split};

/// The accuracy, on the validation and on the test nodes, of always guessing the commonest class
/// of the training nodes. `labels` are of one graph, or of one for each set.
pub(super) fn commonest_class(labels: &[Labels], split: &Split) -> [Option<f64>; 2] {
    let mut counts = vec![0usize; labels[0].classes];
    split.train.iter().for_each(|&node| counts[labels[0].of_node[node as usize] as usize] += 1);
    // Of equals, this takes the first class.
    let guess = (0..counts.len() as u32).rev().max_by_key(|&class| counts[class as usize]);
    [(1, &split.val), (2, &split.test)].map(|(set, nodes)| {
        let classes = &labels[set % labels.len()].of_node;
        let right = nodes.iter().filter(|&&node| Some(classes[node as usize]) == guess).count();
        (!nodes.is_empty()).then(|| right as f64 / nodes.len() as f64)
    })
}
