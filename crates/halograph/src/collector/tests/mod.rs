mod interleavings;
mod model;

use std::fmt::Debug;
use std::thread;

use halograph_tensor::testing::gpu;

use crate::base::{Device, Result, Tensor};
use crate::collector::BatchCollector;
use crate::{Element, ElementType, Sample, f16};

/// On the host, pinned, and on a GPU.
fn places(
    seed: u64,
    shape: &[usize],
    element: ElementType,
) -> Result<[BatchCollector<'static>; 3]> {
    let gpu = &Device(gpu(seed));
    Ok([
        BatchCollector::new(&Device::cpu(), shape, element)?,
        BatchCollector::pinned(gpu, shape, element)?,
        BatchCollector::new(gpu, shape, element)?,
    ])
}

fn holds<T: Element + PartialEq + Debug>(sample: [T; 3]) -> Result<()> {
    for collector in places(26, &[3, 3], T::TYPE)? {
        collector.collect_at(1, &sample)?;
        let blank = [T::zeroed(); 3];
        assert_eq!(collector.view()?.to_vec::<T>()?, [blank, sample, blank].as_flattened());
    }
    Ok(())
}

#[test]
fn every_type_lands_in_its_slot_in_every_place() -> Result<()> {
    holds([i8::MIN, -1, i8::MAX])?;
    holds([1, 2, u8::MAX])?;
    holds([i16::MIN, -1, i16::MAX])?;
    holds([i32::MIN, -1, i32::MAX])?;
    holds([i64::MIN, -1, i64::MAX])?;
    holds([f16::MIN, f16::EPSILON, f16::MAX])?;
    holds([f32::MIN, f32::EPSILON, f32::MAX])
}

#[test]
fn a_tensor_from_any_device_reaches_any_place() -> Result<()> {
    let devices = [Device::cpu(), Device(gpu(26)), Device(gpu(25))];
    let [_, pinned, on_another] = places(24, &[3, 2, 2], ElementType::F32)?;
    let on = |device| BatchCollector::new(device, &[3, 2, 2], ElementType::F32);
    let values = Vec::from_iter((0..12).map(|value| value as f32));
    for collector in [on(&devices[0])?, on(&devices[1])?, pinned, on_another] {
        for (device, sample) in devices.iter().zip(values.chunks(4)) {
            collector.collect(&Tensor::new(device, &[1, 2, 2], sample)?)?;
        }
        assert_eq!(collector.view()?.to_vec::<f32>()?, values, "{collector:?}");
    }
    Ok(())
}

#[test]
fn a_view_is_the_batch_itself() -> Result<()> {
    let [host, pinned, device] = places(26, &[2], ElementType::I32)?;
    for collector in [host, pinned] {
        collector.collect(&[7])?;
        let view = collector.view()?;
        assert_eq!(view.as_slice::<i32>()?, [7, 0]);
        assert_eq!(view.as_slice::<i32>()?.as_ptr().cast(), view.as_ptr());
    }
    assert!(device.view()?.as_slice::<i32>().unwrap_err().to_string().contains("to_vec"));
    Ok(())
}

#[test]
fn a_refusal_names_its_cause_and_costs_no_slot() -> Result<()> {
    let (cpu, six) = (&Device::cpu(), [0.0f32; 6]);
    let collector = BatchCollector::new(cpu, &[2, 2, 3], ElementType::F32)?;
    collector.collect(&six)?;
    let new = |shape| BatchCollector::new(cpu, shape, ElementType::U8).err();
    for (error, cause) in [
        (collector.collect(&[0i32; 6]).err(), "of f32, but got i32"),
        (collector.collect(&six[1..]).err(), "[2, 3], but got 5 values"),
        (collector.collect(&Tensor::new(cpu, &[3, 2], &six)?).err(), "[2, 3], but got [3, 2]"),
        (collector.collect(Sample::shaped(&six[1..], &[2, 3])).err(), "but got 5 values"),
        (collector.collect_bytes(&[0; 23]).err(), "24 bytes, not 23"),
        (collector.collect_at(0, &six).err(), "slot 0 is taken"),
        (collector.overwrite(2, &six).err(), "slot 2 is out of range for a batch of 2"),
        (collector.free(&[0, 1]).err(), "slot 1 is free already"),
        (collector.free(&[0, 0]).err(), "slot 0 is free already"),
        (collector.view()?.to_vec::<i32>().err(), "holds f32, not i32"),
        (BatchCollector::wrap(vec![0u8; 5], &[2, 3]).err(), "5 values does not have the shape"),
        (new(&[]), "not the shape []"),
        (new(&[4, 0]), "no axis of 0"),
        (new(&[(1 << 24) + 1]), "2²⁴ slots"),
        (new(&[2, usize::MAX]), "2⁴⁶ bytes"),
    ] {
        let error = error.expect(cause);
        assert!(error.is_bad_input() && error.to_string().contains(cause), "{error}");
    }
    assert_eq!((collector.taken(), collector.collect(&six)?), (vec![0], Some(1)));
    Ok(())
}

#[test]
fn under_real_threads_no_view_shows_half_a_sample() -> Result<()> {
    const WIDTH: usize = 4096;
    let collector = &BatchCollector::new(&Device::cpu(), &[3, WIDTH], ElementType::I32)?;
    thread::scope(|scope| {
        for thread in 0..4 {
            scope.spawn(move || {
                for value in (thread..800).step_by(4) {
                    let Some(slot) = collector.collect(&[value; WIDTH]).unwrap() else { continue };
                    let view = collector.view().unwrap();
                    let rows = view.as_slice::<i32>().unwrap().as_chunks::<WIDTH>().0;
                    assert!(
                        rows[slot][0] == value && rows.iter().all(|row| *row == [row[0]; WIDTH])
                    );
                    collector.free(&[slot]).unwrap();
                }
            });
        }
    });
    assert!(collector.taken().is_empty());
    Ok(())
}
