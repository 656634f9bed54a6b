//! From the command line to a job. Any option that is not the command's own is a setting.

use std::ffi::{OsStr, OsString};
use std::path::{self, PathBuf};

use halograph::{Output, PredictJob, Settings, TrainJob};
use lexopt::Arg::{Long, Short, Value};
use lexopt::{Parser, ValueExt};

use crate::Failure;

pub enum Command {
    Print(String),
    Train { job: TrainJob, json: bool },
    Plan { job: TrainJob, json: bool },
    Predict(PredictJob),
    Serve(halograph_serve::Job),
    Import { source: PathBuf, out: PathBuf, settings: Settings },
    Schema { path: PathBuf, settings: Settings },
    Info { path: PathBuf, settings: Settings, json: bool },
    Cache { clear: bool },
}

/// What a command accepts.
struct Syntax {
    name: &'static str,
    options: &'static [&'static str],
    max_paths: usize,
    help: fn() -> String,
    build: fn(Words) -> Result<Command, Failure>,
}

const COMMANDS: [Syntax; 7] = [
    Syntax {
        name: "train",
        options: &["config", "out", "resume", "plan", "json"],
        max_paths: 1,
        help: || format!("{}\n{}", include_str!("help/train.txt"), Settings::help()),
        build: train,
    },
    Syntax {
        name: "predict",
        options: &["out", "logits", "embeddings"],
        max_paths: 2,
        help: || include_str!("help/predict.txt").into(),
        build: predict,
    },
    Syntax {
        name: "serve",
        options: &["host", "port", "name"],
        max_paths: 2,
        help: || format!("{}\n{}", include_str!("help/serve.txt"), halograph_serve::help()),
        build: serve,
    },
    Syntax {
        name: "import",
        options: &["out"],
        max_paths: 1,
        help: || include_str!("help/import.txt").into(),
        build: import,
    },
    Syntax {
        name: "info",
        options: &["json", "schema"],
        max_paths: 1,
        help: || include_str!("help/info.txt").into(),
        build: info,
    },
    Syntax {
        name: "cache",
        options: &["clear"],
        max_paths: 0,
        help: || include_str!("help/cache.txt").into(),
        build: |words| Ok(Command::Cache { clear: words.clear }),
    },
    Syntax {
        name: "completions",
        options: &[],
        max_paths: 1,
        help: || include_str!("help/completions.txt").into(),
        build: completions,
    },
];

const HELP: &str = include_str!("help/main.txt");

/// The words after the command, sorted by kind.
#[derive(Default)]
struct Words {
    paths: Vec<PathBuf>,
    /// Whether `edges` is set, which takes the place of a data set's path.
    has_edges: bool,
    settings: Settings,
    out: Option<PathBuf>,
    host: Option<String>,
    port: Option<u16>,
    name: Option<String>,
    clear: bool,
    resume: bool,
    plan: bool,
    json: bool,
    schema: bool,
    logits: bool,
    embeddings: bool,
}

impl Words {
    fn data(&mut self) -> Option<PathBuf> {
        self.paths.pop().or(self.has_edges.then(PathBuf::new))
    }
}

pub fn parse(words: Vec<OsString>) -> Result<Command, Failure> {
    let mut parser = Parser::from_args(words);
    match parser.next()? {
        None => Err(bad(format!("give a command\n\n{}", HELP.trim_end()))),
        Some(Short('h') | Long("help")) => Ok(Command::Print(HELP.into())),
        Some(Short('V') | Long("version")) => {
            Ok(Command::Print(concat!("halograph ", env!("CARGO_PKG_VERSION")).into()))
        }
        Some(Value(name)) if name == "help" => Ok(Command::Print(match parser.value() {
            Ok(name) => (find(&name)?.help)(),
            Err(_) => HELP.into(),
        })),
        Some(Value(name)) => parse_words(find(&name)?, parser),
        Some(other) => Err(other.unexpected().into()),
    }
}

fn find(name: &OsStr) -> Result<&'static Syntax, Failure> {
    COMMANDS.iter().find(|syntax| name == syntax.name).ok_or_else(|| {
        let known = COMMANDS.map(|syntax| syntax.name).join(", ");
        bad(format!("there is no command `{}`; choose one of {known}", name.display()))
    })
}

fn parse_words(syntax: &Syntax, mut parser: Parser) -> Result<Command, Failure> {
    // `schema` is an option of `info`, and also a setting.
    let is_option =
        |name: &str| name != "schema" && COMMANDS.iter().any(|it| it.options.contains(&name));
    let mut words = Words::default();
    while let Some(word) = parser.next()? {
        match word {
            Short('h') | Long("help") => return Ok(Command::Print((syntax.help)())),
            Long(name) if is_option(name) && !syntax.options.contains(&name) => {
                return Err(bad(format!("{} has no option --{name}", syntax.name)));
            }
            Long("config") => _ = words.settings.read(path_after("--config", &mut parser)?)?,
            Long("out") => words.out = Some(path_after("--out", &mut parser)?),
            Long("host") => words.host = Some(parser.value()?.string()?),
            Long("port") => {
                let port = parser.value()?.parse();
                words.port = Some(port.map_err(|_| bad("--port needs a number from 0 to 65535"))?);
            }
            Long("name") => words.name = Some(parser.value()?.string()?),
            Long("clear") => words.clear = true,
            Long("resume") => words.resume = true,
            Long("plan") => words.plan = true,
            Long("schema") if syntax.name == "info" => words.schema = true,
            Long("json") => words.json = true,
            Long("logits") => words.logits = true,
            Long("embeddings") => words.embeddings = true,
            Long(key) => {
                let key = key.to_owned();
                words.has_edges |= key == "edges";
                // The settings say what a missing value should be, or that the key is unknown.
                words.settings.set(&key, &parser.value().unwrap_or_default().string()?)?;
            }
            Value(word) => match word.to_str().and_then(|word| word.split_once('=')) {
                Some((key, value)) if is_option(key) && syntax.options.contains(&key) => {
                    return Err(bad(format!("{key} is no setting; write --{key} {value}")));
                }
                Some((key, value)) if !key.contains(path::is_separator) => {
                    words.has_edges |= key == "edges";
                    words.settings.set(key, value)?;
                }
                _ if words.paths.len() < syntax.max_paths => words.paths.push(word.into()),
                _ if syntax.name == "train" => {
                    let cause = Value(word).unexpected();
                    return Err(bad(format!(
                        "{cause}; two tables are given as edges=FILE nodes=FILE"
                    )));
                }
                _ => return Err(Value(word).unexpected().into()),
            },
            Short(_) => return Err(word.unexpected().into()),
        }
    }
    (syntax.build)(words)
}

fn path_after(option: &str, parser: &mut Parser) -> Result<PathBuf, Failure> {
    let path = parser.value()?;
    if path.is_empty() || path.as_encoded_bytes().starts_with(b"--") {
        return Err(bad(format!("{option} needs a path")));
    }
    Ok(path.into())
}

fn train(mut words: Words) -> Result<Command, Failure> {
    let mut job = TrainJob::default();
    (job.data, job.out, job.settings) = (words.paths.pop(), words.out, words.settings);
    job.resume = words.resume;
    let json = words.json;
    Ok(if words.plan { Command::Plan { job, json } } else { Command::Train { job, json } })
}

fn predict(words: Words) -> Result<Command, Failure> {
    let mut paths = words.paths.into_iter();
    let run = paths.next().ok_or_else(|| bad("predict needs a run's folder or a model file"))?;
    let out = words.out.ok_or_else(|| bad("predict needs --out FILE, a .csv, .parquet or .npy"))?;
    let mut job = PredictJob::new(run, out);
    (job.data, job.settings) = (paths.next(), words.settings);
    job.output = match (words.logits, words.embeddings) {
        (false, false) => Output::Predictions,
        (true, false) => Output::Logits,
        (false, true) => Output::Embeddings,
        (true, true) => return Err(bad("give --logits or --embeddings, not both")),
    };
    Ok(Command::Predict(job))
}

fn serve(words: Words) -> Result<Command, Failure> {
    let Words { paths, host, port, name, settings, .. } = words;
    let (mut paths, host, port) =
        (paths.into_iter(), host.unwrap_or("127.0.0.1".into()), port.unwrap_or(8000));
    let run = paths.next().ok_or_else(|| bad("serve needs a run's folder or a model file"))?;
    Ok(Command::Serve(halograph_serve::Job { run, data: paths.next(), host, port, name, settings }))
}

fn import(mut words: Words) -> Result<Command, Failure> {
    let source = words.data().ok_or_else(|| bad("import needs a data set, or edges=FILE"))?;
    let out = words.out.ok_or_else(|| bad("import needs --out DIR, a new or empty folder"))?;
    Ok(Command::Import { source, out, settings: words.settings })
}

fn info(mut words: Words) -> Result<Command, Failure> {
    let path = words.data().ok_or_else(|| bad("info needs a data set, a run, or `cuda`"))?;
    match (words.schema, words.json) {
        (true, true) => Err(bad("a schema is TOML; give --schema or --json, not both")),
        (true, false) => Ok(Command::Schema { path, settings: words.settings }),
        (false, json) => Ok(Command::Info { path, settings: words.settings, json }),
    }
}

fn completions(words: Words) -> Result<Command, Failure> {
    let bash = include_str!("completions/halograph.bash");
    Ok(Command::Print(match words.paths.first().and_then(|shell| shell.to_str()) {
        Some("bash") => bash.into(),
        Some("zsh") => {
            format!("autoload -Uz compinit bashcompinit && compinit && bashcompinit\n{bash}")
        }
        Some("fish") => include_str!("completions/halograph.fish").into(),
        _ => return Err(bad("completions needs a shell: bash, zsh or fish")),
    }))
}

fn bad(cause: impl Into<String>) -> Failure {
    Failure::BadInput(cause.into())
}

impl From<lexopt::Error> for Failure {
    fn from(error: lexopt::Error) -> Failure {
        bad(format!("{error}; see `halograph --help`"))
    }
}
