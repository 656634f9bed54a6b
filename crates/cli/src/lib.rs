//! The `halograph` command: arguments in, lines out. The work is all the library's.
//!
//! This is a library so that the Python package can hold the command too. It has no stable interface.

mod args;
mod bars;
mod console;
mod interrupt;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;

use std::ffi::OsString;
use std::ops::ControlFlow;

use halograph::cluster::Cluster;
use halograph::{Event, TrainJob};
use halograph_serve::Signal;

use crate::args::Command;
use crate::console::Console;

/// Why the command did not finish.
enum Failure {
    BadInput(String),
    Other(String),
    Interrupted(String),
}

impl Failure {
    fn status(&self) -> u8 {
        match self {
            Failure::Other(_) => 1,
            Failure::BadInput(_) => 2,
            Failure::Interrupted(_) => interrupt::status(),
        }
    }

    fn cause(&self) -> &str {
        let (Failure::BadInput(cause) | Failure::Other(cause) | Failure::Interrupted(cause)) = self;
        cause
    }
}

impl From<halograph::Error> for Failure {
    fn from(error: halograph::Error) -> Failure {
        let kind = if error.is_bad_input() { Failure::BadInput } else { Failure::Other };
        kind(error.to_string())
    }
}

/// Runs the `words` after the program's name, and gives the exit status. Call it once in a process.
pub fn main(words: Vec<OsString>) -> u8 {
    let report = |failure: Failure| {
        let kind = if let Failure::Interrupted(_) = failure { "interrupted" } else { "error" };
        Console::default().remark(format_args!("{kind}: {}", failure.cause()));
        failure.status()
    };
    ranks::run(|| run(words, &mut Console::default()), report)
}

fn run(words: Vec<OsString>, console: &mut Console) -> Result<(), Failure> {
    let command = args::parse(words)?;
    if matches!(command, Command::Train { .. } | Command::Predict(_) | Command::Import { .. }) {
        ranks::refuse_copies()?;
    }
    if !matches!(command, Command::Serve(_)) {
        interrupt::listen().map_err(|cause| Failure::Other(cause.to_string()))?;
    }
    let (ranks, _painter) = (Cluster::current().ranks, bars::Painter::start());
    match command {
        Command::Serve(_) if ranks.count() > 1 => {
            return Err(Failure::BadInput(
                "a server is one process; start it without mpirun".into(),
            ));
        }
        Command::Import { .. } | Command::Info { .. } | Command::Schema { .. }
            if !ranks.leads() => {}
        Command::Print(text) => console.result(text.trim_end()),
        Command::Train { job, json } => train(&job, json, console)?,
        Command::Plan { job, json } => {
            let plan = halograph::plan(&job, |event| console.show(event, json))?;
            console.result(if json { plan.to_json() } else { plan.to_string() });
        }
        Command::Predict(job) => halograph::predict(&job, |event| console.show(event, false))?,
        Command::Serve(job) => serve(&job)?,
        Command::Import { source, out, settings } => {
            halograph::import(source, out, &settings, |event| console.show(event, false))?;
        }
        Command::Cache { clear } => console.result(halograph::cache(clear)?),
        Command::Schema { path, settings } => {
            console.result(halograph::schema(path, &settings)?.trim_end())
        }
        Command::Info { path, settings, json } => {
            let info = halograph::info(path, &settings)?;
            console.result(if json { info.to_json() } else { info.to_string() });
        }
    }
    console.check().map_err(|cause| Failure::Other(format!("standard output: {cause}")))
}

fn train(job: &TrainJob, json: bool, console: &mut Console) -> Result<(), Failure> {
    let summary = halograph::train(job, |event| {
        if let Event::Started { .. } = event {
            interrupt::defer_next();
        }
        console.show(event, json);
        if interrupt::requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    console.end_progress();
    if summary.stopped {
        let run = summary.folder.display();
        return Err(Failure::Interrupted(format!(
            "the best model so far ({summary}) is in {run}; continue with\n  \
             halograph train --resume --out {run}"
        )));
    }
    console.result(if json { summary.to_json() } else { summary.to_string() });
    Ok(())
}

fn serve(job: &halograph_serve::Job) -> Result<(), Failure> {
    let mut console = Console::default();
    let on_ready = |url: &str| Console::default().result(format_args!("serving {url}"));
    match halograph_serve::serve(job, move |event| console.show(event, false), on_ready) {
        Ok(Signal::Terminate) => Ok(()),
        Ok(Signal::Interrupt) => Err(Failure::Interrupted("the server has stopped".into())),
        Err(halograph_serve::Error::Model(error)) => Err(error.into()),
        Err(halograph_serve::Error::BadInput(cause)) => Err(Failure::BadInput(cause)),
        Err(other) => Err(Failure::Other(other.to_string())),
    }
}
