//! The call to METIS (Karypis and Kumar 1998), kept away from the inputs that it mishandles.

use std::sync::{Mutex, PoisonError};

use metis::option::Seed;

use crate::{Csr, Error, Result};

/// With fewer nodes in a part, a bisection may run out of nodes, and METIS then prints to standard output.
const MIN_PART: usize = 4;
/// With fewer nodes in a part, k-way refinement empties parts; recursive bisection does not.
const MIN_KWAY_PART: usize = 64;

/// METIS keeps its random state in a global, so two calls at once would not repeat.
static TURN: Mutex<()> = Mutex::new(());

/// Partitions a symmetric graph without self-loops. `None` where there is too little for METIS to decide.
pub(super) fn part_of_each_node(graph: &Csr, parts: usize) -> Result<Option<Vec<i32>>> {
    let nodes = graph.rows();
    if parts == 1 || graph.columns.is_empty() || nodes / parts < MIN_PART {
        return Ok(None);
    }
    check_reach(nodes, graph.columns.len())?;
    let offsets: Vec<i32> = graph.offsets.iter().map(|&offset| offset as i32).collect();
    let problem =
        metis::Graph::new(1, parts as i32, &offsets, bytemuck::cast_slice(&graph.columns))
            .map_err(|error| Error::Metis { cause: error.to_string() })?
            .set_option(Seed(0));
    let mut part_of = vec![0; nodes];
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let cut = if nodes / parts < MIN_KWAY_PART {
        problem.part_recursive(&mut part_of)
    } else {
        problem.part_kway(&mut part_of)
    };
    cut.map_err(|error| Error::Metis { cause: error.to_string() })?;
    Ok(Some(part_of))
}

fn check_reach(nodes: usize, entries: usize) -> Result<()> {
    for (what, count) in [("nodes", nodes), ("directed edges", entries)] {
        if count >= i32::MAX as usize {
            return Err(Error::TooLarge { what, count });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_past_32_bit_indices_is_refused() {
        assert!(check_reach(1 << 30, 1 << 30).is_ok());
        assert!(matches!(check_reach(1 << 31, 2), Err(Error::TooLarge { what: "nodes", .. })));
        assert!(matches!(
            check_reach(2, 1 << 31),
            Err(Error::TooLarge { what: "directed edges", .. })
        ));
    }
}
