//! Takes the settings out of a command line, and leaves the rest to clap.

use std::ffi::OsString;
use std::path::{self, PathBuf};

use clap::{CommandFactory, Parser};
use halograph::Settings;
use halograph::bindings::without_password;

use crate::failure::Failure;
use crate::syntax::Command;

pub enum Request {
    /// Help, or the version.
    Print(String),
    Run(Command, Box<GivenSettings>),
}

#[derive(Default)]
pub struct GivenSettings {
    pub settings: Settings,
    has_edges: bool,
    pub has_log_every: bool,
}

impl GivenSettings {
    /// The setting `edges` takes the place of a data set's path.
    pub fn data(&self, path: Option<PathBuf>) -> Option<PathBuf> {
        path.or(self.has_edges.then(PathBuf::new))
    }
}

/// `words` are those after the program's name.
pub fn parse(words: Vec<OsString>) -> Result<Request, Failure> {
    // A mistake in the words is answered with some of them.
    let words = words.iter().map(|word| without_password(word.as_ref()).into()).collect();
    let (words, pairs) = take_settings(words)?;
    let command = match Command::try_parse_from(["halograph".into()].into_iter().chain(words)) {
        Ok(command) => command,
        Err(help) if !help.use_stderr() => return Ok(Request::Print(help.to_string())),
        Err(error) => return Err(Failure::BadInput(one_line(&error))),
    };
    let mut given = GivenSettings::default();
    if let Command::Train(train) = &command {
        train.config.iter().try_for_each(|file| given.settings.read(file).map(drop))?;
    }
    for (key, value) in &pairs {
        given.settings.set(key, value)?;
        given.has_edges |= key == "edges";
        given.has_log_every |= key.replace('-', "_") == "log_every";
    }
    Ok(Request::Run(command, given.into()))
}

type Pairs = Vec<(String, String)>;

/// Gives the other words, and the settings in their order. A setting is `key=value`, or a `--key`
/// that is no option of any command.
fn take_settings(words: Vec<OsString>) -> Result<(Vec<OsString>, Pairs), Failure> {
    let mut syntax = Command::command();
    syntax.build();
    let Some(command) = words.first().and_then(|name| syntax.find_subcommand(name)) else {
        return Ok((words, Vec::new()));
    };
    let option_of = |command: &clap::Command, key: &str| {
        let option = command.get_arguments().find(|option| option.get_long() == Some(key));
        option.map(|option| option.get_action().takes_values())
    };
    let is_setting = |key: &str| Settings::names().any(|(name, _)| name == key);
    let is_foreign = |key: &str| syntax.get_subcommands().any(|it| option_of(it, key).is_some());

    let mut rest = Vec::new();
    let mut pairs = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let (key, value) =
            text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        match (key.strip_prefix("--"), value) {
            (Some(""), None) => rest.extend([word].into_iter().chain(&mut words)),
            (Some(key), _) if let Some(takes_value) = option_of(command, key) => {
                let next = (takes_value && value.is_none()).then(|| words.next()).flatten();
                rest.extend([word].into_iter().chain(next));
            }
            (Some(key), _) if is_foreign(key) && !is_setting(key) => rest.push(word),
            (Some(key), Some(value)) => pairs.push((key.into(), value.into())),
            (Some(key), None) => {
                // The settings say what a missing value should be, or that the key is unknown.
                let value = words.next().unwrap_or_default().into_string();
                let value =
                    value.map_err(|_| Failure::BadInput(format!("--{key} is not valid UTF-8")))?;
                pairs.push((key.into(), value));
            }
            (None, Some(value)) if option_of(command, key).is_some() && !is_setting(key) => {
                return Err(Failure::BadInput(format!(
                    "{key} is no setting; write --{key} {value}"
                )));
            }
            (None, Some(value)) if !key.contains(path::is_separator) => {
                pairs.push((key.into(), value.into()))
            }
            _ => rest.push(word),
        }
    }
    Ok((rest, pairs))
}

/// Every error of the command is its last line, so clap's cause and tip are joined.
fn one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let Some(cause) = text.strip_prefix("error: ") else {
        return format!("give a command\n\n{}", text.trim_end());
    };
    let paragraphs = cause
        .split("\n\n")
        .filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    let paragraphs = paragraphs.map(|part| Vec::from_iter(part.split_whitespace()).join(" "));
    format!("{}; see `halograph --help`", Vec::from_iter(paragraphs).join("; "))
}
