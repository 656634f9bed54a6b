//! Tables that are spread over ranks.

use std::sync::{Arc, Barrier};

use halograph_tensor::testing::on_ranks;
use halograph_tensor::{
    Device, Dtype, Matrix, MemoryKind, NodeList, Ranks, Result, Table, TableStorage,
};

/// A parcel holds seven such rows, so most requests take several rounds.
const WIDE: usize = 1 << 16;

/// The middle one of three ranks has no rows. Row i holds i.
fn table(ranks: &Ranks) -> Result<Table> {
    let (bounds, home) = (Arc::from([0, 30, 30, 40]), TableStorage::Memory(MemoryKind::Device));
    let mut table = Table::spread(&Device::cpu(), &home, Dtype::F32, (ranks, &bounds), WIDE)?;
    for id in bounds[ranks.rank()]..bounds[ranks.rank() + 1] {
        table.write(id as usize, &[id as f32; WIDE])?;
    }
    Ok(table)
}

#[test]
fn long_requests_of_different_kinds_meet_in_the_same_rounds() {
    let work = |ranks: Ranks| {
        let (mut table, cpu) = (table(&ranks)?, Device::cpu());
        let ids = Vec::from_iter((0..40).map(|at| at * 7 % 40));
        if ranks.rank() == 2 {
            let nodes = NodeList::new(&cpu, &Vec::from_iter(10..35), 0, 40)?;
            table.add(&nodes.into(), 0, Matrix::new(&cpu, &vec![0.5; 25 * WIDE], WIDE)?)?;
        } else {
            assert_eq!(table.read(&[39, 0, 39])?[WIDE - 1..=WIDE], [39.0, 0.0]);
        }
        ranks.wait()?;
        for (row, id) in table.read(&ids)?.chunks(WIDE).zip(ids) {
            let expected = id as f32 + if (10..35).contains(&id) { 0.5 } else { 0.0 };
            assert!(row.iter().all(|&value| value == expected), "row {id}");
        }
        ranks.wait()
    };
    on_ranks(3, |ranks| work(ranks).unwrap());
}

#[test]
fn a_failure_reaches_ranks_that_read_and_ranks_that_wait() {
    let causes = on_ranks(3, |ranks| {
        let table = table(&ranks).unwrap();
        let error = match ranks.rank() {
            0 => table.read(&[35]).unwrap_err().to_string(),
            1 => ranks.totals([1.0]).unwrap_err().to_string(),
            _ => "the disk is füll".into(),
        };
        let first = ranks.fail(ranks.rank() as u8, &error).unwrap();
        assert_eq!((first.rank, first.status), (2, 2));
        error
    });
    assert_eq!(causes[..2], ["rank 2: the disk is füll"; 2]);
}

#[test]
fn a_pull_returns_before_the_other_ranks_serve_it_and_misses_a_later_write() {
    let pulled = Barrier::new(3);
    let work = |ranks: Ranks| {
        let mut table = table(&ranks)?;
        ranks.wait()?;
        if !ranks.leads() {
            pulled.wait();
            return ranks.wait();
        }
        let pull = table.pull(&NodeList::new(&Device::cpu(), &[2, 35], 1, 40)?.into())?;
        table.write_rows(&[2], &[7.0; WIDE]).map(|()| pulled.wait())?;
        assert_eq!(table.deliver(pull, None)?.to_vec()?[WIDE - 1..=WIDE], [2.0, 35.0]);
        ranks.wait()
    };
    on_ranks(3, |ranks| work(ranks).unwrap());
}

#[test]
fn a_rank_that_fails_with_a_pull_under_way_still_serves_that_round() {
    let pulled = Barrier::new(3);
    let causes = on_ranks(3, |ranks| {
        let [first, second] = [(); 2].map(|()| table(&ranks).unwrap());
        ranks.wait().unwrap();
        if ranks.rank() == 2 {
            drop(first.pull(&NodeList::new(&Device::cpu(), &[0], 0, 40).unwrap().into()));
            pulled.wait();
            drop((second, first));
            return ranks.fail(1, "out of memory").unwrap().cause;
        }
        pulled.wait();
        assert_eq!(second.read(&[35]).unwrap()[0], 35.0);
        ranks.wait().unwrap_err().to_string()
    });
    assert_eq!(causes[0], "rank 2: out of memory");
}
