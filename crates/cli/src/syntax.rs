//! The commands and their options. The doc comments in here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, CommandFactory, Parser};
use clap_complete::Shell;
use halograph::Settings;

const EXAMPLES: &str = "\
Examples:
  halograph train demo --out runs/first
  halograph train edges=edges.csv nodes=accounts.csv label=risk
  halograph predict runs/first --out predictions.csv
  halograph serve runs/first
  halograph info runs/first

Exit status: 0 done; 2 bad arguments, settings or data; 1 any other failure;
130 Ctrl-C; 143 SIGTERM.";

/// Trains and serves graph neural networks on large graphs, with historical embeddings
#[derive(Parser)]
#[command(name = "halograph", version, after_help = EXAMPLES, max_term_width = 100)]
#[command(args_override_self = true)]
pub enum Command {
    Train(Train),
    Predict(Predict),
    Serve(Serve),
    Import(Import),
    Info(Info),
    Cache(Cache),
    Completions(Completions),
}

const TRAIN: &str = "\
Each epoch prints its scores, of which Final is the test score at the best validation score so far.

Ctrl-C stops after the current epoch and keeps the best model so far. After that, a kill or a full
disk, --resume ends with the same results as an unbroken run. Imported tables and partitions are
kept in your cache folder, or in HALOGRAPH_CACHE if that is set.

Examples:
  halograph train demo
  halograph train edges=edges.csv nodes=accounts.csv label=risk
  halograph train shop.sqlite ask='count(orders) = 0' for=customers within=90d
  halograph train edges=visits.csv task=link
  halograph train dataset=cora root=data runs=10
  halograph train graph.npz num_layers=3 --hidden-channels 256 --out runs/wide --json
  halograph train data/arxiv --config gcn.yaml dataset=arxiv model.params.arxiv.lr=0.1
  halograph train data/products memory=1GiB --plan
  halograph train --resume --out runs/wide

Give a setting as hidden_channels=256 or as --hidden-channels 256. It wins over the config file,
which wins over the preset, which wins over the defaults below.";

/// Trains a model, and keeps the weights of its best validation epoch
#[derive(Args)]
#[command(override_usage = "halograph train DATA [SETTINGS] [OPTIONS]")]
#[command(after_help = format!("{TRAIN}\n\n{}", Settings::help()))]
pub struct Train {
    /// A folder, .zip or workbook of tables (CSV, Parquet, JSON Lines, .xlsx, Arrow); a folder of
    /// .npy arrays named as in PyG (edge_index, x, y, train_mask, ...) or one .npz of them; a
    /// benchmark as it is downloaded; a folder with three graphs in train/, val/ and test/; the
    /// output of `halograph import`; a database: a folder of several tables, an SQLite file or a
    /// postgresql:// address; or `demo`, a small generated graph. With edges=FILE, or with
    /// dataset=NAME root=DIR, it may be left out
    pub data: Option<PathBuf>,
    // Only so that the error can say how two tables are given.
    #[arg(hide = true)]
    pub second_path: Option<PathBuf>,
    /// Settings in flat TOML, or a model's .yaml file from PyGAS
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// The run's folder. Without it, a new one under runs/. A run is never overwritten
    #[arg(long, value_name = "RUN")]
    pub out: Option<PathBuf>,
    /// Continue the run in RUN, or start it if there is none. DATA and the settings may be left
    /// out. A larger `epochs` extends the run
    #[arg(long)]
    pub resume: bool,
    /// Print the batches, the memory and the disk space of the job, and train nothing
    #[arg(long)]
    pub plan: bool,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

const PREDICT: &str = "\
SETTINGS are those under Batches, Tables and Machine in `halograph train --help`. All others come
from the model file.

Examples:
  halograph predict runs/first --out predictions.csv
  halograph predict runs/risk edges=june/edges.csv nodes=june/accounts.csv --out june.parquet
  halograph predict runs/visits --top 20 --out best.csv
  halograph predict runs/visits pairs=candidates.csv --out scored.csv
  halograph predict runs/first new_graph.npz --out embeddings.npy --embeddings device=cpu";

/// Applies a trained model to every node, and writes the rows in the order of the data's nodes
#[derive(Args)]
#[command(override_usage = "halograph predict RUN [DATA] --out FILE [SETTINGS] [OPTIONS]")]
#[command(after_help = PREDICT)]
pub struct Predict {
    /// A run's folder, or its model file
    pub run: PathBuf,
    /// A data set with the same features. Without it, the data that RUN was trained on. Of a
    /// folder with train/, val/ and test/, the graph in test/
    pub data: Option<PathBuf>,
    /// A .csv or .parquet with the columns id, prediction, probability and probability_CLASS, or
    /// an .npy of predictions. Several labels or targets get a column each; a number has no
    /// probability
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// Write the N x C logits instead, as .npy
    #[arg(long, conflicts_with = "embeddings")]
    pub logits: bool,
    /// Write the last hidden embeddings instead, as .npy. A model of links writes its output, also as a table
    #[arg(long)]
    pub embeddings: bool,
    /// Add the three columns and the three neighbours that tell most for each row, with their effects
    #[arg(long, conflicts_with_all = ["logits", "embeddings"])]
    pub explain: bool,
    /// Of a model of links: write each source's K best targets that it is not linked to, with the
    /// columns source, target, rank, score and basis
    #[arg(long, value_name = "K", conflicts_with_all = ["logits", "embeddings", "explain"])]
    pub top: Option<usize>,
    /// Of a model of links: write the K nodes of its type that are most like each, in the same columns
    #[arg(long, value_name = "K", conflicts_with_all = ["logits", "embeddings", "explain", "top"])]
    pub similar: Option<usize>,
}

const SERVE: &str = r#"It prints the model's URL once that can answer, and /openapi.json describes the model's rows. With
HALOGRAPH_TOKEN set, requests must have the header `Authorization: Bearer TOKEN`. When RUN gets a
newly trained model, that takes over. SIGTERM and Ctrl-C finish the requests in flight.

Examples:
  halograph serve runs/first --live graph
  curl localhost:8000/v1/predict -d '{"nodes": [{"id": "new", "age": 31}],
                                      "edges": [{"source": "new", "target": "u7"}]}'
  curl localhost:8000/v1/rows --json '{"edges": [{"source": "u3", "target": "u7"}]}'

SETTINGS are those below, and those under Batches, Tables and Machine in `halograph train --help`."#;

/// Answers over HTTP for stored and new rows, in plain JSON and in the Open Inference Protocol
#[derive(Args)]
#[command(override_usage = "halograph serve RUN [DATA] [SETTINGS] [OPTIONS]")]
#[command(after_help = format!("{SERVE}\n\n{}", halograph_serve::help()))]
pub struct Serve {
    /// A run's folder, or its model file
    pub run: PathBuf,
    /// A data set with the same features. Without it, the data that RUN was trained on
    pub data: Option<PathBuf>,
    /// Takes changes at /v1/rows, and keeps the graph in this folder, which begins as a copy of DATA
    #[arg(long, value_name = "DIR")]
    pub live: Option<PathBuf>,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// 0 takes any that is free
    #[arg(long, default_value_t = 8000)]
    pub port: u16,
    /// The model's name in the routes. Without it, RUN's name
    #[arg(long)]
    pub name: Option<String>,
}

const IMPORT: &str = "\
Of the SETTINGS, `directed` and `repeats` shape the edges, and `memory` bounds the peak resident
memory. Tables also take `task`, `seed` and those under Tables in `halograph train --help`.

`train` needs no import: it does the same by itself, in your cache folder. Import to choose the
disk, or to share the result.

Examples:
  halograph import data/products --out /big/products memory=1GiB
  halograph train /big/products dataset=products memory=1GiB";

/// Cleans and sorts a data set once, into a folder that every command takes as DATA
#[derive(Args)]
#[command(override_usage = "halograph import SOURCE --out DIR [SETTINGS]", after_help = IMPORT)]
pub struct Import {
    /// A data set, as for `halograph train`
    pub source: Option<PathBuf>,
    /// A new or empty folder. It needs nothing of SOURCE afterwards, and can be moved
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
}

const INFO: &str = "\
The SETTINGS `directed`, `repeats`, `task`, `split`, `seed` and those under Tables apply to a data
set as in training.

Examples:
  halograph info data/cora
  halograph info edges=edges.csv nodes=accounts.csv label=risk --schema > schema.toml
  halograph info runs/first --json
  halograph info cuda";

/// Describes a data set, a run or a GPU
#[derive(Args)]
#[command(override_usage = "halograph info PATH [SETTINGS] [OPTIONS]", after_help = INFO)]
pub struct Info {
    /// A data set, a run's folder, a model file, or `cuda` or `cuda:N` for a GPU. With edges=FILE
    /// it may be left out
    pub path: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Print how tables are read, as TOML with a comment on each guess. Of a run, print what it
    /// has stored. The setting schema=FILE takes that back, with any corrections
    #[arg(long, conflicts_with = "json")]
    pub schema: bool,
}

const CACHE: &str = "\
HALOGRAPH_CACHE moves the folder, and HALOGRAPH_CACHE_SIZE sets its size, which is 20GiB. Past that,
a job drops what was used least recently. The latest import does not count.";

/// Lists what the cache holds: imported data and partitions. No run needs any of it
#[derive(Args)]
#[command(after_help = CACHE)]
pub struct Cache {
    /// Remove all that no job is using
    #[arg(long)]
    pub clear: bool,
}

const COMPLETIONS: &str = r#"Examples:
  eval "$(halograph completions bash)"     # in ~/.bashrc
  eval "$(halograph completions zsh)"      # in ~/.zshrc
  halograph completions fish | source      # in ~/.config/fish/config.fish"#;

/// Prints the script that lets a shell complete commands, options and settings
#[derive(Args)]
#[command(after_help = COMPLETIONS)]
pub struct Completions {
    pub shell: Shell,
}

impl Completions {
    /// Settings are offered in their spelling as options, such as `--hidden-channels`.
    pub fn script(&self) -> String {
        let with_settings = |command: clap::Command| {
            if ["cache", "completions"].contains(&command.get_name()) {
                return command;
            }
            let takes = |&(name, of_server): &(&str, bool)| {
                let is_option = command.get_arguments().any(|option| option.get_id() == name);
                !is_option && (!of_server || command.get_name() == "serve")
            };
            let option =
                |(name, _): (&'static str, _)| clap::Arg::new(name).long(name.replace('_', "-"));
            let options = Vec::from_iter(Settings::names().filter(takes).map(option));
            command.args(options)
        };
        let mut command = Command::command().mut_subcommands(with_settings);
        let mut script = Vec::new();
        if self.shell == Shell::Zsh {
            script.extend(b"(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n");
        }
        clap_complete::generate(self.shell, &mut command, "halograph", &mut script);
        String::from_utf8_lossy(&script).into()
    }
}
