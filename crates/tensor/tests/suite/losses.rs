//! The losses of single entries against PyTorch's, from scripts/make_loss_fixtures.py.

use halograph_tensor::testing::{assert_close, random};
use halograph_tensor::{Device, EntryLoss, Matrix, MemoryKind, Result, Var};
use safetensors::SafeTensors;

use crate::{devices, list, matrix};

const NODES: usize = 11;
const ROWS: usize = 6;

fn expected(name: &str) -> Vec<f32> {
    let file = SafeTensors::deserialize(include_bytes!("losses.safetensors")).unwrap();
    let bytes = file.tensor(name).unwrap().data().as_chunks().0;
    bytes.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// From near 0 to far past where an exponential overflows.
fn outputs(device: &Device, width: usize) -> Result<Var> {
    let values: Vec<_> = random(0, ROWS * width).iter().map(|x| 200.0 * x.powi(5)).collect();
    let ids: Vec<_> = (0..ROWS).map(|row| ((4 * row + 3) % NODES) as u32).collect();
    Var::new(matrix(device, &values, width), &list(device, &ids, ROWS, NODES))
}

type Loss = fn(Var, &Matrix, f32) -> Result<(Matrix, Matrix)>;

fn check(name: &str, loss: Loss, target: fn(f32) -> f32) -> Result<()> {
    for device in devices() {
        for (width, place) in
            [1, 7, 31, 32, 33].into_iter().zip([MemoryKind::Device, MemoryKind::Host].repeat(3))
        {
            let draws = random(1, NODES * width).into_iter().zip(random(2, NODES * width));
            let targets: Vec<_> = draws
                .map(|(draw, known)| if known > -0.6 { target(draw) } else { f32::NAN })
                .collect();
            let targets = Matrix::stored(&device, place, &targets, width)?;
            let (sum, grad) = loss(outputs(&device, width)?, &targets, 0.25)?;
            for (what, values) in [("out", sum), ("grad", grad)] {
                let name = format!("{name}/{width}/{what}");
                assert_close(
                    &values.to_vec()?,
                    &expected(&name),
                    1e-5,
                    &format!("{device} {name}"),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn binary_cross_entropy_skips_nan_targets_and_takes_large_logits() -> Result<()> {
    let loss: Loss = |x, y, scale| x.entry_loss(EntryLoss::BinaryCrossEntropy, y, scale);
    check("binary", loss, |draw| f32::from(draw > 0.0))
}

#[test]
fn squared_error_skips_nan_targets() -> Result<()> {
    check("squared", |x, y, scale| x.entry_loss(EntryLoss::SquaredError, y, scale), |draw| draw)
}

#[test]
fn squared_error_can_be_composed_of_other_ops() -> Result<()> {
    fn formula(x: &Matrix, y: &Matrix) -> Result<[Matrix; 2]> {
        let mut slope = Matrix::blank(x.device(), x.rows(), x.cols())?;
        slope.mix(2.0, x, 1.0)?;
        slope.mix(-2.0, y, 1.0)?;
        Ok([slope.product(0.25, &slope)?, slope])
    }
    check("squared", |x, y, scale| x.composed_loss(y, scale, formula), |draw| draw)
}

#[test]
fn the_exponential_is_the_standard_librarys() -> Result<()> {
    let values = Vec::from_iter(random(0, 33).iter().map(|x| 20.0 * x));
    for device in devices() {
        let ours = Matrix::new(&device, &values, 11)?.exp()?.to_vec()?;
        let ratios = Vec::from_iter(ours.iter().zip(&values).map(|(ours, x)| ours / x.exp()));
        assert_close(&ratios, &[1.0; 33], 1e-5, "eˣ");
    }
    Ok(())
}

#[test]
fn targets_of_another_shape_are_refused() -> Result<()> {
    let device = Device::cpu();
    let targets = Matrix::new(&device, &[0.0; NODES], 1)?;
    let loss = outputs(&device, 2)?.entry_loss(EntryLoss::SquaredError, &targets, 1.0);
    assert!(loss.is_err_and(|error| error.to_string().contains("(11, 1)")));
    Ok(())
}
