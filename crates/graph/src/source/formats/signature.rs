//! Which format a file has, by its first bytes. Those that hold no table are refused by name.

use std::io::Read;

use crate::base::Result;
use crate::source::input::Input;
use crate::source::location;

/// The bytes that are looked at.
const START: u64 = 4096;
const AS_EDGES: &str = "save it as a table with a row for each edge, or read it with NetworkX and \
                        give that graph to halograph.train in Python";

pub(super) enum Signature {
    Parquet,
    Arrow { is_stream: bool },
    Workbook,
    Json { is_list: bool },
    Text,
}

impl Signature {
    pub fn of(input: &Input) -> Result<Signature> {
        let start = |all: &mut dyn Read| {
            let mut bytes = Vec::new();
            all.take(START).read_to_end(&mut bytes).map_err(|error| input.unreadable(error))?;
            Result::<_>::Ok(bytes)
        };
        let refuse = |what: &str, advice: &str| {
            Err(input.error(format!("is {what}, which is no table; {advice}")))
        };
        let bytes = start(&mut input.bytes()?)?;
        match &bytes[..] {
            [b'P', b'A', b'R', b'1', ..] => return Ok(Signature::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => {
                return Ok(Signature::Arrow { is_stream: false });
            }
            [0xff, 0xff, 0xff, 0xff, ..] => return Ok(Signature::Arrow { is_stream: true }),
            [b'P', b'K', 3, 4, ..] if location::is_workbook(&input.path) => {
                return Ok(Signature::Workbook);
            }
            [b'P', b'K', 3, 4, ..] => {
                return refuse("an archive", "a workbook must end in .xlsx, and tables in .zip");
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return refuse("an old or encrypted workbook", "save it as a plain .xlsx");
            }
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
                let advice = "give features as features=FILE, and edges as edge_index.npy in a folder of arrays";
                return refuse("a NumPy matrix", advice);
            }
            _ if bytes.starts_with(b"SQLite format 3") => {
                return refuse("an SQLite database", "give it as DATA, or export this table");
            }
            _ => {}
        }

        let text = String::from_utf8_lossy(&start(&mut input.text()?)?).to_lowercase();
        if let Some(format) = graph_format(&text) {
            return refuse(format, AS_EDGES);
        }
        let packed = String::from_iter(text.split_whitespace().take(3));
        Ok(match packed.as_bytes() {
            [b'{', b'"', ..] if is_json(&text) => Signature::Json { is_list: false },
            [b'[', b'{', ..] => Signature::Json { is_list: true },
            _ => Signature::Text,
        })
    }
}

/// PostgreSQL's arrays also start with `{"`, but no colon follows their first item.
fn is_json(text: &str) -> bool {
    text.contains("\":") || text.contains("\" :")
}

/// The name of a format that is made for graphs, from the start of a file in small letters.
fn graph_format(text: &str) -> Option<&'static str> {
    if text.starts_with("%%matrixmarket") {
        return Some("a matrix in the Matrix Market format");
    }
    let is_preamble = |line: &&str| {
        ["#", "%", "//", "creator ", "version "].iter().any(|start| line.starts_with(start))
    };
    let lines = text.lines().map(str::trim).filter(|line| !is_preamble(line));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace).take(4));
    Some(match words[..] {
        [first, ..] if first.starts_with("<?xml") || first.starts_with("<graphml") => {
            let known = [("<graphml", "GraphML"), ("<gexf", "GEXF")];
            known.into_iter().find(|(tag, _)| text.contains(tag)).map_or("XML", |(_, name)| name)
        }
        ["<!doctype" | "<html>" | "<html", ..] => "a web page",
        ["graph", "[", ..] | ["graph[", ..] => "GML",
        ["*vertices" | "*network" | "*arcs" | "*edges", ..] => "a network in Pajek's format",
        ["graph" | "digraph" | "strict", ..] if words.iter().any(|word| word.ends_with('{')) => {
            "a graph in Graphviz's DOT"
        }
        _ => return None,
    })
}
