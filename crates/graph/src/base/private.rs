//! Files and folders that only their owner may read, as the cache holds copies of the user's data.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;

/// Makes the folder if it is missing, and closes it to others.
pub(crate) fn folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path).and_then(|()| close(path))
}

/// Closes a folder to others. On Windows, a user's own folders already are.
pub(crate) fn close(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    Ok(())
}

/// The options that create a file which others cannot open.
pub(crate) fn file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}
