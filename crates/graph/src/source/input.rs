//! The bytes and the text of a file, compressed or not, as often as they are needed.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::location;
use crate::base::{Error, MemoryBudget, Progress, Result, Stretch};

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

/// UTF-8, unless the file is damaged or has another character set than was said.
pub(crate) type Text = BufReader<Box<dyn Read + Send>>;

/// A character set, by any of its names on the web.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Charset(&'static encoding_rs::Encoding);

impl Charset {
    /// Its usual name.
    pub fn name(self) -> String {
        self.0.name().to_lowercase()
    }
}

impl FromStr for Charset {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.replace("latin-", "latin");
        let found = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        found.map(Charset).ok_or_else(|| format!("there is no character set {name:?}"))
    }
}

#[derive(Clone)]
pub(super) struct Input {
    pub path: PathBuf,
    file: Arc<File>,
    size: u64,
    /// The first bytes on the disk.
    magic: Vec<u8>,
    charset: Option<Charset>,
}

impl Input {
    /// Text without a byte-order mark is in `charset`, or else in UTF-8.
    pub fn open(path: &Path, charset: Option<Charset>, budget: &MemoryBudget) -> Result<Self> {
        let file = location::open(path, budget)?;
        let unreadable = |error| Error::io(path.display(), error);
        let size = file.metadata().map_err(unreadable)?.len();
        let file = file.into();
        let mut magic = Vec::new();
        let mut start = Stretch { file: Arc::clone(&file), left: 0..size.min(4) };
        start.read_to_end(&mut magic).map_err(unreadable)?;
        Ok(Self { path: path.into(), file, size, magic, charset })
    }

    /// From the start, and without any compression.
    pub fn bytes(&self) -> Result<Box<dyn Read + Send>> {
        let whole = Stretch { file: self.file.clone(), left: 0..self.size };
        let whole = Progress::reading(&self.path, self.size).counting(whole);
        Ok(match &self.magic {
            magic if magic.starts_with(GZIP) => Box::new(MultiGzDecoder::new(whole)),
            magic if magic == ZSTD => {
                Box::new(zstd::Decoder::new(whole).map_err(|error| self.unreadable(error))?)
            }
            _ => Box::new(whole),
        })
    }

    /// With one more line break at its end.
    pub fn text(&self) -> Result<Text> {
        let charset = self.charset.map(|charset| charset.0).filter(|&it| it != encoding_rs::UTF_8);
        let text = DecodeReaderBytesBuilder::new()
            .encoding(charset)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.bytes()?);
        Ok(BufReader::with_capacity(1 << 16, Box::new(text.chain(&b"\n"[..]))))
    }

    /// For formats that are not read from start to end.
    pub fn seekable(&self, budget: &MemoryBudget) -> Result<File> {
        match self.magic.starts_with(GZIP) || self.magic == ZSTD {
            true => budget.unpack(self.bytes()?, |error| self.unreadable(error)),
            false => self.file.try_clone().map_err(|error| self.unreadable(error)),
        }
    }

    pub fn unreadable(&self, cause: std::io::Error) -> Error {
        Error::io(self.path.display(), cause)
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::invalid(self.path.display(), cause)
    }

    pub fn error_in(&self, line: u64, cause: impl std::fmt::Display) -> Error {
        Error::invalid(format!("{} line {line}", self.path.display()), cause)
    }
}
