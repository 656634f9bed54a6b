//! The losses of single entries against PyTorch's, from scripts/make_loss_fixtures.py.

use halograph_tensor::testing::{assert_close, random};
use halograph_tensor::{Device, EntryLoss, Matrix, Place, Result, Var};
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

fn check(name: &str, loss: EntryLoss, target: fn(f32) -> f32) -> Result<()> {
    for device in devices() {
        for (width, place) in
            [1, 7, 31, 32, 33].into_iter().zip([Place::Device, Place::Host].repeat(3))
        {
            let draws = random(1, NODES * width).into_iter().zip(random(2, NODES * width));
            let targets: Vec<_> = draws
                .map(|(draw, known)| if known > -0.6 { target(draw) } else { f32::NAN })
                .collect();
            let targets = Matrix::stored(&device, place, &targets, width)?;
            let (sum, grad) = outputs(&device, width)?.entry_loss(loss, &targets, 0.25)?;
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
    check("binary", EntryLoss::BinaryCrossEntropy, |draw| f32::from(draw > 0.0))
}

#[test]
fn squared_error_skips_nan_targets() -> Result<()> {
    check("squared", EntryLoss::SquaredError, |draw| draw)
}

#[test]
fn targets_of_another_shape_are_refused() -> Result<()> {
    let device = Device::cpu();
    let targets = Matrix::new(&device, &[0.0; NODES], 1)?;
    let loss = outputs(&device, 2)?.entry_loss(EntryLoss::SquaredError, &targets, 1.0);
    assert!(loss.is_err_and(|error| error.to_string().contains("(11, 1)")));
    Ok(())
}
