//! Each command as a call of the library.

use std::ops::ControlFlow;

use halograph::cluster::Cluster;
use halograph::{Event, Output, PredictJob, Settings, TrainJob};
use halograph_serve::Signal;

use crate::args::GivenSettings;
use crate::bars::Painter;
use crate::console::Console;
use crate::failure::Failure;
use crate::syntax::{Command, Import, Info, Predict, Serve, Train};
use crate::{interrupt, ranks};

pub fn run(command: Command, given: GivenSettings, console: &mut Console) -> Result<(), Failure> {
    if matches!(
        command,
        Command::Train(Train { plan: false, .. }) | Command::Predict(_) | Command::Import(_)
    ) {
        ranks::refuse_copies()?;
    }
    if !matches!(command, Command::Serve(_)) {
        interrupt::listen().map_err(|cause| Failure::Other(cause.to_string()))?;
    }
    console.shows_candidates = given.has_log_every;
    let _painter = Painter::start();
    match command {
        Command::Import(_) | Command::Info(_) if !Cluster::current().ranks.leads() => {}
        Command::Train(args) => train(args, given.settings, console)?,
        Command::Predict(args) => predict(args, given.settings, console)?,
        Command::Serve(args) => serve(args, given.settings)?,
        Command::Import(args) => import(args, &given, console)?,
        Command::Info(args) => console.result(info(args, &given)?.trim_end()),
        Command::Cache(args) => console.result(halograph::cache(args.clear)?),
        Command::Completions(args) => console.result(args.script().trim_end()),
    }
    Ok(())
}

fn train(args: Train, settings: Settings, console: &mut Console) -> Result<(), Failure> {
    if let Some(path) = args.second_path {
        let advice = "two tables are given as edges=FILE nodes=FILE";
        return Err(Failure::BadInput(format!(
            "unexpected argument '{}'; {advice}",
            path.display()
        )));
    }
    let mut job = TrainJob::default();
    job.data = args.data;
    job.out = args.out;
    job.settings = settings;
    job.resume = args.resume;
    if args.plan {
        let plan = halograph::plan(&job, |event| console.show(event, args.json))?;
        console.result(if args.json { plan.to_json() } else { plan.to_string() });
        return Ok(());
    }
    let summary = halograph::train(&job, |event| {
        if let Event::Started { .. } = event {
            interrupt::defer_next();
        }
        console.show(event, args.json);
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
    console.result(if args.json { summary.to_json() } else { summary.to_string() });
    Ok(())
}

fn predict(args: Predict, settings: Settings, console: &mut Console) -> Result<(), Failure> {
    let mut job = PredictJob::new(args.run, args.out);
    job.data = args.data;
    job.settings = settings;
    job.output = match (args.logits, args.embeddings, args.explain) {
        (true, ..) => Output::Logits,
        (_, true, _) => Output::Embeddings,
        (.., true) => Output::Explanations,
        _ => args
            .top
            .map(Output::Top)
            .or(args.similar.map(Output::Similar))
            .unwrap_or(Output::Predictions),
    };
    Ok(halograph::predict(&job, |event| console.show(event, false))?)
}

fn serve(args: Serve, settings: Settings) -> Result<(), Failure> {
    if Cluster::current().ranks.count() > 1 {
        return Err(Failure::BadInput("a server is one process; start it without mpirun".into()));
    }
    let Serve { run, data, live, host, port, name } = args;
    let job = halograph_serve::Job { run, data, live, host, port, name, settings };
    let mut console = Console::default();
    let on_ready = |url: &str| Console::default().result(format_args!("serving {url}"));
    match halograph_serve::serve(&job, move |event| console.show(event, false), on_ready) {
        Ok(Signal::Terminate) => Ok(()),
        Ok(Signal::Interrupt) => Err(Failure::Interrupted("the server has stopped".into())),
        Err(halograph_serve::Error::Model(error)) => Err(error.into()),
        Err(halograph_serve::Error::BadInput(cause)) => Err(Failure::BadInput(cause)),
        Err(other) => Err(Failure::Other(other.to_string())),
    }
}

fn import(args: Import, given: &GivenSettings, console: &mut Console) -> Result<(), Failure> {
    let missing = || Failure::BadInput("import needs a data set, or edges=FILE".into());
    let source = given.data(args.source).ok_or_else(missing)?;
    halograph::import(source, args.out, &given.settings, |event| console.show(event, false))?;
    Ok(())
}

fn info(args: Info, given: &GivenSettings) -> Result<String, Failure> {
    let missing = || Failure::BadInput("info needs a data set, a run, or `cuda`".into());
    let path = given.data(args.path).ok_or_else(missing)?;
    if args.schema {
        return Ok(halograph::schema(path, &given.settings)?);
    }
    let info = halograph::info(path, &given.settings)?;
    Ok(if args.json { info.to_json() } else { info.to_string() })
}
