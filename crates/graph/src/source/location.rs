//! Paths of tables. A `.zip` counts as a folder of its files, and a workbook as one of its sheets:
//! `export.zip/edges.csv`, `book.xlsx/Accounts`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::base::{Error, MemoryBudget, Result};

/// How the name of a compressed file ends, after the ending of what it holds.
const WRAPPERS: [&str; 3] = [".gz", ".zst", ".zip"];
/// The endings of workbooks.
pub(crate) const WORKBOOKS: [&str; 2] = ["xlsx", "xlsm"];

/// The file's own name, in small letters and without the ending of any compression.
pub(crate) fn bare_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    WRAPPERS.iter().find_map(|wrapper| name.strip_suffix(wrapper)).unwrap_or(&name).into()
}

/// The last ending of the [`bare_name`].
pub(crate) fn ending(path: &Path) -> String {
    bare_name(path).rsplit_once('.').map_or("", |(_, ending)| ending).into()
}

pub(crate) fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("zip")) && path.is_file()
}

pub(crate) fn is_workbook(path: &Path) -> bool {
    WORKBOOKS.contains(&&*ending(path)) && !is_archive(path)
}

/// The workbook that `path` names a sheet of.
pub(crate) fn workbook_of(path: &Path) -> Option<&Path> {
    path.parent().filter(|parent| is_workbook(parent) && !parent.is_dir())
}

/// The file on the disk that holds `path`: an archive, a workbook, or else itself.
pub fn on_disk(path: &Path) -> &Path {
    let holds_others = |file: &&Path| is_archive(file) || is_workbook(file) && file.is_file();
    path.ancestors().skip(1).find(holds_others).unwrap_or(path)
}

/// Whether `path` is a folder, or lists as one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.is_dir() || members(path).is_ok_and(|all| all.iter().any(|member| member != path))
}

/// Whether it is a file or a folder, on the disk or in an archive.
pub(crate) fn exists(path: &Path) -> bool {
    path.exists() || members(path).is_ok_and(|all| !all.is_empty())
}

/// What a folder holds, sorted, without what is hidden or a writer's own.
pub(crate) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut all = if folder.is_dir() {
        let found = fs::read_dir(folder).map_err(|error| Error::io(folder.display(), error))?;
        Vec::from_iter(found.flatten().map(|entry| entry.path()))
    } else {
        let child =
            |member: PathBuf| Some(folder.join(member.strip_prefix(folder).ok()?.iter().next()?));
        members(folder)?.into_iter().filter_map(child).collect()
    };
    all.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with(['.', '~']) && name != "__MACOSX"
    });
    all.sort();
    all.dedup();
    Ok(all)
}

/// The files of an archive that are `path`, or below it.
fn members(path: &Path) -> Result<Vec<PathBuf>> {
    let file = on_disk(path);
    if !is_archive(file) {
        return Ok(Vec::new());
    }
    let archive = open_archive(file)?;
    let names = archive.file_names().flatten().filter(|name| !name.ends_with('/'));
    Ok(names.map(|name| member(file, &name)).filter(|member| member.starts_with(path)).collect())
}

/// No name leads out of its archive.
fn member(archive: &Path, name: &str) -> PathBuf {
    let steps = name.split(['/', '\\']).filter(|step| !["", ".", ".."].contains(step));
    archive.join(PathBuf::from_iter(steps))
}

fn open_archive(file: &Path) -> Result<ZipArchive<File>> {
    let opened = File::open(file).map_err(|error| Error::io(file.display(), error))?;
    ZipArchive::new(opened).map_err(|error| unpackable(file, error))
}

fn unpackable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(
        path.display(),
        format!("cannot be unpacked: {cause}; unzip it, or copy it again"),
    )
}

/// Opens a file. One in an archive is unpacked into the scratch folder, without a name.
pub(crate) fn open(path: &Path, budget: &MemoryBudget) -> Result<File> {
    let file = on_disk(path);
    let unreadable = |error| Error::io(path.display(), error);
    if file == path {
        if !fs::metadata(path).map_err(unreadable)?.is_file() {
            let cause = "is not a regular file, and a table is read more than once";
            return Err(Error::invalid(path.display(), cause));
        }
        return File::open(path).map_err(unreadable);
    }
    let mut archive = open_archive(file)?;
    let is_wanted = |name: &str| member(file, name) == path;
    let at = archive.file_names().position(|name| name.is_ok_and(|name| is_wanted(&name)));
    let at = at.ok_or_else(|| unreadable(io::ErrorKind::NotFound.into()))?;
    let packed = archive.by_index(at).map_err(|error| unpackable(path, error))?;
    budget.unpack(packed, |error| unpackable(path, error))
}
