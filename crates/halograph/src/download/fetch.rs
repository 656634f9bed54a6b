//! One file over HTTP, continued with range requests (RFC 9110, section 14) when it breaks off.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use halograph_graph::Cancellation;
use ureq::http::{Response, StatusCode, header};
use ureq::{Agent, Body};

use super::client::client;
use super::verify::{has_checksum, verify};
use crate::base::file::unwritable;
use crate::base::{Error, Event, Result};

/// How long a server may be silent.
const STALL: Duration = Duration::from_secs(30);
/// The tries in a row that may bring nothing new. The pause doubles after each.
const TRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const BETWEEN_EVENTS: Duration = Duration::from_millis(100);

/// Why a try did not bring the file.
enum Setback {
    /// Another may, after the pause that the server asks for.
    Passing(String, Duration),
    Refused(String),
    Local(Error),
}

fn passing(cause: impl ToString) -> Setback {
    Setback::Passing(cause.to_string(), Duration::ZERO)
}

impl From<ureq::Error> for Setback {
    fn from(error: ureq::Error) -> Setback {
        use ureq::Error::*;
        match error {
            // This is how rustls refuses a certificate.
            Io(cause) if cause.kind() == io::ErrorKind::InvalidData => Setback::Refused(format!(
                "{cause}. Behind a proxy that has its own certificates, set SSL_CERT_FILE"
            )),
            Timeout(_) => passing("the server does not answer"),
            Io(_) | HostNotFound | ConnectionFailed | Protocol(_) => passing(error),
            // Its message has the address, with any password.
            BadUri(_) => Setback::Refused("that is no address".into()),
            _ => Setback::Refused(error.to_string()),
        }
    }
}

/// Brings `path` up to what `url` holds, and checks it.
pub(super) fn fetch(url: &str, path: &Path, emit: &mut dyn FnMut(Event)) -> Result<()> {
    discard_if_unversioned(path);
    Transfer::new(client(STALL)?, url, path).run(emit)
}

/// A later job can continue a file only if the server can tell whether it has changed by then.
pub(super) fn discard_if_unversioned(path: &Path) {
    if !validator_file(path).exists() {
        let _ = fs::remove_file(path);
    }
}

fn validator_file(path: &Path) -> PathBuf {
    path.with_added_extension("version")
}

struct Transfer<'a> {
    client: Agent,
    url: &'a str,
    path: &'a Path,
    /// It holds the `ETag` or `Last-Modified` of what `path` is the start of.
    validator: PathBuf,
    /// The file's size, once a server has told it.
    total: Option<u64>,
}

impl<'a> Transfer<'a> {
    fn new(client: Agent, url: &'a str, path: &'a Path) -> Self {
        Transfer { client, url, path, validator: validator_file(path), total: None }
    }

    fn run(mut self, emit: &mut dyn FnMut(Event)) -> Result<()> {
        let address = without_password(self.url);
        let mut furthest = self.bytes();
        let mut fruitless = 0;
        loop {
            let setback = match self.attempt(emit) {
                Ok(()) => return Ok(()),
                Err(setback) => setback,
            };
            fruitless = if self.bytes() > furthest { 1 } else { fruitless + 1 };
            furthest = furthest.max(self.bytes());
            match setback {
                Setback::Passing(cause, asked) if fruitless < TRIES && asked <= LONGEST_PAUSE => {
                    emit(Event::Note(&format!("{address}: {cause}; trying again")));
                    thread::sleep(asked.max(FIRST_PAUSE * (1 << (fruitless - 1))));
                }
                Setback::Passing(cause, _) | Setback::Refused(cause) => {
                    return Err(Error::failure(format!("cannot download {address}: {cause}")));
                }
                Setback::Local(error) => return Err(error),
            }
        }
    }

    fn attempt(&mut self, emit: &mut dyn FnMut(Event)) -> Result<(), Setback> {
        if let Some(body) = self.request()? {
            self.receive(body, emit)?;
        }
        let bytes = self.bytes();
        if self.total.is_some_and(|total| bytes < total) {
            return Err(passing("the file ends early"));
        }
        if let Err(cause) = verify(self.path) {
            self.discard();
            return Err(passing(format!("the file is damaged: {cause}")));
        }
        self.report(bytes, Some(bytes), emit);
        Ok(())
    }

    /// The bytes that follow those in `path`, which is emptied if need be. `None` if it has all.
    fn request(&mut self) -> Result<Option<Body>, Setback> {
        let start = self.bytes();
        let version = fs::read_to_string(&self.validator).ok();
        let mut request = self.client.get(self.url);
        if start > 0 && (version.is_some() || has_checksum(self.path)) {
            request = request.header(header::RANGE, format!("bytes={start}-"));
            if let Some(version) = &version {
                request = request.header(header::IF_RANGE, version);
            }
        }
        let response = request.call()?;
        match response.status() {
            // Google Drive and captive portals refuse with a page, and the status 200.
            StatusCode::OK if response.body().mime_type() == Some("text/html") => {
                return Err(Setback::Refused("the server sent a web page in its place".into()));
            }
            StatusCode::OK => self.restart(&response)?,
            status @ (StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE) => {
                let (first, total) = content_range(&response).unwrap_or_default();
                let is_same_file = total.is_some()
                    && self.total.is_none_or(|known| total == Some(known))
                    && validator(&response).is_none_or(|now| version.as_deref() == Some(now));
                if !is_same_file || first.or(total) != Some(start) {
                    self.discard();
                    return Err(passing("the server sent another part than was asked for"));
                }
                self.total = total;
                if status == StatusCode::RANGE_NOT_SATISFIABLE {
                    return Ok(None);
                }
            }
            status => return Err(refusal(status, &response)),
        }
        Ok(Some(response.into_body()))
    }

    fn restart(&mut self, response: &Response<Body>) -> Result<(), Setback> {
        self.discard();
        self.total = response.body().content_length();
        let written = validator(response).map(|version| fs::write(&self.validator, version));
        written.unwrap_or(Ok(())).map_err(|cause| Setback::Local(unwritable(self.path, cause)))
    }

    fn receive(&self, body: Body, emit: &mut dyn FnMut(Event)) -> Result<(), Setback> {
        let local = |cause| Setback::Local(unwritable(self.path, cause));
        let mut file = File::options().create(true).append(true).open(self.path).map_err(local)?;
        let mut body = body.into_reader();
        let mut buffer = vec![0; 1 << 16];
        let mut bytes = self.bytes();
        let mut told = Instant::now();
        loop {
            Cancellation::check().map_err(|stopped| Setback::Local(stopped.into()))?;
            let count = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if count == 0 {
                return file.sync_all().map_err(local);
            }
            file.write_all(&buffer[..count]).map_err(local)?;
            bytes += count as u64;
            if told.elapsed() >= BETWEEN_EVENTS && Some(bytes) != self.total {
                told = Instant::now();
                self.report(bytes, self.total, emit);
            }
        }
    }

    fn report(&self, bytes: u64, total: Option<u64>, emit: &mut dyn FnMut(Event)) {
        let file = &self.path.file_name().unwrap_or_default().to_string_lossy();
        emit(Event::Downloading { file, bytes, total });
    }

    fn bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    fn discard(&mut self) {
        let _ = (fs::remove_file(self.path), fs::remove_file(&self.validator));
        self.total = None;
    }
}

fn text(response: &Response<Body>, name: header::HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// `If-Range` takes no weak tag.
fn validator(response: &Response<Body>) -> Option<&str> {
    let tag = text(response, header::ETAG).filter(|tag| !tag.starts_with("W/"));
    tag.or(text(response, header::LAST_MODIFIED))
}

/// The first byte and the file's size, from `bytes 5-9/10` or `bytes */10`.
fn content_range(response: &Response<Body>) -> Option<(Option<u64>, Option<u64>)> {
    let range = text(response, header::CONTENT_RANGE)?.strip_prefix("bytes ")?;
    let (part, total) = range.split_once('/')?;
    Some((part.split('-').next()?.parse().ok(), total.parse().ok()))
}

fn refusal(status: StatusCode, response: &Response<Body>) -> Setback {
    let cause = format!("the server answers {status}");
    if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
        let seconds = text(response, header::RETRY_AFTER).and_then(|text| text.parse().ok());
        return Setback::Passing(cause, Duration::from_secs(seconds.unwrap_or(0)));
    }
    Setback::Refused(cause)
}

fn without_password(url: &str) -> String {
    match url.split_once("://").zip(url.rsplit_once('@')) {
        Some(((scheme, _), (_, rest))) => format!("{scheme}://{rest}"),
        None => url.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_stalled_transfer_goes_on_from_where_it_was() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let answers = [
            "200 OK\r\nContent-Length: 10\r\nETag: \"a\"\r\n\r\n01234",
            "206 Partial Content\r\nContent-Range: bytes 5-9/10\r\nContent-Length: 5\r\n\r\n56789",
        ];
        // The first connection stays open, and silent.
        let server = thread::spawn(move || {
            answers.map(|answer| {
                let mut stream = listener.accept().unwrap().0;
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                write!(stream, "HTTP/1.1 {answer}").unwrap();
                stream
            })
        });
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let mut notes = String::new();
        let transfer = Transfer::new(client(Duration::from_secs(2)).unwrap(), &url, &path);
        transfer.run(&mut |event| notes += &format!("{event:?}")).unwrap();
        server.join().unwrap();
        assert_eq!(fs::read(path).unwrap(), b"0123456789");
        assert!(notes.contains("does not answer; trying again"), "{notes}");
    }
}
