//! The order of pulls and pushes, on lanes that fall behind at random.

use halograph_tensor::testing::{self, Emulator};
use halograph_tensor::{Device, Key, Lane, MemoryKind, Result, Table, Var};

use crate::{list, matrix};

const NODES: usize = 8;
const COLS: usize = 4;
/// Each of three lanes is eager, slow or idle.
const SEEDS: u64 = 27;

/// Pushes and pulls at random, and tells whether each pull saw exactly the pushes before it.
fn keeps_order(device: &Device, seed: u64) -> Result<bool> {
    let mut table = Table::new(device, MemoryKind::Host, NODES, COLS)?;
    let mut model = [0.0; NODES];
    let (mut under_way, mut arrived) = (Vec::new(), Vec::new());
    // Ids that arrive late would send a faulty run out of bounds, so they are there from the start.
    let lists =
        [0, 3, 5].map(|first| (first, list(device, &[first, first + 1, first + 2], 3, NODES)));
    let all = list(device, &Vec::from_iter(0..NODES as u32), NODES, NODES);
    device.synchronize()?;
    for time in 0..60 {
        let draw = |what| ((Key::new(seed).child(time).symmetric(what) + 1.0) * 1.5) as usize;
        let (first, nodes) = &lists[draw(0)];
        let rows = &mut model[*first as usize..][..3];
        match draw(1) {
            0 => {
                rows.fill(time as f32);
                table.push(&Var::new(matrix(device, &[time as f32; 3 * COLS], COLS), nodes)?)?;
            }
            1 => under_way
                .push((table.pull(nodes)?, Vec::from_iter(rows.iter().flat_map(|&v| [v; COLS])))),
            _ => {
                for (pull, expected) in under_way.drain(..) {
                    // Work on the compute lane reads the rows, and their memory is released.
                    let mut copy = halograph_tensor::Matrix::new(device, &[0.0; 3 * COLS], COLS)?;
                    copy.mix(1.0, &*table.deliver(pull, None)?.matrix()?, 0.0)?;
                    arrived.push((copy, expected));
                }
            }
        }
    }
    assert!(arrived.len() > 5);
    let pulls = arrived.iter().all(|(rows, expected)| rows.to_vec().unwrap() == *expected);
    Ok(pulls
        && table.deliver(table.pull(&all)?, None)?.to_vec()?
            == model.map(|value| [value; COLS]).concat())
}

#[test]
fn a_pull_sees_every_earlier_push_and_no_later_one() -> Result<()> {
    for seed in 0..2 * SEEDS {
        assert!(keeps_order(&testing::gpu(seed), seed)?, "with seed {seed}");
    }
    Ok(())
}

#[test]
fn taking_out_any_one_wait_breaks_the_order() {
    let lanes = [Lane::Compute, Lane::Pull, Lane::Push];
    for (lane, other) in lanes.iter().flat_map(|&a| lanes.map(|b| (a, b))).filter(|(a, b)| a != b) {
        let broken = (0..SEEDS).any(|seed| {
            let faulty =
                Emulator { seed, without_wait: Some((lane, other)), ..Emulator::default() };
            !keeps_order(&faulty.device().unwrap(), seed).unwrap()
        });
        assert!(broken, "nothing shows that {lane:?} must wait for {other:?}");
    }
}
