//! Every setting, defined once: its name, type, default, rule and help.

use std::path::PathBuf;
use std::time::Duration;

use halograph_graph::{
    BlankSource, Charset, ColumnKind, DateOrder, Mark, Normalization, Partitioner, Repeats,
    RowOrder,
};
use halograph_tensor::{Cell, Dtype, Precision};
use serde_json::Value;

use super::rule::{
    CharsetName, Choice, Column, Columns, Flag, Kinds, List, NON_NEGATIVE, Name, Or, POSITIVE,
    PROBABILITY, PathTo, Period, Real, Rule, SHARE, Size, TaskName, Time, Verbatim,
};
use super::values::{Effort, HistoryPlace, Jump, Mode, Scaler};
use crate::base::{Error, Result};
use crate::layers::Aggregator;
use crate::objectives::{Goal, Metric, PairScore};

/// A heading in the help, which also decides what a model file keeps and `predict` accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    Model,
    Preset,
    Training,
    Batches,
    Data,
    Links,
    Tables,
    Machine,
    Server,
}

/// One row of the table, with its type erased.
pub(crate) struct Setting {
    field: &'static str,
    pub group: Group,
    pub default: &'static str,
    pub help: &'static str,
    pub expects: fn() -> String,
    pub check: fn(&str) -> Result<()>,
    pub value: fn(&Config) -> Value,
}

impl Setting {
    pub fn name(&self) -> &'static str {
        name(self.field)
    }
}

fn name(field: &'static str) -> &'static str {
    field.trim_start_matches("r#")
}

fn parse<T>(field: &'static str, rule: impl Rule<T>, text: &str) -> Result<T> {
    rule.parse(text).filter(|_| !text.is_empty()).ok_or_else(|| {
        let name = name(field);
        let expects = rule.expects();
        Error::bad_input(match text {
            "" => format!("{name} needs a value: {expects}"),
            _ => format!("{name} cannot be `{text}`; it must be {expects}"),
        })
    })
}

macro_rules! settings {
    ($($part:ident: $struct:ident as $group:ident {
        $(#[doc = $help:literal] $field:ident: $type:ty = $default:literal, $rule:expr;)*
    })*) => {
        $(
            #[doc = concat!("The settings under ", stringify!($group), ".")]
            #[derive(Clone, Debug)]
            pub(crate) struct $struct {
                $(#[doc = $help] pub $field: $type,)*
            }
        )*

        /// The settings of one job, resolved and typed. Each part of a job takes the group that it reads.
        #[derive(Clone, Debug)]
        pub(crate) struct Config {
            $(pub $part: $struct,)*
        }

        impl Config {
            /// Parses the text that `given` has for each name, or else the default.
            pub(crate) fn parse<'a>(given: &dyn Fn(&str) -> Option<&'a str>) -> Result<Config> {
                Ok(Config {$($part: $struct {$($field: {
                    let field = stringify!($field);
                    parse(field, $rule, given(name(field)).unwrap_or($default))?
                },)*},)*})
            }
        }

        pub(crate) const TABLE: &[Setting] = &[$($(Setting {
            field: stringify!($field),
            group: Group::$group,
            default: $default,
            help: $help.trim_ascii(),
            expects: || Rule::<$type>::expects(&$rule),
            check: |text| parse::<$type>(stringify!($field), $rule, text).map(drop),
            value: |config| $rule.show(&config.$part.$field),
        },)*)*];
    };
}

/// No count is larger, as node ids are `u32`.
const MANY: usize = u32::MAX as usize;

settings! {
    architecture: Architecture as Model {
        /// The model. auto tries several, and is gcn beside a preset, weights or another setting under Model.
        model: String = "auto", Name("the name of a model");
        /// Layers that pass messages.
        num_layers: usize = "2", 1..=1024;
        /// The width of the hidden embeddings.
        hidden_channels: usize = "64", 1..=16384;
        /// The share of hidden values that training drops.
        dropout: f32 = "0.5", PROBABILITY;
        /// Apply dropout to the features too.
        drop_input: bool = "true", Flag;
        /// Apply batch norm after each hidden layer.
        batch_norm: bool = "false", Flag;
        /// Add a hidden layer's input to its output, where the widths agree.
        residual: bool = "false", Flag;
        /// Put a linear layer before and after the others.
        linear: bool = "false", Flag;
        /// Read out from every layer: joined, by their largest values, or weighed by an LSTM.
        jk: Option<Jump> = "none", Or("none", Choice(&[("cat", Jump::Cat), ("max", Jump::Max), ("lstm", Jump::Lstm)]));
        /// Attention heads in a hidden layer, each as wide as hidden_channels.
        hidden_heads: usize = "4", 1..=256;
        /// Attention heads in the last layer, which are averaged.
        out_heads: usize = "1", 1..=256;
        /// The share of the first embedding in each layer.
        alpha: f32 = "0.1", SHARE;
        /// The weights of layer l count ln(theta / l + 1).
        theta: f32 = "0.5", NON_NEGATIVE;
        /// Use one weight for the neighbours and for the first embedding.
        shared_weights: bool = "true", Flag;
        /// How neighbours are combined.
        aggregators: Vec<Aggregator> = "mean", List(Choice(&[
            ("sum", Aggregator::Sum),
            ("mean", Aggregator::Mean),
            ("min", Aggregator::Min),
            ("max", Aggregator::Max),
        ]));
        /// How each combination is scaled by the node's degree.
        scalers: Vec<Scaler> = "identity,amplification", List(Choice(&[
            ("identity", Scaler::Identity),
            ("amplification", Scaler::Amplification),
            ("attenuation", Scaler::Attenuation),
        ]));
        /// The weight of the penalty that keeps histories close to fresh values.
        lipschitz: f32 = "0", NON_NEGATIVE;
        /// The models of a blend, each with its settings, as in tabular:num_layers=5:aggregators=mean+max.
        members: Vec<String> = "none", Columns { word: "none", expects: "models with commas" };
        /// Recurrent layers that turn each node's sequence, x_seq, into features.
        encoder: Option<Cell> = "none", Or("none", Choice(&[
            ("lstm", Cell::Lstm),
            ("gru", Cell::Gru),
            ("rnn_tanh", Cell::Tanh),
            ("rnn_relu", Cell::Relu),
        ]));
        /// The width of the encoder's state.
        encoder_hidden: usize = "64", 1..=16384;
        /// The encoder's layers.
        encoder_layers: usize = "1", 1..=64;
        /// Read each sequence backwards too.
        encoder_bidirectional: bool = "false", Flag;
        /// The width that an LSTM encoder projects its state to; 0 is no projection.
        encoder_proj: usize = "0", 0..=16384;
    }
    preset: PresetSettings as Preset {
        /// Start from the settings that GNNAutoScale published for this data set.
        dataset: Option<String> = "none", Or("none", Name("the name of a preset"));
        /// Without DATA, read the folder in here that is named as `dataset` is.
        root: Option<PathBuf> = "none", Or("none", PathTo("a folder"));
    }
    training: TrainingSettings as Training {
        /// The halo's gradients are dropped, delivered late or exact; full has no batches.
        mode: Mode = "gas", Choice(&[
            ("gas", Mode::Gas),
            ("deferred", Mode::Deferred),
            ("exact", Mode::Exact),
            ("full", Mode::Full),
        ]);
        /// Epochs in a run; 0 scores and saves the starting weights.
        epochs: usize = "200", 0..=MANY;
        /// Adam's learning rate.
        lr: f32 = "0.01", NON_NEGATIVE;
        /// Weight decay of most tensors.
        reg_weight_decay: f32 = "5e-4", NON_NEGATIVE;
        /// Weight decay of the others, usually the last layer's.
        nonreg_weight_decay: f32 = "0", NON_NEGATIVE;
        /// Clip the norm of all gradients together to this.
        grad_norm: Option<f32> = "none", Or("none", POSITIVE);
        /// End each epoch after this many batches.
        max_steps: Option<usize> = "none", Or("none", 1..=MANY);
        /// The share of edges that each training batch drops.
        edge_dropout: f32 = "0", PROBABILITY;
        /// End a run after this many epochs without a better validation score.
        patience: Option<usize> = "none", Or("none", 1..=MANY);
        /// The score that is reported and chooses the best epoch; auto is the task's own.
        metric: Option<Metric> = "auto", Or("auto", Choice(Metric::NAMED));
        /// The probability from which a label, or the second of two classes, is predicted.
        threshold: Option<f32> = "none", Or("none", Real("above 0 and below 1", |x| x > 0.0 && x < 1.0));
        /// How many candidates model=auto tries, and for how long.
        effort: Effort = "normal", Choice(&[("quick", Effort::Quick), ("normal", Effort::Normal), ("high", Effort::High)]);
        /// Print the epochs whose number is a multiple of this.
        log_every: usize = "1", 1..=MANY;
        /// Train this many times, and report the mean scores.
        runs: usize = "1", 1..=10_000;
        /// The seed of the first run; each further run adds 1.
        seed: u64 = "0", 0..=u64::MAX;
        /// Start from these tensors: a model file, or a PyTorch state dict in safetensors.
        weights: Option<PathBuf> = "none", Or("none", PathTo("a file"));
        /// Also save the model after every so many epochs, as model_epoch_N.safetensors.
        save_every: Option<usize> = "none", Or("none", 1..=MANY);
    }
    batches: BatchSettings as Batches {
        /// Parts to cut the graph into.
        num_parts: Option<usize> = "auto", Or("auto", 1..=MANY);
        /// Parts in a batch.
        batch_size: Option<usize> = "auto", Or("auto", 1..=MANY);
        /// What cuts the graph; auto takes METIS where that fits in memory.
        partitioner: Partitioner = "auto", Choice(&[
            ("auto", Partitioner::Auto),
            ("metis", Partitioner::Metis),
            ("streaming", Partitioner::Streaming),
            ("random", Partitioner::Random),
        ]);
    }
    data: DataSettings as Data {
        /// Keep edges one-way, and do not add their reverses.
        directed: bool = "false", Flag;
        /// What the weights of an edge's repeats become; auto is sum for tables and weighted arrays, and else max.
        repeats: Option<Repeats> = "auto", Or("auto", Choice(Repeats::NAMED));
        /// Add self-loops. The default is the model's.
        r#loop: bool = "true", Flag;
        /// Scale edges to D^-1/2 A D^-1/2. The default is the model's.
        norm: bool = "true", Flag;
        /// Scale each row to sum to 1, or each column to mean 0 and deviation 1, or make it normal by rank.
        normalize_features: Normalization = "none", Choice(&[
            ("none", Normalization::None),
            ("row", Normalization::Row),
            ("standard", Normalization::Standard),
            ("rank", Normalization::Rank),
        ]);
        /// Give each node its degree, and a summary of its edges' columns by direction. The default is the model's.
        edge_features: bool = "false", Flag;
        /// Give each node the outputs of boosted trees on its row, which never saw its own label.
        trees: bool = "false", Flag;
        /// What to learn; auto tells it from the shape and values of the labels. link and embed need none.
        task: Option<Goal> = "auto", Or("auto", TaskName);
        /// Which of the data's splits to use, from 0; auto takes the next in each run.
        split: Option<usize> = "auto", Or("auto", 0..=MANY);
    }
    links: LinkSettings as Links {
        /// Keep validation and test edges out of training; without that, the last epoch is the model.
        hold_out: bool = "true", Flag;
        /// Learn a row for each id; auto does for lightgcn, for two types, and without features.
        learn_ids: Option<bool> = "auto", Or("auto", Flag);
        /// Adam's learning rate for those rows.
        id_lr: f32 = "0.1", NON_NEGATIVE;
        /// What the cosine of two nodes is divided by in their score.
        temperature: f32 = "0.1", Real("from 0.01 to 10", |x| (0.01..=10.0).contains(&x));
        /// What ln(1 + degree) of each end counts for in a score.
        popularity: f32 = "0.6", Real("from 0 to 2", |x| (0.0..=2.0).contains(&x));
        /// The random targets that a source is compared with in an epoch.
        negatives: usize = "512", 2..=4096;
        /// The k of Recall@k and NDCG@k.
        cutoff: usize = "20", 1..=MANY;
    }

    tables: TableSettings as Tables {
        /// The table of edges. With it, DATA may be left out.
        edges: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// The table of nodes.
        nodes: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// What `halograph info DATA --schema` printed, with any corrections.
        schema: Option<PathBuf> = "auto", Or("auto", PathTo("a file of TOML"));
        /// The column of each edge's source.
        source: Option<String> = "auto", Column;
        /// The column of each edge's target.
        target: Option<String> = "auto", Column;
        /// The column of each edge's weight.
        weight: Option<String> = "auto", Column;
        /// For links: the column of each edge's time, by which the latest are held out.
        time: Option<String> = "auto", Column;
        /// The column of each node's id; none numbers the rows from 0.
        id: Option<String> = "auto", Column;
        /// What to predict.
        label: Vec<String> = "auto", Columns { word: "auto", expects: "columns with commas, a table, none" };
        /// What to predict it from; auto is every other column.
        features: Vec<String> = "auto", Columns { word: "auto", expects: "columns with commas, and a table, .npy or .json" };
        /// Columns that are not to be used.
        ignore: Vec<String> = "none", Columns { word: "none", expects: "columns with commas" };
        /// What single columns hold.
        kinds: Vec<(String, ColumnKind)> = "auto", Kinds;
        /// More cells that mean no label.
        unlabelled: Vec<String> = "auto", Columns { word: "auto", expects: "cells with commas" };
        /// The column that says train, val or test.
        split_column: Option<String> = "auto", Column;
        /// The ids of the training nodes.
        train_ids: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// The ids of the validation nodes.
        val_ids: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// The ids of the test nodes.
        test_ids: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// For links: the validation edges.
        val_edges: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// For links: the test edges, which never join the graph.
        test_edges: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// The sources and targets that predict scores.
        pairs: Option<PathBuf> = "none", Or("none", PathTo("a table"));
        /// The ids that predict answers with --top or --similar; auto is all.
        sources: Option<PathBuf> = "auto", Or("auto", PathTo("a table"));
        /// The decimal mark of text such as 1.234, where its column does not show it.
        decimal: Option<Mark> = "auto", Or("auto", Choice(Mark::NAMED));
        /// The order in dates such as 01/02/2024, where their column does not show it.
        dates: Option<DateOrder> = "auto", Or("auto", Choice(DateOrder::NAMED));
        /// The character set of text files without a byte-order mark; auto is UTF-8.
        charset: Option<Charset> = "auto", Or("auto", CharsetName);
        /// Nodes are named by the positions of their rows, counted from this.
        first_row: Option<usize> = "auto", Or("auto", 0..=1);
        /// The rows of a file without ids follow the table of nodes, or the ascending ids.
        row_order: Option<RowOrder> = "auto", Or("auto", Choice(&[("nodes", RowOrder::Nodes), ("ids", RowOrder::Ids)]));
        /// Sources and targets are two types of node, each with its own ids.
        bipartite: Option<bool> = "auto", Or("auto", Flag);
        /// An edge without a source is left out, or has that of the row above.
        blank_source: Option<BlankSource> = "auto", Or("auto", Choice(&[("skip", BlankSource::Skip), ("above", BlankSource::Above)]));
        /// In a database: the table whose rows are the links to predict.
        link: Option<String> = "none", Or("none", Verbatim("a table"));
        /// In a database: a table with an entity's key, a time, and for training a label.
        questions: Option<PathBuf> = "none", Or("none", PathTo("a table"));
        /// Makes the questions and their labels from a database, as in count(orders) = 0.
        ask: Option<String> = "none", Or("none", Verbatim("AGGREGATE(TABLE[.COLUMN] [where CONDITION]) [COMPARISON]"));
        /// The table whose rows the questions are about.
        r#for: Option<String> = "auto", Or("auto", Verbatim("a table, or TABLE.COLUMN that refers to one"));
        /// The time after each question that ask looks at.
        within: Option<Duration> = "none", Or("none", Period);
        /// The time at which predict asks about every entity.
        at: Option<String> = "auto", Or("auto", Verbatim("a date, perhaps with a time"));
        /// The keys of a database's tables.
        keys: Vec<String> = "auto", Columns { word: "auto", expects: "TABLE.COLUMN with commas" };
        /// What columns of a database refer to.
        references: Vec<String> = "auto", Columns { word: "auto", expects: "TABLE.COLUMN:TABLE with commas" };
        /// The columns that say when the rows of a database's tables came to be.
        times: Vec<String> = "auto", Columns { word: "auto", expects: "TABLE.COLUMN or TABLE.none with commas" };
    }
    machine: MachineSettings as Machine {
        /// Where to compute; auto takes a GPU if there is one.
        device: String = "auto", Name("auto, cpu, -1, cuda, cuda:N or N");
        /// Threads on the CPU; auto is one for each core.
        threads: Option<usize> = "auto", Or("auto", 1..=1024);
        /// The most resident memory to use; auto is what the machine or container has free.
        memory: Option<u64> = "auto", Or("auto", Size);
        /// What matrix products round their factors to; tf32 needs a GPU, and bf16 a GPU or AVX-512 BF16.
        precision: Precision = "f32", Choice(&[
            ("f32", Precision::F32),
            ("tf32", Precision::Tf32),
            ("bf16", Precision::Bf16),
        ]);
        /// How histories are stored; bf16 and int8 take a half and a quarter of the memory.
        history_dtype: Dtype = "f32", Choice(&[
            ("f32", Dtype::F32),
            ("bf16", Dtype::Bf16),
            ("int8", Dtype::Int8),
        ]);
        /// Where a run on a GPU stores its histories.
        history_place: HistoryPlace = "auto", Choice(&[
            ("auto", HistoryPlace::Auto),
            ("device", HistoryPlace::Device),
            ("host", HistoryPlace::Host),
        ]);
    }
    server: ServerSettings as Server {
        /// The most new nodes in a batch.
        max_batch: usize = "256", 1..=65_536;
        /// The longest that a batch waits for requests that have begun to arrive.
        max_delay: Duration = "2ms", Time;
        /// The largest body of a request.
        max_body: u64 = "4MiB", Size;
        /// The most requests at one time.
        max_queue: usize = "512", 1..=65_536;
        /// The time that a client has for its headers, for its body, and to go on reading.
        timeout: Duration = "30s", Time;
        /// The most edges that a request for rows may read before it moves to the slow lane.
        max_work: usize = "250000", 1..=usize::MAX;
    }
}

impl Config {
    /// Whether it learns from the edges, and not from labels.
    pub(crate) fn is_of_links(&self) -> bool {
        self.data.task.map_or(self.tables.link.is_some(), |goal| goal.task().is_none())
    }
}

impl LinkSettings {
    pub(crate) fn score(&self) -> PairScore {
        PairScore { scale: self.temperature.recip(), popularity: self.popularity }
    }
}
