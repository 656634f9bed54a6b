//! `memory`, against the peak that the kernel counts.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use parquet::data_type::DoubleType;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::json;

use crate::sequences::ordered;
use crate::serve::{Server, input, request};
use crate::support::{Graph, Sandbox};

/// On 60,000 nodes, each of its two histories takes 59 MiB.
const WIDE: &str = "num_layers=3 hidden_channels=256 epochs=1 threads=2";

/// The peak resident memory of a command that succeeds, in MiB, up to its last moments.
fn peak(sandbox: &Sandbox, words: &str) -> u64 {
    let mut child =
        sandbox.command(words).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut mib = 0;
    while child.try_wait().unwrap().is_none() {
        mib = peak_so_far(&child).unwrap_or(mib);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
    mib
}

fn peak_so_far(child: &Child) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<u64>().unwrap().div_ceil(1024))
}

/// The budget in MiB that the refusal of this command names.
fn least(sandbox: &Sandbox, words: &str) -> u64 {
    let (_, remarks) = sandbox.exits(2, words);
    let figure =
        remarks.split_once("set at least memory=").and_then(|(_, rest)| rest.split_once("MiB"));
    figure.unwrap_or_else(|| panic!("{remarks}")).0.parse().unwrap()
}

#[test]
fn every_mode_and_predict_keep_to_the_budget_with_the_bits_that_they_have_without_one() {
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    for mode in ["gas", "deferred", "exact"] {
        let job = format!(
            "train data {WIDE} mode={mode} batch_norm=true num_parts=50 batch_size=1 partitioner=streaming"
        );
        assert!(peak(&sandbox, &format!("{job} --out {mode}")) > 130);
        assert!(peak(&sandbox, &format!("{job} --out small-{mode} memory=80MiB")) <= 80);
        for file in ["model.safetensors", "metrics.jsonl"] {
            assert!(
                sandbox.read(&format!("{mode}/{file}"))
                    == sandbox.read(&format!("small-{mode}/{file}"))
            );
        }
    }
    assert!(
        peak(&sandbox, "predict gas --embeddings --out small.npy memory=80MiB threads=2") <= 80
    );
    sandbox.ok("predict gas --embeddings --out large.npy");
    assert!(sandbox.read("small.npy") == sandbox.read("large.npy"));
}

#[test]
fn learned_rows_and_ranking_keep_to_the_budget_with_the_bits_that_they_have_without_one() {
    // The rows, their gradient and each of their moments take 29 MiB.
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    let job = "train data task=link hidden_channels=128 negatives=16 epochs=2 hold_out=false threads=2 \
               num_parts=50 batch_size=1 partitioner=streaming";
    assert!(peak(&sandbox, &format!("{job} --out large")) > 200);
    assert!(peak(&sandbox, &format!("{job} --out small memory=128MiB")) <= 128);
    assert!(sandbox.read("large/model.safetensors") == sandbox.read("small/model.safetensors"));
    // Their scores would take 458 MiB.
    fs::write(sandbox.path("who.csv"), String::from_iter((0..2000).map(|id| format!("{id}\n"))))
        .unwrap();
    assert!(
        peak(
            &sandbox,
            "predict small --top 5 sources=who.csv --out top.csv memory=128MiB threads=2"
        ) <= 128
    );
    assert_eq!(sandbox.text("top.csv").lines().count(), 1 + 5 * 2000);
}

#[test]
fn a_server_keeps_to_the_budget_when_its_clients_name_every_node() {
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    sandbox.ok(&format!("train data {WIDE} epochs=0 --out run"));
    let body = |nodes: usize, each: usize| {
        let inputs = [
            input("features", json!(vec![[0.5; 5]; nodes])),
            input("neighbors", (0..nodes * each).collect()),
            input("neighbor_counts", json!(vec![each; nodes])),
        ];
        request(&inputs, &["logits"])
    };
    let bodies = [body(6000, 10), body(200, 300), body(20, 3000)];
    let [(large, expected), (small, logits)] = ["", "memory=128MiB"].map(|memory| {
        let server =
            Server::new(&sandbox, &format!("run threads=2 max_body=1MiB max_queue=8 {memory}"));
        let logits = bodies.each_ref().map(|body| server.infer(body).reals("logits"));
        (peak_so_far(&server.child).unwrap(), logits)
    });
    assert!(large > 128 && small <= 128, "{large} and {small} MiB");
    assert!(logits.concat().iter().zip(expected.concat()).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn an_encoder_keeps_to_a_budget_that_is_smaller_than_its_sequences() {
    let sandbox = Sandbox::new();
    // They take 110 MiB.
    ordered(&sandbox, "data", [30_000, 60, 16]);
    let job = "train data encoder=gru encoder_hidden=16 epochs=1 threads=2";
    for mode in ["gas", "exact"] {
        assert!(peak(&sandbox, &format!("{job} mode={mode} memory=88MiB --out {mode}")) <= 88);
    }
    assert!(peak(&sandbox, "predict gas --out all.csv memory=88MiB threads=2") <= 88);
}

#[test]
fn tables_stream_within_the_budget_and_too_many_nodes_are_refused() {
    let (sandbox, nodes) = (Sandbox::new(), 40_000);
    let write = |name: &str, count: usize, row: &dyn Fn(usize) -> String| {
        let mut file = std::io::BufWriter::new(File::create(sandbox.path(name)).unwrap());
        (0..count).for_each(|at| writeln!(file, "{}", row(at)).unwrap());
    };
    // The edges take 100 MiB, and the features 46 MiB once they are numbers.
    write("edges.csv", 2_500_000, &|at| {
        format!("account-{:012},account-{:012}", at % nodes, (at % nodes + at / nodes % 5) % nodes)
    });
    let cells =
        |at: usize| String::from_iter((0..300).map(|column| ["2,", "3,", "7,"][(at + column) % 3]));
    write("nodes.csv", nodes, &|at| format!("account-{at:012},{}{}", cells(at), at % 3));
    assert!(peak(&sandbox, "train . epochs=1 threads=2 memory=88MiB --out run") <= 88);
    assert!(peak(&sandbox, "predict run --out run/all.parquet threads=2 memory=88MiB") <= 88);

    write("many.csv", 600_000, &|at| format!("a{at},b{at}"));
    sandbox.refuses("info edges=many.csv threads=2 memory=88MiB", &["many.csv", "raise memory"]);
}

#[test]
fn a_wide_parquet_file_streams_within_the_budget() {
    let (sandbox, rows, columns) = (Sandbox::new(), 12_000, 600);
    let fields = String::from_iter((0..columns).map(|at| format!("required double x{at};")));
    let schema = parse_message_type(&format!("message nodes {{ {fields} }}")).unwrap();
    let file = File::create(sandbox.path("nodes.parquet")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema.into(), Default::default()).unwrap();
    // Its one group of rows takes 55 MiB, and as much again in dictionaries and pages.
    let mut group = writer.next_row_group().unwrap();
    for at in 0..columns {
        let values = Vec::from_iter((0..rows).map(|row| f64::from(row * (at + 1)) + 0.5));
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<DoubleType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().and_then(|_| writer.close()).unwrap();
    fs::write(sandbox.path("edges.csv"), "0,1\n").unwrap();
    let import = "import . label=none threads=2";
    assert!(peak(&sandbox, &format!("{import} memory=64MiB --out small")) <= 64);
    assert!(peak(&sandbox, &format!("{import} --out large")) > 64);
    assert!(sandbox.read("small/features.values") == sandbox.read("large/features.values"));
}

#[test]
fn padding_is_not_planned_for_as_if_it_were_steps() {
    let sandbox = Sandbox::new();
    // As real steps, the encoder would need several times the budget for these.
    ordered(&sandbox, "data", [200, 5000, 1]);
    assert!(
        peak(&sandbox, "train data encoder=lstm mode=full epochs=1 threads=2 memory=96MiB") <= 96
    );
}

#[test]
fn a_hub_whose_halo_is_larger_than_the_budget_trains_within_it() {
    let mut graph = Graph::chains(120_000);
    graph.edges.extend((1..120_000).map(|leaf| [0, leaf]));
    let sandbox = Sandbox::with(&graph);
    // One layer's rows of that halo take 117 MiB.
    let job = "train data hidden_channels=256 epochs=1 threads=2 memory=96MiB";
    assert!(sandbox.ok(&format!("{job} --plan")).0.contains("paged through files"));
    assert!(peak(&sandbox, &format!("{job} --out run")) <= 96);
}

#[test]
fn a_refusal_names_a_budget_that_is_enough_and_is_kept() {
    let sandbox = Sandbox::with(&Graph::chains(20_000));
    for (run, words) in
        ["", "mode=full", "num_parts=2 mode=exact", "partitioner=metis"].iter().enumerate()
    {
        let job = format!("train data {WIDE} {words} --out run-{run}");
        let mib = least(&sandbox, &format!("{job} memory=1MiB"));
        assert!(!sandbox.path(&format!("run-{run}")).exists());
        assert!(peak(&sandbox, &format!("{job} memory={mib}MiB")) <= mib);
    }
    // A model that was trained on the whole graph predicts in batches.
    assert!(peak(&sandbox, "predict run-1 --out small.csv memory=80MiB threads=2") <= 80);
}

#[test]
fn the_batches_of_a_preset_yield_to_the_budget() {
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    let job = "train data dataset=products threads=2 --plan";
    let (plan, remarks) = sandbox.ok(job);
    assert!(
        plan.contains("num_parts=7 ") && !plan.contains("in files") && !remarks.contains("warning")
    );
    let (plan, remarks) = sandbox.ok(&format!("{job} memory=80MiB"));
    assert!(
        !plan.contains("num_parts=7 ") && plan.contains("2 histories: 118MiB in files"),
        "{plan}"
    );
    assert!(remarks.contains("preset's batches do not fit"));
    assert!(
        sandbox
            .ok(&format!("{job} memory=80MiB history_dtype=bf16"))
            .0
            .contains("2 histories: 59MiB")
    );
}

/// Stores an array in `data` that is a hole in its file, but for its `first` bytes.
fn save_hollow(sandbox: &Sandbox, name: &str, dtype: &str, shape: [usize; 2], first: &[u8]) {
    let name = format!("data/{name}");
    sandbox.save_array(&name, dtype, &shape, first);
    let file = File::options().write(true).open(sandbox.path(&format!("{name}.npy"))).unwrap();
    let bytes = shape[0] * shape[1] * dtype[2..].parse::<usize>().unwrap();
    file.set_len(file.metadata().unwrap().len() + (bytes - first.len()) as u64).unwrap();
}

fn without_labels() -> Sandbox {
    Sandbox::with(&Graph {
        y: vec![],
        train: vec![],
        val: vec![],
        test: vec![],
        ..Graph::chains(9)
    })
}

#[test]
fn edges_that_fit_the_disk_if_their_reverses_are_among_them_are_read() {
    const NODES: usize = 1_000_000_000;
    let sandbox = without_labels();
    let job = "train data num_layers=100 hidden_channels=256 threads=2";
    save_hollow(&sandbox, "x", "<f4", [NODES, 100], &[]);
    let (_, refusal) = sandbox.exits(2, &format!("{job} memory=256GiB"));
    let [free, needed] = ["has ", "needs "].map(|before| {
        let size = refusal.rsplit_once(before).unwrap().1.split(' ').next().unwrap();
        let (number, unit) = size.split_at(size.len() - 3);
        number.parse::<f64>().unwrap() * f64::from(if unit == "GiB" { 1 << 30 } else { 1 << 20 })
    });
    // The nodes take half of the room. The edges take a third, or with their reverses twice that.
    let (nodes, edges) = ((0.5 * free / needed * NODES as f64) as usize, (free / 36.0) as usize);
    save_hollow(&sandbox, "x", "<f4", [nodes, 100], &[]);
    save_hollow(&sandbox, "edge_index", "<i8", [2, edges], &(-7i64).to_le_bytes());
    sandbox.refuses(&format!("{job} memory=3GiB"), &["edge_index", "-7"]);
}

#[test]
fn a_graph_too_large_for_the_memory_or_the_disk_is_refused_unread() {
    let sandbox = without_labels();
    save_hollow(&sandbox, "x", "<f4", [200_000_000, 100], &[]);
    sandbox.refuses("train data memory=1GiB", &["memory=1024MiB is too little", "GiB"]);
    sandbox.refuses(
        "train data memory=64GiB num_layers=200 hidden_channels=256",
        &["free", "needs", "HALOGRAPH_CACHE"],
    );
}

#[test]
fn a_killed_job_leaves_no_scratch_files() {
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    let job = format!("train data {WIDE} epochs=100 memory=80MiB partitioner=random --out run");
    let mut child =
        sandbox.command(&job).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let cache = sandbox.path("cache").canonicalize().unwrap();
    let open = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap().flatten();
    let scratch =
        open.filter(|file| fs::read_link(file.path()).is_ok_and(|to| to.starts_with(&cache)));
    assert!(scratch.count() >= 2);
    child.kill().and_then(|()| child.wait()).unwrap();
    let left = fs::read_dir(cache).unwrap().flatten().map(|file| file.metadata().unwrap().len());
    assert!(left.sum::<u64>() < 8 << 20);
}

/// Follows the figures of refusals that only the data could show, and checks the peak.
fn keeps_to_the_least_budget(sandbox: &Sandbox, job: &str, mut mib: u64) -> u64 {
    for _ in 0..2 {
        if sandbox
            .command(&format!("{job} memory={mib}MiB --plan"))
            .output()
            .unwrap()
            .status
            .success()
        {
            break;
        }
        mib = least(sandbox, &format!("{job} memory={mib}MiB"));
    }
    assert!(peak(sandbox, &format!("{job} memory={mib}MiB")) <= mib, "{job}");
    mib
}

#[test]
fn what_cannot_be_paged_is_counted() {
    // A hub's halo, with 50 of 500 features in each row.
    let (nodes, width) = (40_000, 500);
    let x = (0..nodes * width).map(|at| f32::from((at + at / width) % 10 == 0)).collect();
    let mut graph = Graph { x, width, ..Graph::chains(nodes) };
    graph.edges.extend((1..nodes).map(|leaf| [0, leaf]));
    let sandbox = Sandbox::with(&graph).installed();
    keeps_to_the_least_budget(&sandbox, "train data epochs=1 threads=2 --out hub", 1);
    keeps_to_the_least_budget(
        &sandbox,
        "train data epochs=1 threads=2 batch_size=4000 --out many",
        1,
    );

    // A resumed run cannot choose smaller batches.
    sandbox.ok("train data epochs=1 threads=2 num_parts=1 --out whole");
    let job = "train --resume --out whole epochs=2";
    let mib = least(&sandbox, &format!("{job} memory=100MiB"));
    assert!(peak(&sandbox, &format!("{job} memory={mib}MiB")) <= mib);
}

#[test]
fn a_small_test_graph_does_not_raise_the_budget_of_inductive_data() {
    let sandbox = Sandbox::new();
    for (role, nodes) in [("train", 30_000), ("val", 2000), ("test", 20)] {
        sandbox.save(&format!("data/{role}"), &Graph::chains(nodes));
    }
    assert!(
        keeps_to_the_least_budget(&sandbox, "train data epochs=1 threads=2 --out run", 1) < 200
    );
}
