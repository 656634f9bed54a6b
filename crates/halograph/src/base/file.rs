//! Writing a file so that a reader, or a crash, finds the old one or the whole new one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use twox_hash::XxHash3_64;

use crate::base::{Error, Result};

/// How the name of a file starts while it is written.
const DRAFT: &str = ".halograph-draft-";

/// As [`replace`], after removing the drafts of `path` that a crash has left.
pub(crate) fn write_atomically(
    path: &Path,
    content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    remove_abandoned(folder_of(path), &draft_prefix(path));
    replace(path, content)
}

/// Replaces `path` with what `content` writes. When this returns, that is on the disk.
pub(crate) fn replace(
    path: &Path,
    content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        // `create_new` gives the usual permissions, where a temporary file's would be private.
        let draft = tempfile::Builder::new()
            .prefix(&draft_prefix(path))
            .make_in(folder_of(path), |at| File::create_new(at))?;
        // The lock only tells others that the draft is not abandoned.
        let _ = draft.as_file().try_lock();
        let mut writer = BufWriter::new(draft.as_file());
        content(&mut writer)?;
        writer.flush()?;
        drop(writer);
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        // The new name lasts once its folder is synced, which not every system can do.
        let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
        Ok(())
    };
    write().map_err(|cause| unwritable(path, cause))
}

/// Removes all drafts that a crash has left in `folder`.
pub(crate) fn remove_drafts(folder: &Path) {
    remove_abandoned(folder, DRAFT);
}

fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())
            && File::open(entry.path()).is_ok_and(|draft| draft.try_lock_shared().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// It has a hash of the name, as the name itself may leave no room for more.
fn draft_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!("{DRAFT}{:016x}-", XxHash3_64::oneshot(name))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::failure(format!("cannot be written: {cause}")).in_file(path)
}

/// An apostrophe keeps a spreadsheet from running text as a formula. A signed number is none.
pub(crate) fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && !text.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{text}") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abandoned_draft_goes_and_one_that_is_being_written_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        fs::write(folder.path().join(draft_prefix(&path) + "left"), "half").unwrap();
        write_atomically(&path, |file| {
            assert_eq!(fs::read_dir(&folder)?.count(), 1);
            remove_drafts(folder.path());
            file.write_all(b"whole")
        })
        .unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"whole");
    }
}
