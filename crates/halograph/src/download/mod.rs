//! `dataset=NAME root=DIR`: finding a data set where other tools keep it, or fetching it there.
//!
//! It is put together in a hidden folder that then takes its name, so it is whole or it is absent.
//! After a failure, that folder keeps what a later job can continue from.

mod catalog;
mod client;
mod fetch;
mod verify;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use halograph_graph::Progress;

use self::catalog::Entry;
use crate::base::file::{folder_of, unwritable};
use crate::base::{Error, Event, Result};
use crate::settings::same_name;

/// The folder of `dataset` below `root`, after downloading it if it is not there.
pub(crate) fn locate(root: &Path, dataset: &str, emit: &mut dyn FnMut(Event)) -> Result<PathBuf> {
    let entry = catalog::find(dataset);
    let own = entry.map_or(dataset, |entry| entry.folder);
    let last = own.rsplit('/').next().unwrap_or(own);
    // OGB's loader for PyG prefers a folder with this ending.
    let names =
        [format!("{own}_pyg"), own.into(), format!("{last}_pyg"), last.into(), dataset.into()];
    let find =
        || names.iter().filter_map(|name| descend(root, name)).find(|folder| has_files(folder));
    if let Some(found) = find() {
        return Ok(found);
    }
    let Some(entry) = entry else {
        let cause = format!("has no folder {dataset}; download the data set and put it there");
        return Err(Error::bad_input(cause).in_file(root));
    };

    let folder = descend(root, entry.folder).unwrap_or(root.join(entry.folder));
    let staging = folder_of(&folder).join(format!(".halograph-download-{}", entry.name));
    let lock = || {
        fs::create_dir_all(folder_of(&folder))
            .and_then(|()| File::create(staging.with_extension("lock")))
    };
    let lock = lock().map_err(|cause| unwritable(root, cause))?;
    // Another process may have been fetching it. Some file systems have no locks.
    let _ = lock.lock();
    if let Some(found) = find() {
        return Ok(found);
    }
    emit(Event::Note(&format!("downloading {} to {}", entry.name, folder.display())));
    download(entry, &staging, &folder, emit).map_err(|error| {
        entry
            .files()
            .iter()
            .for_each(|(name, _)| fetch::discard_if_unversioned(&staging.join(name)));
        error.with_advice(&format!(
            "try again, or put the data set in {} yourself",
            root.join(entry.folder).display()
        ))
    })?;
    let _ = fs::remove_dir_all(&staging);
    Ok(folder)
}

fn download(
    entry: &Entry,
    staging: &Path,
    folder: &Path,
    emit: &mut dyn FnMut(Event),
) -> Result<()> {
    let mirror = env::var("HALOGRAPH_MIRROR").ok().filter(|url| !url.is_empty());
    fs::create_dir_all(staging).map_err(|cause| unwritable(staging, cause))?;
    for (name, url) in entry.files() {
        let url = mirror.as_ref().map_or(url, |mirror| {
            format!("{}/{}/{name}", mirror.trim_end_matches('/'), entry.name)
        });
        fetch::fetch(&url, &staging.join(name), emit)?;
    }
    let whole = assemble(entry, staging).map_err(|cause| unwritable(staging, cause))?;
    if !has_files(&whole) {
        let _ = fs::remove_dir_all(staging);
        return Err(Error::failure("the download does not hold the data set"));
    }
    // PyG leaves these behind when its own download fails.
    for empty in [folder.join("raw"), folder.join("processed"), folder.into()] {
        let _ = fs::remove_dir(empty);
    }
    fs::rename(&whole, folder).map_err(|cause| unwritable(folder, cause))
}

/// Lays the downloaded files out as the data set's folder, and gives that.
fn assemble(entry: &Entry, staging: &Path) -> io::Result<PathBuf> {
    let _step = Progress::step(format_args!("unpacking {}", entry.name), 0);
    let whole = staging.join(entry.archive_folder().unwrap_or(entry.name));
    let raw = whole.join("raw");
    let _ = fs::remove_dir_all(&whole);
    fs::create_dir_all(&raw)?;
    for (name, _) in entry.files() {
        let file = staging.join(&name);
        if name.ends_with(".zip") {
            let mut archive = zip::ZipArchive::new(io::BufReader::new(File::open(file)?))?;
            archive.extract(if entry.archive_folder().is_some() { staging } else { &raw })?;
        } else {
            fs::rename(file, raw.join(name))?;
        }
    }
    Ok(whole)
}

/// `root/path`, whatever the letter case and the punctuation of its parts.
fn descend(root: &Path, path: &str) -> Option<PathBuf> {
    path.split('/').try_fold(root.to_path_buf(), |folder, part| {
        let names = fs::read_dir(&folder).ok()?.flatten().map(|entry| entry.file_name());
        names
            .filter(|name| same_name(&name.to_string_lossy(), part))
            .min()
            .map(|name| folder.join(name))
    })
}

/// Whether there is a file at `path` or below it.
fn has_files(path: &Path) -> bool {
    path.is_file()
        || fs::read_dir(path).into_iter().flatten().flatten().any(|entry| has_files(&entry.path()))
}
