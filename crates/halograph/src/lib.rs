//! Trains graph neural networks on large graphs, with historical embeddings.
//!
//! The graph is cut into parts, and a batch is a few of them. A batch computes its own nodes, and
//! reads their neighbours outside it, the halo, from a [`History`] of each layer. So no edge is
//! dropped, and a batch needs one hop of the graph whatever the depth of the model. The method is
//! GNNAutoScale (Fey et al. 2021).
//!
//! [`train`], [`predict`], [`import`] and [`info`] do what the commands of the same names do. A
//! [`Network`] is a model with its weights, to save, load and inspect.
//!
//! ```
//! use std::ops::ControlFlow;
//! use halograph::{PredictJob, TrainJob};
//!
//! # let folder = tempfile::tempdir()?;
//! # let folder = folder.path();
//! let mut job = TrainJob::default();
//! job.data = Some("demo".into());
//! job.out = Some(folder.join("run"));
//! job.settings.set("epochs", "20")?;
//! # job.settings.set("mode", "full")?.set("device", "cpu")?;
//! let summary = halograph::train(&job, |_| ControlFlow::Continue(()))?;
//! assert!(summary.test > Some(0.5));
//!
//! let job = PredictJob::new(summary.folder, folder.join("predictions.csv"));
//! # let mut job = job;
//! # job.settings.set("device", "cpu")?;
//! halograph::predict(&job, |_| {})?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | For | See |
//! |---|---|
//! | Saying how a job runs, and following it | [`Settings`], [`schema()`], [`plan()`], [`Event`], [`Error`] |
//! | Model files | [`Network`], [`StateDict`] |
//! | A model of your own | [`nn`] |
//! | PyTorch's recurrent layers | [`nn::rnn`] |
//! | Parts for your own programs | [`History`], [`BatchCollector`], [`Tensor`], [`Device`] |
//!
//! Only what these pages show is stable. Hidden items serve the command and the Python package,
//! and may change in any release.

mod base;
#[doc(hidden)]
pub mod bindings;
mod checkpoint;
mod collector;
mod config;
mod download;
mod engine;
mod formats;
mod history;
mod import;
mod info;
mod layers;
mod models;
pub mod nn;
mod objectives;
mod plan;
mod predict;
mod ranking;
#[doc(hidden)]
pub mod serving;
mod settings;
mod setup;
mod train;
mod trees;

pub use base::cache::cache;
#[doc(hidden)]
pub use base::cluster;
pub use base::{Device, Epoch, Error, Event, Info, Result, Tensor};
pub use checkpoint::{Network, checkpoint_name};
pub use collector::{BatchCollector, BatchView, Element, ElementType, Sample};
pub use formats::StateDict;
#[doc(no_inline)]
pub use half::f16;
pub use history::History;
pub use import::import;
pub use info::{info, schema};
pub use objectives::Loss;
pub use predict::{Output, PredictJob, predict};
pub use settings::Settings;
pub use train::{Summary, TrainJob, plan, train};
