//! Cleaning a data set once, into a folder that other jobs read as it is.

use std::path::Path;
use std::time::Instant;

use halograph_graph::{MemoryBudget, without_password};

use crate::base::{Event, Result};
use crate::settings::{Reading, Settings};
use crate::setup;

/// Cleans and sorts the data set at `source` within `memory`, and writes it to the folder `out`,
/// which must be new or empty. Any job takes that folder as its data.
///
/// Of the settings, `directed` and `repeats` shape the result, and for tables also `task`, `seed` and those under Tables.
/// Where these name the files, `source` may be empty.
///
/// ```
/// use halograph::Settings;
///
/// # let folder = tempfile::tempdir()?;
/// # let out = &folder.path().join("imported");
/// let settings = &Settings::default();
/// halograph::import("demo", out, settings, |_| {})?;
/// assert!(halograph::info(out, settings)?.to_json().starts_with(r#"{"nodes":3000,"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn import(
    source: impl AsRef<Path>,
    out: impl AsRef<Path>,
    settings: &Settings,
    mut on_event: impl FnMut(Event) + Send,
) -> Result<()> {
    let source = &*without_password(source.as_ref());
    let out = out.as_ref();
    let config = &settings.resolve_to_read()?;
    let of_tables = config.with_request(source, Reading::Training(None), |it| it.is_of_tables())?;
    for name in settings.for_later_jobs(of_tables) {
        on_event(Event::Warning(&format!("{name} has no effect on an import; give it to train")));
    }
    setup::on_threads(&config.machine, || {
        let clock = Instant::now();
        let (notes, warnings) =
            config.with_request(source, Reading::Training(None), |request| {
                let allowance = if request.is_foreign()? {
                    setup::budget_to_import(config)
                } else {
                    setup::budget_to_read(source, config)
                };
                // What is sorted goes beside the result, on the disk that the user chose.
                let allowance = MemoryBudget { scratch: out.into(), cache: None, ..allowance? };
                Result::<_>::Ok(halograph_graph::import(request, out, &allowance)?)
            })?;
        let source = config
            .tables
            .edges
            .as_deref()
            .filter(|_| source.as_os_str().is_empty())
            .unwrap_or(source);
        notes.iter().for_each(|note| on_event(Event::Note(note)));
        warnings.iter().for_each(|warning| on_event(Event::Warning(warning)));
        let source = source.display();
        let out = out.display();
        let seconds = clock.elapsed().as_secs_f64();
        on_event(Event::Note(&format!("imported {source} to {out} in {seconds:.2} s")));
        Ok(())
    })
}
