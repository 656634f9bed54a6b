//! `report.html`: one page about a run, which has no script and loads nothing.

mod breakdown;
mod chart;
mod curves;
mod diagram;
mod html;
mod links;
mod quality;

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use halograph_graph::Dataset;

pub(crate) use self::breakdown::ScoredSet;
use self::curves::Curves;
use self::diagram::diagram;
use self::html::{Text, bars, figures, list, section, table, tiles, wrapping_table};
pub(crate) use self::links::Sample;
use crate::base::file::write_atomically;
use crate::base::{Bytes, Epoch, Result, figure};
use crate::checkpoint::Checkpoint;
use crate::train::Summary;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) const FILE_NAME: &str = "report.html";

/// What only the process that trains can know.
pub(crate) struct Report {
    /// What the data is called, and the command that repeats the run.
    pub name: String,
    pub command: String,
    /// The data's sizes, and each decision about it.
    pub data: Vec<String>,
    pub plan: Vec<String>,
    /// The picture of a database.
    diagram: String,
    /// Of the best model so far, if this process found it.
    pub breakdown: Option<ScoredSet>,
    /// A warning for each column that gives the label away.
    pub leaks: Vec<String>,
    pub search: Option<SearchReport>,
    /// Of a model of links.
    pub samples: Vec<Sample>,
    pub chosen: Option<Arc<Chosen>>,
    pub started: Instant,
    pub times: Times,
}

/// This process's epochs, and their seconds of training and of evaluating.
#[derive(Clone, Copy, Default)]
pub(crate) struct Times {
    epochs: usize,
    seconds: [f64; 2],
}

impl Times {
    pub fn count(&mut self, epoch: &Epoch) {
        self.epochs += 1;
        self.seconds[0] += epoch.train_seconds;
        self.seconds[1] += epoch.eval_seconds;
    }
}

/// The candidate of `model=auto` that a model of links trains on from. The report has its curves.
#[derive(Debug)]
pub(crate) struct Chosen {
    pub summary: Summary,
    /// Of its best model.
    pub run: usize,
    pub epoch: usize,
    pub metrics: PathBuf,
    pub search: SearchReport,
    pub command: String,
}

/// What `model=auto` has found.
#[derive(Debug)]
pub(crate) struct SearchReport {
    /// Each candidate's name, scores and epochs, and whether it is in the model.
    pub candidates: Vec<Vec<String>>,
    /// What became of them, and whether the graph helps.
    pub conclusions: Vec<String>,
    /// How much worse the validation score is when a column is shuffled, from the most.
    pub importances: Vec<(String, f64)>,
}

impl SearchReport {
    fn sections(&self, metric: &str) -> String {
        let candidates = wrapping_table(
            &["Candidate", "Validation", "Test", "Epochs", "Used"],
            self.candidates.clone(),
        );
        let lead = format!(
            "How much worse the validation {metric} is when one column is shuffled among all nodes. Columns that tell the same stand in for each other."
        );
        section(
            "What was tried",
            "The test scores chose nothing. The learning curves are those of the best candidate that is used.",
            &(list(&self.conclusions) + &candidates),
        ) + &section("Which columns matter", &lead, &bars(&self.importances))
    }
}

impl Report {
    /// For a job that `started` then, on `graphs` of these `sizes`.
    pub fn new(model: &Checkpoint, sizes: String, graphs: &[Dataset], started: Instant) -> Self {
        let decisions =
            graphs.iter().flat_map(|graph| graph.notes.iter().chain(&graph.remarks.warnings));
        let database = graphs[0].remarks.census.as_ref().zip(graphs[0].schema.types());
        Report {
            diagram: database
                .map_or(String::new(), |(census, types)| diagram(&census.tables, &types.names)),
            name: model.data_name().display().to_string(),
            command: model.config.command(&model.data),
            data: [sizes].into_iter().chain(decisions.cloned()).collect(),
            plan: Vec::new(),
            breakdown: None,
            leaks: Vec::new(),
            search: None,
            samples: Vec::new(),
            chosen: None,
            started,
            times: Times::default(),
        }
    }

    /// `model` is the best of all, from a run of so many `epochs`.
    pub fn write(
        &self,
        summary: &Summary,
        model: &Checkpoint,
        epochs: usize,
        metrics: &Path,
    ) -> Result<()> {
        let chosen = self.chosen.as_deref();
        let (model, epochs, metrics) = match chosen {
            Some(it) => (
                &Checkpoint { run: it.run, epoch: it.epoch, ..model.clone() },
                it.summary.epochs[it.run],
                &*it.metrics,
            ),
            None => (model, epochs, metrics),
        };
        let search = chosen.map(|it| &it.search).or(self.search.as_ref());
        let command = chosen.map_or(&self.command, |it| &it.command);
        write_atomically(&summary.folder.join(FILE_NAME), |file| {
            let curves = Curves::read(metrics, model.run, epochs, model.epoch)?;
            let metric = summary.metric_name();
            let sections = [
                headline(summary, model, epochs),
                section("Likely leaks", "", &list(&self.leaks)),
                summary.ranking.as_ref().map_or_else(|| baselines(summary), links::scores),
                links::samples(&self.samples),
                search.map_or(String::new(), |search| search.sections(&metric)),
                section(
                    "Learning curves",
                    "The dashed line marks the best epoch.",
                    &figures(curves.learning(&metric, model.epoch)),
                ),
                self.breakdown
                    .as_ref()
                    .map_or(String::new(), |it| it.sections(model.schema.labels.as_ref())),
                section(
                    "Staleness",
                    "How far each history was from fresh values. If this stays large and mode=exact scores higher, lower lr or use larger batches.",
                    &figures(curves.staleness(model.epoch)),
                ),
                section(
                    "Tables",
                    "An arrow leads from a table to one that it refers to.",
                    &self.diagram,
                ),
                section("Data", "", &list(&self.data)),
                section("Parts, batches and halo", "", &list(&self.plan)),
                section(
                    "Time and memory",
                    "Of the process that wrote this page.",
                    &self.costs(summary),
                ),
                section("To repeat the run", "", &format!("<pre>{}</pre>", Text(command))),
            ];
            let title = Text(format!(
                "{} on {}",
                if search.is_some() { "auto" } else { &model.config.architecture.model },
                self.name
            ));
            let style = include_str!("style.css");
            let version = env!("CARGO_PKG_VERSION");
            let body = sections.concat();
            write!(
                file,
                "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
                 <meta name=viewport content='width=device-width,initial-scale=1'>\n\
                 <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
                 <title>{title}</title>\n<style>\n{style}</style>\n\
                 <main><h1>{title}</h1>\n{body}<footer>halograph {version}</footer></main></html>\n"
            )
        })
    }

    fn costs(&self, summary: &Summary) -> String {
        let all = self.started.elapsed().as_secs_f64();
        let [training, evaluating] = self.times.seconds;
        let row = |name: &str, seconds: f64, epochs: usize| {
            let each = if epochs > 0 {
                format!("{:.4} s", seconds / epochs as f64)
            } else {
                String::new()
            };
            vec![name.into(), format!("{seconds:.2} s"), each]
        };
        let peak = summary.peak_rss_bytes.map(|bytes| {
            vec!["Peak resident memory".into(), Bytes(bytes).to_string(), String::new()]
        });
        let rows = [
            row("Reading, partitioning and saving", all - training - evaluating, 0),
            row("Training", training, self.times.epochs),
            row("Inference and scoring", evaluating, self.times.epochs),
        ];
        table(&["", "In all", "For an epoch"], rows.into_iter().chain(peak))
    }
}

fn baselines(summary: &Summary) -> String {
    let row = |name: &str, val, test| vec![name.to_owned(), figure(val), figure(test)];
    let others = summary.baselines.iter().map(|it| row(it.name, it.val, it.test));
    let rows = [row("this model", summary.val, summary.test)].into_iter().chain(others);
    section(
        "Baselines",
        "",
        &wrapping_table(&[&summary.metric.to_string(), "Validation", "Test"], rows),
    )
}

fn headline(summary: &Summary, model: &Checkpoint, epochs: usize) -> String {
    let spread = summary
        .test_std
        .filter(|_| summary.runs > 1)
        .map_or(String::new(), |it| format!(" ± {it:.4}"));
    let figures = tiles(&[
        (figure(summary.test) + &spread, &format!("test {}", summary.metric_name())),
        (figure(summary.val), &format!("validation {}", summary.metric_name())),
        (format!("{} of {epochs}", model.epoch), "best epoch"),
        (model.parameters().to_string(), "parameters"),
    ]);
    let runs = (summary.runs > 1).then(|| {
        format!(
            "These scores are means over {} runs. All below is of the best, run {}. ",
            summary.runs, model.run
        )
    });
    let stopped = summary.stopped.then(|| "Training was stopped before its end.".to_string());
    let remarks = String::from_iter([runs, stopped].into_iter().flatten());
    format!("{figures}<p>{}</p>\n", Text(remarks))
}
