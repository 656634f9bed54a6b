//! Writing a file so that a reader, or a crash, finds the old one or the whole new one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Error, Result};

/// Replaces `path` with what `content` writes.
pub(crate) fn write_atomically(
    path: &Path,
    content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    let write = || {
        // `create_new` gives the usual permissions, where a temporary file's would be private.
        let draft = tempfile::Builder::new().make_in(folder_of(path), |at| File::create_new(at))?;
        let mut writer = BufWriter::new(draft.as_file());
        content(&mut writer)?;
        writer.flush()?;
        drop(writer);
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(())
    };
    write().map_err(|cause| unwritable(path, cause))
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::failure(format!("cannot be written: {cause}")).in_file(path)
}
