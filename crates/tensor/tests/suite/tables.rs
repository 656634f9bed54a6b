//! Tables in every home and of every type.

use std::sync::Arc;

use halograph_tensor::testing::random;
use halograph_tensor::{
    Device, Disk, Dtype, Key, Matrix, MemoryKind, Result, Table, TableStorage, Var,
};

use crate::{devices, list, matrix};

fn homes(device: &Device) -> [TableStorage; 3] {
    let host = if device.gpu().is_some() { &Device::cpu() } else { device };
    let disk = Disk::new(&std::env::temp_dir(), host).unwrap();
    [
        TableStorage::Memory(MemoryKind::Device),
        TableStorage::Memory(MemoryKind::Host),
        TableStorage::File(disk),
    ]
}

/// What comes back of rows of `cols` values, from each home on each device.
fn stored(dtype: Dtype, values: &[f32], cols: usize) -> Result<Vec<Vec<f32>>> {
    let (mut all, rows) = (Vec::new(), values.len() / cols);
    for device in devices() {
        for home in homes(&device) {
            let mut table = Table::at(&device, &home, dtype, rows + 1, cols)?;
            table.write(1, values)?;
            assert_eq!(table.read(&[0])?, vec![0.0; cols]);
            all.push(table.read(&Vec::from_iter(1..=rows as u32))?);
        }
    }
    Ok(all)
}

#[test]
fn bf16_rounds_as_pytorch_does() -> Result<()> {
    // The second and third lie halfway between two values, and go to the even one.
    let values = [std::f32::consts::PI, 257.0, 259.0, -0.1, 3.4e38];
    for rows in stored(Dtype::Bf16, &values, 5)? {
        assert_eq!(rows, [3.140625, 256.0, 260.0, -205.0 / 2048.0, f32::INFINITY]);
    }
    Ok(())
}

#[test]
fn int8_keeps_the_nearest_of_127_steps_to_each_rows_largest_value() -> Result<()> {
    let values = [[254.0, -254.0, 2.9, -3.1, 0.9], [0.0; 5], [-63.5, 0.3, 0.2, 10.0, 1.0]];
    let expected = [[254.0, -254.0, 2.0, -4.0, 0.0], [0.0; 5], [-63.5, 0.5, 0.0, 10.0, 1.0]];
    for rows in stored(Dtype::Int8, values.as_flattened(), 5)? {
        assert_eq!(rows, expected.as_flattened());
    }
    Ok(())
}

#[test]
fn every_width_comes_back_within_half_a_step_and_nan_stays_nan() -> Result<()> {
    for (dtype, step) in [(Dtype::Bf16, 1.0 / 256.0), (Dtype::Int8, 1.0 / 127.0)] {
        for cols in [1, 2, 3, 31, 32, 33] {
            let mut values = random(cols as u64, 9 * cols);
            values[9 * cols - 1] = f32::NAN;
            for rows in stored(dtype, &values, cols)? {
                let mut pairs = rows.iter().zip(&values).take(8 * cols);
                assert!(
                    pairs.all(|(ours, given)| (ours - given).abs() <= 0.501 * step),
                    "{dtype:?}"
                );
                assert!(rows[9 * cols - 1].is_nan());
            }
        }
    }
    Ok(())
}

#[test]
fn pulls_pushes_and_sums_in_any_order_agree_with_a_plain_array() -> Result<()> {
    const NODES: u32 = 900;
    for (device, cols) in devices().iter().flat_map(|device| [(device, 3), (device, 300)]) {
        for home in homes(device) {
            let mut table = Table::at(device, &home, Dtype::F32, NODES as usize, cols)?;
            let (mut plain, mut under_way) = (vec![vec![0.0; cols]; NODES as usize], Vec::new());
            for time in 0..40 {
                let draw = |what: u32| (Key::new(time).symmetric(what.into()) + 1.0) / 2.0;
                let first = (draw(NODES) * 500.0) as u32;
                let own = first..first + 300;
                let halo =
                    (0..NODES).filter(|&id| !own.contains(&id) && draw(id) < draw(NODES + 1));
                let ids = Vec::from_iter(own.clone().chain(halo));
                let (nodes, values) =
                    (list(device, &ids, 300, NODES as usize), random(time, ids.len() * cols));
                let rows = ids.iter().map(|&id| id as usize).zip(values.chunks(cols));
                match (draw(NODES + 2) * 10.0) as u32 {
                    0..3 => {
                        table.push(&Var::new(matrix(device, &values, cols), &nodes)?)?;
                        rows.take(300).for_each(|(id, row)| plain[id] = row.to_vec());
                    }
                    kind @ 3..6 => {
                        let skipped = [0, 100, 300][kind as usize - 3];
                        table.add(
                            &nodes,
                            skipped,
                            Matrix::new(device, &values[skipped * cols..], cols)?,
                        )?;
                        for (id, row) in rows.skip(skipped) {
                            plain[id].iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                        }
                    }
                    6 => table.reset().map(|()| plain.fill(vec![0.0; cols]))?,
                    _ => under_way.push((
                        table.pull(&nodes)?,
                        Vec::from_iter(rows.flat_map(|(id, _)| plain[id].clone())),
                    )),
                }
                // Only a table on the device is read when it delivers, and not when it is pulled.
                if table.is_on_device() || time % 8 == 7 {
                    for (pull, expected) in under_way.drain(..) {
                        assert_eq!(table.deliver(pull, None)?.to_vec()?, expected, "at {time}");
                    }
                }
            }
            assert_eq!(table.read(&Vec::from_iter(0..NODES))?, plain.concat());
        }
    }
    Ok(())
}

#[test]
fn a_file_reaches_rows_past_four_gibibytes() -> Result<()> {
    let (cpu, far) = (Device::cpu(), (1 << 30) + 5);
    let [.., file] = homes(&cpu);
    let mut table = Table::at(&cpu, &file, Dtype::F32, far + 1, 2)?;
    table.write(far, &[1.0, 2.0])?;
    assert_eq!(table.read(&[far as u32, 5])?, [1.0, 2.0, 0.0, 0.0]);
    Ok(())
}

#[test]
fn a_scratch_folder_that_cannot_be_made_is_named() -> Result<()> {
    let (cpu, file) = (Device::cpu(), tempfile::NamedTempFile::new().unwrap());
    let disk: Arc<Disk> = Disk::new(&file.path().join("below"), &cpu)?;
    let error =
        Table::at(&cpu, &TableStorage::File(disk), Dtype::F32, 4, 4).err().unwrap().to_string();
    assert!(error.contains("below") && error.contains("HALOGRAPH_CACHE"), "{error}");
    Ok(())
}

#[test]
fn announced_halos_have_the_rows_that_were_pushed_meanwhile() -> Result<()> {
    const NODES: u32 = 6000;
    const COLS: usize = 400;
    let cpu = &Device::cpu();
    let batch = |number: u32| {
        let own = number * 7 % 20 * 300..number * 7 % 20 * 300 + 300;
        let is_read = |&id: &u32| Key::new(number.into()).symmetric(id.into()) > 0.8 && number != 3;
        Vec::from_iter(own.clone().chain((0..NODES).filter(is_read).filter(|id| !own.contains(id))))
    };
    // There is room for no halo, for three, and for as many rows as the table has.
    for room in [0, 2000, 100_000] {
        let [.., file] = homes(cpu);
        let mut table = Table::at(cpu, &file, Dtype::F32, NODES as usize, COLS)?;
        let mut plain = random(99, NODES as usize * COLS);
        table.write(0, &plain)?;
        let halos = (0..20).map(move |number| Ok(batch(number).split_off(300)));
        table.announce(Box::new(halos), 4 * room * COLS as u64);
        for number in 0..20 {
            let ids = batch(number);
            let nodes = list(cpu, &ids, 300, NODES as usize);
            let row = |&id: &u32| &plain[id as usize * COLS..][..COLS];
            let expected = Vec::from_iter(ids.iter().map(row)).concat();
            let pull = table.pull(&nodes)?;
            assert_eq!(table.read(&[5, 1])?, [row(&5), row(&1)].concat());
            let values = random(number.into(), 300 * COLS);
            table.push(&Var::new(matrix(cpu, &values, COLS), &nodes)?)?;
            plain[ids[0] as usize * COLS..][..300 * COLS].copy_from_slice(&values);
            assert!(table.deliver(pull, None)?.to_vec()? == expected, "batch {number} in {room}");
        }
    }
    Ok(())
}
