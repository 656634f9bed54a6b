//! One file over HTTP.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::file::unwritable;
use crate::{Error, Event, Result};

/// For a connection, and then for an answer.
const PATIENCE: Duration = Duration::from_secs(30);
const BETWEEN_EVENTS: Duration = Duration::from_millis(100);

/// Writes what `url` holds to `path`, and syncs it.
pub(super) fn fetch(url: &str, path: &Path, tell: &mut dyn FnMut(Event)) -> Result<()> {
    let failed =
        |cause: &dyn std::fmt::Display| Error::failure(format!("cannot download {url}: {cause}"));
    let config = ureq::Agent::config_builder()
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_response(Some(PATIENCE));
    let mut response =
        config.build().new_agent().get(url).call().map_err(|cause| failed(&cause))?;
    // Google Drive and captive portals refuse with a page, and the status 200.
    if response.body().mime_type() == Some("text/html") {
        return Err(failed(&"the server sent a web page in its place"));
    }
    let (total, name) =
        (response.body().content_length(), path.file_name().unwrap_or_default().to_string_lossy());
    let (mut body, mut file) = (
        response.body_mut().as_reader(),
        File::create(path).map_err(|cause| unwritable(path, cause))?,
    );
    let (mut buffer, mut bytes, mut told) = (vec![0; 1 << 16], 0, Instant::now());
    loop {
        let count = body.read(&mut buffer).map_err(|cause| failed(&cause))?;
        file.write_all(&buffer[..count]).map_err(|cause| unwritable(path, cause))?;
        bytes += count as u64;
        if count == 0 {
            tell(Event::Downloading { file: &name, bytes, total: Some(bytes) });
            return file.sync_all().map_err(|cause| unwritable(path, cause));
        } else if told.elapsed() >= BETWEEN_EVENTS {
            told = Instant::now();
            tell(Event::Downloading { file: &name, bytes, total });
        }
    }
}
