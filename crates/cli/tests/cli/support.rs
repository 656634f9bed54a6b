//! A working folder with its own cache, and small graphs to put in it.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use assert_cmd::prelude::*;
use safetensors::SafeTensors;
use serde_json::Value;
use tempfile::TempDir;

pub const CLASSES: usize = 3;
pub const FEATURES: usize = 5;

pub struct Sandbox {
    folder: TempDir,
    allows_auto: bool,
    program: PathBuf,
}

impl Sandbox {
    /// Where its commands name no model, they train one GCN.
    pub fn new() -> Sandbox {
        Sandbox { allows_auto: false, ..Sandbox::with_defaults() }
    }

    /// Where its commands name no model, that is `auto`, as for a user.
    pub fn with_defaults() -> Sandbox {
        let built = env!("CARGO_BIN_EXE_halograph");
        let program = env::var_os("HALOGRAPH_TEST_PROGRAM").unwrap_or(built.into()).into();
        Sandbox { folder: TempDir::new().unwrap(), allows_auto: true, program }
    }

    /// With a copy of the program, as users have it. The kernel maps more of that than of the linker's file.
    pub fn installed(self) -> Sandbox {
        let program = self.path("halograph");
        // A file that this process wrote would be open in the children of other tests, and too busy to run.
        assert!(Command::new("cp").arg(&self.program).arg(&program).status().unwrap().success());
        Sandbox { program, ..self }
    }

    /// A sandbox that has `graph` in the folder `data`.
    pub fn with(graph: &Graph) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.save("data", graph);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// A table of predictions, without the column that only a run's own data has.
    pub fn without_split(&self, name: &str) -> String {
        let text = self.text(name);
        if !text.lines().next().unwrap().ends_with(",split") {
            return text;
        }
        text.lines().map(|row| format!("{}\n", row.rsplit_once(',').unwrap().0)).collect()
    }

    /// `halograph` with these words, on the CPU unless they name a device. `cuda` is the emulator,
    /// unless `HALOGRAPH_TEST_GPU` is set.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.folder).env("HALOGRAPH_CACHE", self.path("cache"));
        // No test downloads anything but from a server of its own.
        command.env("HALOGRAPH_MIRROR", "no address");
        let wants_gpu = words.split_whitespace().any(|word| word == "device=cuda");
        if wants_gpu && env::var_os("HALOGRAPH_TEST_GPU").is_none() {
            command.env("HALOGRAPH_EMULATE_GPU", "");
        }
        let mut words = words.split_whitespace();
        let name = words.next();
        // Any setting under Model turns `auto` off, and this one changes nothing else.
        let one_model = (name == Some("train") && !self.allows_auto).then_some("members=none");
        command.args(name).arg("device=cpu").args(one_model).args(words);
        command
    }

    /// A command whose files may have `blocks` × 512 bytes. A write past that fails as on a full
    /// disk if the process `survives`, and else kills it on the spot.
    pub fn limited(&self, blocks: usize, survives: bool, words: &str) -> Command {
        let (inner, trap) = (self.command(words), if survives { "trap '' XFSZ;" } else { "" });
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(format!("{trap} ulimit -c 0; ulimit -f {blocks}; exec \"$0\" \"$@\""));
        command.arg(inner.get_program()).args(inner.get_args()).current_dir(&self.folder);
        command.env("HALOGRAPH_CACHE", self.path("cache"));
        command
    }

    /// Standard output and standard error of a command that exits with `status`.
    pub fn exits(&self, status: i32, words: &str) -> (String, String) {
        let done = self.command(words).assert().code(status);
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        (text(&done.get_output().stdout), text(&done.get_output().stderr))
    }

    pub fn ok(&self, words: &str) -> (String, String) {
        self.exits(0, words)
    }

    pub fn json(&self, words: &str) -> Vec<Value> {
        json_lines(&self.ok(&format!("{words} --json")).0)
    }

    /// The last line of [`Sandbox::json`].
    pub fn last(&self, words: &str) -> Value {
        self.json(words).pop().unwrap()
    }

    /// Checks that the command exits with 2, has no results, and says all of `causes`.
    #[track_caller]
    pub fn refuses(&self, words: &str, causes: &[&str]) {
        let (results, remarks) = self.exits(2, words);
        let error = remarks.lines().last().unwrap();
        assert!(error.starts_with("error: ") && results.is_empty(), "{words}: {remarks}");
        assert!(causes.iter().all(|cause| error.contains(cause)), "{words}: {error}");
    }

    /// The tensors of a run's model file.
    pub fn tensors(&self, run: &str) -> BTreeMap<String, Vec<f32>> {
        let bytes = self.read(&format!("{run}/model.safetensors"));
        let file = SafeTensors::deserialize(&bytes).unwrap();
        file.iter().map(|(name, view)| (name.into(), floats(view.data()))).collect()
    }

    /// The data of an `.npy` file, whose header must have this type and this shape, such as `(3, 2)`.
    pub fn array(&self, name: &str, dtype: &str, shape: &str) -> Vec<u8> {
        let bytes = self.read(name);
        let (header, data) = bytes.strip_prefix(b"\x93NUMPY\x01\x00v\x00").unwrap().split_at(118);
        let plain = |text: &str| text.replace([' ', '\n'], "").replace(",)", ")");
        let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
        assert_eq!(plain(str::from_utf8(header).unwrap()), plain(&fields));
        data.into()
    }

    /// Writes `name`.npy, with at least two axes.
    pub fn save_array(&self, name: &str, dtype: &str, shape: &[usize], data: &[u8]) {
        let shape = Vec::from_iter(shape.iter().map(usize::to_string)).join(", ");
        let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
        let header = format!("{fields:117}\n");
        let bytes = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat();
        fs::write(self.path(&format!("{name}.npy")), bytes).unwrap();
    }

    /// Writes the `arrays` layout. An empty array is left out, except for the edges.
    pub fn save(&self, folder: &str, graph: &Graph) {
        fs::create_dir_all(self.path(folder)).unwrap();
        let write = |name: &str, dtype: &str, columns: usize, values: usize, data: Vec<u8>| {
            if values > 0 || name == "edge_index" {
                self.save_array(
                    &format!("{folder}/{name}"),
                    dtype,
                    &[values / columns, columns],
                    &data,
                );
            }
        };
        let x = graph.x.iter().flat_map(|value| value.to_le_bytes());
        write("x", "<f4", graph.width, graph.x.len(), x.collect());
        for (name, columns, values) in
            [("edge_index", 2, graph.edges.as_flattened()), ("y", 1, &graph.y)]
        {
            let data = values.iter().flat_map(|&value| (value as i64).to_le_bytes());
            write(name, "<i8", columns, values.len(), data.collect());
        }
        for (name, mask) in [("train", &graph.train), ("val", &graph.val), ("test", &graph.test)] {
            let data = mask.iter().map(|&flag| u8::from(flag));
            write(&format!("{name}_mask"), "|b1", graph.splits, mask.len(), data.collect());
        }
    }
}

/// Uniform from 0 to 1, and fixed by its arguments.
pub fn chance(stream: usize, at: usize) -> f64 {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(mix((stream as u64) << 32 | (at as u64 + 1)))) >> 11) as f64 / (1u64 << 53) as f64
}

/// The rows of what `predict` writes with these words.
pub fn predicted(sandbox: &Sandbox, words: &str) -> Vec<HashMap<String, String>> {
    sandbox.ok(&format!("predict {words} --out out.csv"));
    let text = sandbox.text("out.csv");
    let mut lines = text.lines().map(|line| line.split(',').map(String::from));
    let header = lines.next().unwrap();
    lines.map(|cells| header.clone().zip(cells).collect()).collect()
}

pub fn column(rows: &[HashMap<String, String>], name: &str) -> Vec<f64> {
    rows.iter().map(|row| row[name].parse().unwrap()).collect()
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[derive(Clone)]
pub struct Graph {
    pub edges: Vec<[usize; 2]>,
    pub x: Vec<f32>,
    pub width: usize,
    pub y: Vec<usize>,
    pub train: Vec<bool>,
    pub val: Vec<bool>,
    pub test: Vec<bool>,
    pub splits: usize,
}

impl Graph {
    /// Each class is a chain, and the features tell the class, with a little noise. Consecutive
    /// nodes differ in class, so a partition has to renumber them all.
    pub fn chains(nodes: usize) -> Graph {
        Graph::noisy(nodes, 0.5)
    }

    /// Chains whose features have noise in `0..noise`, beside a signal of 1.
    pub fn noisy(nodes: usize, noise: f32) -> Graph {
        let mut state = 1u32;
        let feature = |at: usize| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let signal = f32::from(at % FEATURES == at / FEATURES % CLASSES);
            signal + noise * (state >> 16) as f32 / 65536.0
        };
        let fourths = |of: &[usize]| (0..nodes).map(|node| of.contains(&(node % 4))).collect();
        Graph {
            edges: (CLASSES..nodes).map(|node| [node - CLASSES, node]).collect(),
            x: (0..nodes * FEATURES).map(feature).collect(),
            width: FEATURES,
            y: (0..nodes).map(|node| node % CLASSES).collect(),
            train: fourths(&[0, 1]),
            val: fourths(&[2]),
            test: fourths(&[3]),
            splits: 1,
        }
    }
}
