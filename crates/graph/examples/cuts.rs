//! Prints the cut, balance, time and peak memory of the partitioners, on Linux.
//!
//! ```text
//! cargo run --release -p halograph-graph --example cuts -- DATA PARTS,... PARTITIONER[:ROOM_MIB]...
//! cargo run --release -p halograph-graph --example cuts -- arxiv 24,40,80 metis streaming:40
//! ```
//!
//! The cut is the share of entries between parts, and the balance is the largest part over the
//! mean. The peak is the whole process's while it partitions, without the features. Edges that do
//! not fit the room are in a file. `directed` as a last word keeps them one-way.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use halograph_graph::{Cleaning, Features, MemoryBudget, Partition, Partitioner, open_graphs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let mut args: Vec<String> = env::args().skip(1).collect();
    let directed = args.pop_if(|last| last == "directed");
    match &args[..] {
        [data, parts, way] if !parts.contains(',') => {
            measure(data, parts.parse()?, way, directed.is_some())
        }
        // A process for each, so that none reuses the memory of another.
        [data, parts, ways @ ..] if !ways.is_empty() => {
            for (parts, way) in parts.split(',').flat_map(|p| ways.iter().map(move |way| (p, way)))
            {
                let mut command = Command::new(env::current_exe()?);
                if !command.args([data, parts, way]).args(&directed).status()?.success() {
                    return Err(format!("{way} failed").into());
                }
            }
            Ok(())
        }
        _ => Err("give DATA PARTS,... PARTITIONER[:ROOM_MIB]... [directed]".into()),
    }
}

fn measure(path: &str, parts: usize, way: &str, directed: bool) -> Result<()> {
    let (name, mib) = way.split_once(':').map_or((way, None), |(name, mib)| (name, Some(mib)));
    let partitioner = match name {
        "auto" => Partitioner::Auto,
        "metis" => Partitioner::Metis,
        "streaming" => Partitioner::Streaming,
        "random" => Partitioner::Random,
        _ => return Err(format!("{name} is not auto, metis, streaming or random").into()),
    };
    let mut budget = MemoryBudget::unlimited();
    if let Some(mib) = mib {
        budget.bytes = mib.parse::<usize>()? << 20;
    }
    let mut data = open_graphs(path.as_ref(), Cleaning::new(directed), None, &budget)?.remove(0);
    data.features = Features::Dense { width: 0, values: Vec::new() }.into();

    // This sets the peak back to what is resident now.
    fs::write("/proc/self/clear_refs", "5")?;
    let start = processor_seconds()?;
    let partition = Partition::new(&data, parts, partitioner, &budget)?;
    let seconds = processor_seconds()? - start;
    let sizes = partition.sizes(&data, &budget)?;
    let peak = peak_bytes()? as f64 / f64::from(1 << 20);

    let cut = sizes.iter().map(|size| size.cut).sum::<u64>() as f64 / data.edges.entries() as f64;
    let largest = sizes.iter().map(|size| size.own).max().unwrap_or(0);
    let balance = (largest * sizes.len()) as f64 / data.nodes() as f64;
    let halo = sizes.iter().map(|size| size.halo).sum::<usize>() / sizes.len();
    println!(
        "{way:<14} parts={:<4} cut={cut:.4} balance={balance:.3} mean_halo={halo} seconds={seconds:.2} peak={peak:.1}MiB",
        sizes.len()
    );
    partition.notes.iter().for_each(|note| println!("  {note}"));
    Ok(())
}

/// Partitioning runs on this thread, and its time on a processor hardly depends on other programs.
fn processor_seconds() -> Result<f64> {
    let line = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(line.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

fn peak_bytes() -> Result<usize> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<usize>()? << 10)
}
