//! `model=auto`: trains candidates one after the other, and makes one model of the best.
//!
//! Each candidate is an ordinary job, so all of them obey the budget, resume and run on any device
//! and on several ranks. Only validation nodes decide anything.

mod blending;
mod conclusion;
mod evaluation;
mod folder;
mod links;
mod recipes;
mod search;
mod survey;
mod threshold;
mod verdict;

use std::collections::BTreeMap;
use std::path::Path;

use self::folder::{Request, SearchFolder};
use self::links::LinkSearch;
use self::search::{OWN, Search, Tried, best};
use super::lock::{SEARCH, holds_run};
use super::resume::ResumedRun;
use super::start::{absolute, find_data, finished};
use super::{Listener, Summary, TrainJob};
use crate::base::cluster::Cluster;
use crate::base::{Error, Event, Result, text};
use crate::config::{Group, find};
use crate::settings::Settings;

pub(super) fn is_asked_for(job: &TrainJob) -> Result<bool> {
    match job.out.as_deref().filter(|out| job.resume && holds_run(out)) {
        Some(run) => Ok(run.join(SEARCH).exists()),
        None => job.settings.ask_for_auto(),
    }
}

/// The job of the candidate that would be tried first.
pub(super) fn first_candidate(
    job: &TrainJob,
    emit: &mut (dyn FnMut(Event) + Send),
) -> Result<TrainJob> {
    let request = new_request(job, emit)?;
    let (name, job) = match is_of_links(&request)? {
        true => LinkSearch::of_links(request, job.snapshot)?.first()?,
        false => Search::new(request, job.snapshot)?.first()?,
    };
    emit(Event::Note(&format!(
        "model=auto starts with {name}, and plans for each candidate in turn"
    )));
    Ok(job)
}

pub(super) fn train(job: &TrainJob, on_event: Listener) -> Result<Summary> {
    let ranks = Cluster::current().ranks;
    let emit = &mut |event: Event| _ = on_event(event);
    let Some(run) = job.out.as_deref().filter(|out| job.resume && holds_run(out)) else {
        ranks.in_turn(|| ResumedRun::find(job, emit))?;
        let request = new_request(job, emit)?;
        return search(job, request, None, on_event);
    };

    let folder = ranks.in_turn(|| SearchFolder::existing(run, emit))?;
    let stored =
        Request::read(run)?.ok_or_else(|| Error::bad_input("holds no run").in_file(run))?;
    let request = resumed_request(job, &stored, run, emit)?;
    let is_same = |(key, value): (&String, &String)| {
        stored.settings.get(key) == Some(value)
            || key == "log_every"
            || find(key).is_ok_and(|it| it.group == Group::Machine)
    };
    let has_nothing_new = job.data.is_none() && request.settings.iter().all(is_same);
    if let Some(result) = folder.result().filter(|_| has_nothing_new) {
        return Ok(finished(&result, None, emit));
    }
    if request.settings.get("epochs") != stored.settings.get("epochs") && is_of_links(&request)? {
        folder.remove(links::LAST)?;
    }
    search(job, request, Some(folder), on_event)
}

fn is_of_links(request: &Request) -> Result<bool> {
    Ok(Settings::from_pairs(&request.settings)?.resolve()?.is_of_links())
}

/// In a new folder, unless the run is `resumed`.
fn search(
    job: &TrainJob,
    request: Request,
    resumed: Option<SearchFolder>,
    on_event: Listener,
) -> Result<Summary> {
    let resumes = resumed.is_some();
    if is_of_links(&request)? {
        let search = LinkSearch::of_links(request, job.snapshot)?;
        let folder = search.open(job.out.as_deref(), resumed, &mut |event| _ = on_event(event))?;
        return search.run(folder, resumes, on_event);
    }
    let search = Search::new(request, job.snapshot)?;
    let folder = search.open(job.out.as_deref(), resumed, &mut |event| _ = on_event(event))?;
    search.run(folder, resumes, on_event)
}

/// With names for its files that hold in any working folder.
fn new_request(job: &TrainJob, emit: &mut dyn FnMut(Event)) -> Result<Request> {
    let config = job.settings.resolve()?;
    let data = job.data.clone().map_or_else(|| find_data(&config, emit), Ok)?;
    let anchored = config.anchored(&data).recorded();
    let mut settings = job.settings.pairs();
    settings.retain(|key, _| key == "effort" || !OWN.contains(&key.as_str()));
    for (key, value) in
        settings.iter_mut().filter(|(key, _)| find(key).is_ok_and(|it| it.group == Group::Tables))
    {
        anchored.get(key).iter().for_each(|anchored| *value = text(anchored));
    }
    Ok(Request { data: absolute(&data), settings })
}

/// Each candidate refuses a setting that differs from its own.
fn resumed_request(
    job: &TrainJob,
    stored: &Request,
    run: &Path,
    emit: &mut dyn FnMut(Event),
) -> Result<Request> {
    let refuse = |what: &str| {
        let advice = "a resumed run keeps its settings. Give --out another folder to change them";
        Err(Error::bad_input(format!("was trained with {what}; {advice}")).in_file(run))
    };
    let effort = |settings: &BTreeMap<String, String>| {
        settings.get("effort").cloned().unwrap_or("normal".into())
    };
    let then = Settings::from_pairs(&stored.settings)?.resolve()?.training.effort;
    if !job.settings.ask_for_auto()? {
        return refuse("model=auto");
    } else if job.settings.gives("effort") && job.settings.resolve()?.training.effort != then {
        return refuse(&format!(
            "effort={}, not {}",
            effort(&stored.settings),
            effort(&job.settings.pairs())
        ));
    }
    let data = job.data.clone().or((!job.settings.gives("root")).then(|| stored.data.clone()));
    let mut request = new_request(&TrainJob { data, ..job.clone() }, emit)?;
    request.settings = stored.settings.clone().into_iter().chain(request.settings).collect();
    Ok(request)
}
