use halograph_tensor::testing;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const NODES: usize = 12;
const WIDTH: usize = 3;

fn gpu(seed: u64) -> Device {
    Device(testing::gpu(seed))
}

fn counting(device: &Device, rows: usize, from: usize) -> Tensor {
    let values: Vec<_> = (from..from + rows * WIDTH).map(|i| i as f32).collect();
    Tensor::new(device, &[rows, WIDTH], &values).unwrap()
}

#[derive(Clone, Debug)]
enum Call {
    Reset,
    PushAll,
    Push(Vec<u32>),
    PushRuns(Vec<(usize, usize)>),
    Pull(Vec<u32>),
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let ids = || vec(0..NODES as u32, 0..9);
    let call = prop_oneof![
        1 => Just(Call::Reset),
        1 => Just(Call::PushAll),
        4 => ids().prop_map(Call::Push),
        4 => vec((0..9usize, 0..4usize), 0..3).prop_map(Call::PushRuns),
        8 => ids().prop_map(Call::Pull),
    ];
    vec(call, 1..25)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_history_behaves_like_a_list_of_rows(calls in calls(), seed in 0..1000u64) {
        let places = [(Device::cpu(), MemoryKind::Host), (gpu(seed), MemoryKind::Device), (gpu(seed), MemoryKind::Host)];
        for (device, place) in places {
            let mut history = History::at(place, &device, NODES, WIDTH).unwrap();
            let mut model = [[0.0; WIDTH]; NODES];
            // Pulled rows are compared last, so that later pushes have their chance to spoil them.
            let mut pulled = Vec::new();
            for (time, call) in calls.iter().enumerate() {
                let rows = |count| counting(&device, count, 100 * time);
                let mut written = Vec::new();
                match call {
                    Call::Reset => {
                        history.reset().unwrap();
                        model = [[0.0; WIDTH]; NODES];
                    }
                    Call::PushAll => {
                        written.extend(0..NODES);
                        history.push_all(&rows(NODES)).unwrap();
                    }
                    Call::Push(ids) => {
                        written.extend(ids.iter().map(|&id| id as usize));
                        history.push(&rows(ids.len()), ids).unwrap();
                    }
                    Call::PushRuns(runs) => {
                        written.extend(runs.iter().flat_map(|&(offset, count)| offset..offset + count));
                        history.push_runs(&rows(written.len()), runs).unwrap();
                    }
                    Call::Pull(ids) => {
                        let expected: Vec<_> = ids.iter().flat_map(|&id| model[id as usize]).collect();
                        pulled.push((history.pull(ids).unwrap(), expected));
                    }
                }
                for (i, id) in written.into_iter().enumerate() {
                    model[id] = std::array::from_fn(|c| (100 * time + i * WIDTH + c) as f32);
                }
            }
            pulled.push((history.pull_all().unwrap(), model.concat()));
            for (rows, expected) in pulled {
                prop_assert_eq!(rows.shape(), [expected.len() / WIDTH, WIDTH]);
                prop_assert_eq!(rows.to_vec().unwrap(), expected);
            }
        }
    }
}

#[test]
fn a_wrong_call_names_its_cause_and_changes_nothing() {
    let cpu = Device::cpu();
    let mut history = History::new(&cpu, NODES, WIDTH).unwrap();
    let (before, two) = (counting(&cpu, NODES, 0), counting(&cpu, 2, 500));
    history.push_all(&before).unwrap();
    let wide = Tensor::new(&cpu, &[1, 6], &[9.0; 6]).unwrap();
    let failures = [
        (history.push(&two, &[0, 12]), "id 12 is out of range for a history of 12 rows"),
        (history.pull(&[u32::MAX]).map(drop), "id 4294967295 is out of range"),
        (history.push(&two, &[0]), "shape [1, 3], but got [2, 3]"),
        (history.push(&wide, &[0, 1]), "shape [2, 3], but got [1, 6]"),
        (history.push_all(&two), "shape [12, 3], but got [2, 3]"),
        (history.push_runs(&two, &[(0, 1), (12, 1)]), "1 rows from 12 is out of range"),
        (history.push_runs(&two, &[(usize::MAX, 2)]), "out of range"),
        (history.push_runs(&two, &[(0, 3)]), "shape [3, 3], but got [2, 3]"),
        (history.push(&counting(&gpu(0), 1, 0), &[0]), "cpu, but got Tensor([1, 3] on cuda:0)"),
        (History::new(&cpu, 5, 0).map(drop), "not 5 × 0"),
        (Tensor::new(&cpu, &[2, 2], &[0.0; 3]).map(drop), "3 values do not have the shape [2, 2]"),
    ];
    for (result, cause) in failures {
        let error = result.unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(history.pull_all().unwrap().to_vec().unwrap(), before.to_vec().unwrap());
}

#[test]
fn display_tells_where_rows_are_stored_and_delivered() {
    let on_device = History::new(&gpu(0), 7, 4).unwrap();
    assert_eq!(on_device.to_string(), "History(7 × 4, stored on cuda:0, delivered to cuda:0)");
    let on_host = History::on_host(&gpu(0), 7, 4).unwrap();
    assert_eq!(on_host.to_string(), "History(7 × 4, stored on cpu, delivered to cuda:0)");
}
