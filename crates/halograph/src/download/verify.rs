//! Whether a downloaded file is whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use halograph_graph::{Progress, check_array};
use ring::digest::{Context, SHA256};

/// As `sha256sum` prints them.
const CHECKSUMS: &str = include_str!("SHA256SUMS");

/// Checks a file by its known SHA-256, or else by what its format offers.
pub(super) fn verify(path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let _step = Progress::step(format_args!("checking {name}"), 0);
    let file = BufReader::new(File::open(path)?);
    match (known_sha256(&name), name.rsplit('.').next()) {
        (Some(known), _) => match sha256(file)? {
            found if found == known => Ok(()),
            found => Err(io::Error::other(format!("its SHA-256 is {found}, and not {known}"))),
        },
        (_, Some("zip" | "npz")) => {
            // Reading a member to its end compares its CRC-32.
            let mut archive = zip::ZipArchive::new(file)?;
            for member in 0..archive.len() {
                io::copy(&mut archive.by_index(member)?, &mut io::sink())?;
            }
            Ok(())
        }
        (_, Some("json")) => Ok(serde_json::from_reader(file).map(|serde::de::IgnoredAny| ())?),
        (_, Some("npy")) => check_array(path).map_err(|_| io::Error::other("it is cut short")),
        _ => Ok(()),
    }
}

/// Whether [`verify`] would notice a file that is pieced together from two versions.
pub(super) fn has_checksum(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    known_sha256(&name).is_some() || name.ends_with(".zip") || name.ends_with(".npz")
}

fn known_sha256(name: &str) -> Option<&'static str> {
    CHECKSUMS.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix("  "))
}

fn sha256(mut file: impl BufRead) -> io::Result<String> {
    let mut context = Context::new(&SHA256);
    while let bytes @ [_, ..] = file.fill_buf()? {
        context.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}
