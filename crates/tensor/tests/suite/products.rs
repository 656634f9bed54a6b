//! Ranking among products, against every product by a plain loop.

use halograph_tensor::testing::{self, Emulator};
use halograph_tensor::{Device, Key, Matrix, Precision, Products, Sieve};

const WIDTH: usize = 3;

/// Its values are whole numbers, so its products are exact and often tie.
struct Case {
    sources: Vec<f32>,
    targets: Vec<f32>,
    bias: Vec<f32>,
    excluded: Vec<Vec<u32>>,
}

impl Case {
    fn new(rows: usize, cols: usize, largest: f32) -> Self {
        let whole = |seed, count: usize| {
            Vec::from_iter(
                (0..count as u64).map(|i| (largest * Key::new(seed).symmetric(i)).round()),
            )
        };
        // The first row leaves out every column.
        let excluded = |row| (0..cols as u32).step_by(row * row + 1).collect();
        Self {
            sources: whole(1, rows * WIDTH),
            targets: whole(2, cols * WIDTH),
            bias: whole(3, cols),
            excluded: (0..rows).map(excluded).collect(),
        }
    }

    /// The columns that it does not leave out, with their products.
    fn row(&self, row: usize) -> Vec<(usize, f32)> {
        let source = &self.sources[row * WIDTH..][..WIDTH];
        let dot = |target: &[f32]| source.iter().zip(target).map(|(a, b)| a * b).sum::<f32>();
        let all = self.targets.chunks(WIDTH).zip(&self.bias).map(|(it, bias)| dot(it) + bias);
        all.enumerate()
            .filter(|it| self.excluded[row].binary_search(&(it.0 as u32)).is_err())
            .collect()
    }

    fn on<T>(&self, device: &Device, ask: impl FnOnce(Products) -> T) -> T {
        let [sources, targets] =
            &[&self.sources, &self.targets].map(|it| Matrix::new(device, it, WIDTH).unwrap());
        ask(Products { sources, targets, bias: &self.bias, excluded: &self.excluded })
    }
}

#[derive(Clone)]
struct Above(f32, Vec<(usize, f32)>);

impl Sieve for Above {
    fn bar(&self) -> f32 {
        self.0
    }

    fn see(&mut self, first: usize, products: &[f32]) {
        self.1.extend((first..).zip(products.iter().copied()).filter(|it| it.1 >= self.0));
    }
}

fn best(mut products: Vec<(usize, f32)>, count: usize) -> Vec<(usize, f32)> {
    products.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap().then(b.0.cmp(&a.0)));
    products.truncate(count);
    products
}

/// Some cross the edge of a tile on each device.
fn each_case(check: impl Fn(&Case, &Device)) {
    for (rows, cols) in [(1, 1), (3, 32), (5, 4130), (1030, 37)] {
        for device in [Device::cpu(), testing::gpu(0)] {
            check(&Case::new(rows, cols, 6.0), &device);
        }
    }
}

#[test]
fn counts_are_those_of_a_loop() {
    each_case(|case, device| {
        // One row has so many bars that the CPU sorts it.
        let bars =
            |row| (0..if row == 2 { 130 } else { row % 3 }).map(|bar| (bar - 1) as f32 / 2.0);
        let bars =
            Vec::from_iter((0..case.excluded.len() as i32).map(|row| Vec::from_iter(bars(row))));
        let found = case.on(device, |products| products.count_above(&bars).unwrap());
        for (row, bars) in bars.iter().enumerate() {
            let products = case.row(row);
            let above = |&bar: &f32| products.iter().filter(|it| it.1 > bar).count() as u32;
            assert_eq!(found[row], Vec::from_iter(bars.iter().map(above)), "{device}, {row}");
        }
    });
}

#[test]
fn a_sieve_sees_the_best_products_with_all_their_ties() {
    each_case(|case, device| {
        for (count, bar) in [(1, f32::MIN), (5, -3.0), (200, 20.0)] {
            let mut sieves = vec![Above(bar, Vec::new()); case.excluded.len()];
            case.on(device, |products| products.sift(count, &mut sieves).unwrap());
            for (row, Above(_, seen)) in sieves.into_iter().enumerate() {
                let reaching = case.row(row).into_iter().filter(|it| it.1 >= bar).collect();
                assert_eq!(best(seen, count), best(reaching, count), "{device}, {row}");
            }
        }
    });
}

#[test]
fn no_precision_rounds_a_factor() {
    let tiny = 0.5f32.powi(14);
    let (sources, targets) = (vec![1.0 + 2.0 * tiny, 0.0, 0.0], vec![1.0; 2 * WIDTH]);
    let case = Case { sources, targets, bias: vec![0.0; 2], excluded: vec![vec![]] };
    for device in [Device::cpu(), testing::gpu(0)] {
        for device in [Precision::Tf32, Precision::Bf16].map(|it| device.in_precision(it)) {
            let Some(device) = device else { continue };
            let bars = [vec![1.0 + tiny, 1.0 + 3.0 * tiny]];
            assert_eq!(case.on(&device, |it| it.count_above(&bars).unwrap()), [[2, 0]], "{device}");
        }
    }
}

#[test]
fn a_gpu_keeps_nearly_all_products_to_itself() {
    let (rows, cols) = (4, 8192);
    let case = Case::new(rows, cols, 1000.0);
    let (device, observer) = Emulator::default().observed().unwrap();
    case.on(&device, |products| products.count_above(&vec![vec![0.0; 2]; rows]).unwrap());
    assert_eq!(observer.take().fetched, 4 * 2 * rows);

    case.on(&device, |products| {
        products.sift(3, &mut vec![Above(f32::MIN, Vec::new()); rows]).unwrap()
    });
    // The peak of every 32 products, and three such groups from each of two tiles. One row has none.
    assert_eq!(observer.take().fetched, 4 * (rows * cols / 32 + (rows - 1) * 2 * 3 * 32));
}

#[test]
fn columns_that_are_out_of_order_or_past_the_end_are_refused() {
    for excluded in [vec![2, 1], vec![1, 1], vec![5]] {
        let case = Case { excluded: vec![excluded], ..Case::new(1, 5, 6.0) };
        let error =
            case.on(&Device::cpu(), |products| products.count_above(&[vec![0.0]]).unwrap_err());
        assert!(error.to_string().contains("ascending columns"), "{error}");
    }
}
