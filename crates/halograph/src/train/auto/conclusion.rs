//! From the candidates to the run's one model, its scores and its report.

use halograph_graph::Split;

use super::blending::Validation;
use super::evaluation::{Evaluation, Inferred};
use super::folder::SearchFolder;
use super::search::bytes_of;
use super::{Search, Tried, best, threshold, verdict};
use crate::base::cluster::Cluster;
use crate::base::{Event, Result, figure};
use crate::checkpoint::{Checkpoint, KnownLabels};
use crate::objectives::{Outputs, Scoring};
use crate::train::baseline::Baseline;
use crate::train::lock::METRICS;
use crate::train::report::{Report, ScoredSet, SearchReport, Times};
use crate::train::start::find_leaks;
use crate::train::{Summary, questions};

/// Blending holds so many copies of every node's outputs, and takes at most so many values of them.
const COPIES: u64 = 6;
const MOST_OUTPUTS: u64 = 1 << 25;
/// Shuffling the columns may take this share of the work that the candidates may.
const SHUFFLING: f64 = 0.05;

/// The run's model, with what it gave.
struct Outcome {
    model: Checkpoint,
    /// The places of the candidates that it is made of, the best first.
    members: Vec<usize>,
    inferred: Inferred,
    split: Split,
    report: Report,
    importances: Vec<(String, f64)>,
    how: String,
}

pub(super) fn conclude(
    search: &Search,
    tried: &[Tried],
    folder: &SearchFolder,
    times: Times,
    emit: &mut dyn FnMut(Event),
) -> Result<Summary> {
    let leader = best(tried.iter()).expect("one candidate is always tried");
    let scoring = &leader.model.scoring(leader.summary.metric);
    let mut obstacle = obstacle(search, leader);
    let outcome = match obstacle.is_none().then(|| blended(search, tried, scoring)) {
        Some(Ok(outcome)) => outcome,
        Some(Err(error)) if !error.is_bad_input() => return Err(error),
        // The candidates have shown that the data and the settings are sound.
        _ => {
            let cause = *obstacle.get_or_insert("that would take too much memory");
            single(search, tried, leader, scoring, cause)?
        }
    };
    let Outcome { mut model, members, inferred, split, mut report, importances, how } = outcome;
    let first = &tried[members[0]];
    let mut summary = first.summary.moved(folder.path(), false);
    if obstacle.is_none() {
        summary.val = inferred.score(scoring, &split, 1);
        summary.test = inferred.score(scoring, &split, 2);
    }
    // A candidate that had finished before this process has not stored that name.
    summary.baselines.iter_mut().for_each(|constant| constant.name = scoring.constant_name());
    summary.baselines.extend(verdict::without_edges(tried));
    let mut conclusions =
        Vec::from_iter([how].into_iter().chain(verdict::about(&summary, model.schema.is_timed())));
    let tuned = obstacle.is_none().then(|| threshold::tuned(scoring, &inferred, &split)).flatten();
    if let Some(tuned) = &tuned {
        conclusions.push(threshold::note(tuned, &summary));
        model.config.training.threshold = tuned.threshold;
        [summary.val, summary.test] = [1, 2].map(|set| inferred.score(tuned, &split, set));
    }
    let scoring = tuned.as_ref().unwrap_or(scoring);
    let labels = &inferred.labels[1 % inferred.labels.len()];
    let too_few = verdict::too_few(labels, &split.val);
    let telling =
        Vec::from_iter(importances.iter().take(5).filter(|it| it.1 > 0.0).map(|it| it.0.as_str()));
    let telling = (!telling.is_empty())
        .then(|| format!("the columns that matter most: {}", telling.join(", ")));
    let baselines = summary.baselines.iter().map(Baseline::to_string);
    conclusions
        .iter()
        .cloned()
        .chain(telling)
        .chain(baselines)
        .for_each(|line| emit(Event::Note(&line)));
    too_few.iter().for_each(|warning| emit(Event::Warning(warning)));
    conclusions.extend(too_few);

    let summary = summary.over(&Cluster::current().ranks)?;
    folder.save(&model, first.number)?;
    folder.copy_epochs(first.number)?;
    folder.copy(0, questions::FILE_NAME)?;
    if folder.writes() {
        let row = |(at, it): (usize, &Tried)| {
            let epochs = it.summary.epochs.iter().sum::<usize>().to_string();
            let used = if members.contains(&at) { "yes" } else { "" };
            vec![
                format!("{}: {}", it.number, it.recipe.name()),
                figure(it.summary.val),
                figure(it.summary.test),
                epochs,
                used.into(),
            ]
        };
        report.command = search.command();
        report.search = Some(SearchReport {
            candidates: tried.iter().enumerate().map(row).collect(),
            conclusions,
            importances,
        });
        report.breakdown =
            Some(ScoredSet::new(scoring, &inferred.outputs, &inferred.labels, &split));
        report.plan = inferred.plan;
        report.times = times;
        report.write(
            &summary,
            &model,
            first.summary.epochs[model.run],
            &folder.candidate(first.number).join(METRICS),
        )?;
    }
    folder.write_metrics(&Vec::from_iter(tried.iter().map(|it| it.number)), Some(&summary))?;
    Ok(summary)
}

fn output_bytes(search: &Search) -> u64 {
    4 * COPIES * (search.survey.predicted * search.survey.outputs) as u64
}

/// Why the candidates cannot be blended and calibrated.
fn obstacle(search: &Search, leader: &Tried) -> Option<&'static str> {
    let bytes = output_bytes(search);
    if leader.summary.runs > 1 {
        Some("its score is a mean over runs")
    } else if leader.summary.val.is_none() {
        Some("the validation nodes give no score")
    } else if bytes > 4 * COPIES * MOST_OUTPUTS
        || bytes + 3 * search.survey.bytes > search.usable / 2
    {
        Some("all nodes' outputs would take too much memory")
    } else {
        None
    }
}

fn new_report(search: &Search, model: &Checkpoint, evaluation: &Evaluation) -> Result<Report> {
    let mut report = Report::new(
        model,
        evaluation.setup.sizes(&evaluation.graphs),
        &evaluation.graphs,
        search.started,
    );
    report.leaks = find_leaks(&model.config, &evaluation.graphs)?;
    Ok(report)
}

/// The `leader` as it is.
fn single(
    search: &Search,
    tried: &[Tried],
    leader: &Tried,
    scoring: &Scoring,
    obstacle: &str,
) -> Result<Outcome> {
    let config = search.config_for(&leader.model);
    let mut evaluation = Evaluation::new(search, &config, &leader.model, bytes_of(tried))?;
    let model = leader.model.clone();
    let report = new_report(search, &model, &evaluation)?;
    let graphs = std::mem::take(&mut evaluation.graphs);
    let inferred = evaluation.apply(&model, graphs, Vec::new(), scoring.needs_rows())?;
    let members = Vec::from_iter(tried.iter().position(|it| it.number == leader.number));
    let how = format!(
        "the model is candidate {}, neither blended nor calibrated, as {obstacle}",
        leader.number
    );
    Ok(Outcome {
        model,
        members,
        inferred,
        split: evaluation.split,
        report,
        importances: Vec::new(),
        how,
    })
}

fn blended(search: &Search, tried: &[Tried], scoring: &Scoring) -> Result<Outcome> {
    // The graphs are kept beside the engine's copy, and beside a shuffled one.
    let reserved = output_bytes(search) + 2 * search.survey.bytes + bytes_of(tried);
    let validation = Validation::of(search, tried, reserved)?;
    let mut choice = validation.choose(tried);
    let mean = choice.mean(tried);
    let config = search.config_for(&mean);
    let evaluation = Evaluation::new(search, &config, &mean, reserved)?;
    let mut inferred = evaluation.apply(&mean, evaluation.graphs.clone(), Vec::new(), true)?;

    let cost =
        search.survey.inference_cost(&mean, choice.members.iter().map(|&at| &tried[at].recipe));
    let affordable = SHUFFLING * search.survey.budget(search.config.training.effort) / cost;
    let importances = evaluation.importances(&mean, &inferred, scoring, affordable as usize)?;

    // No edge leaves a question.
    let may_spread = evaluation.graphs.len() == 1 && mean.schema.entity().is_none();
    let correction = may_spread
        .then(|| validation.spread(&mut choice, &inferred.outputs[0], &evaluation, scoring));
    let correction = correction.transpose()?.flatten();
    for outputs in &mut inferred.outputs {
        let Outputs::Rows(rows) = outputs else { unreachable!("the rows were asked for") };
        let mut added = vec![0.0; rows.len()];
        correction.iter().for_each(|correction| correction.add(0.., &mut added));
        *rows = choice.calibration.apply(rows, Some(&added));
    }

    let numbers =
        Vec::from_iter(choice.members.iter().map(|&at| tried[at].number.to_string())).join(", ");
    let what = if choice.members.len() > 1 { "the mean of candidates" } else { "candidate" };
    let labels = if correction.is_some() {
        ", with the training nodes' labels spread to their neighbours"
    } else {
        ""
    };
    let how =
        format!("the model is {what} {numbers}, by the validation loss; it is calibrated{labels}");
    let known = correction
        .map(|it| KnownLabels::new(&it, choice.calibration.strength, &evaluation.keys))
        .transpose()?;
    let model = choice.finish(mean, tried, known);
    let report = new_report(search, &model, &evaluation)?;
    Ok(Outcome {
        model,
        members: choice.members,
        inferred,
        split: evaluation.split,
        report,
        importances,
        how,
    })
}
