//! The `halograph` command: arguments in, lines out. The work is all the library's.
//!
//! This is a library so that the Python package can hold the command too. It has no stable interface.

mod args;
mod bars;
mod commands;
mod console;
mod failure;
mod interrupt;
#[cfg(feature = "mpi")]
mod mpi;
mod ranks;
mod syntax;

use std::ffi::OsString;

use crate::args::Request;
use crate::console::Console;
use crate::failure::Failure;

/// Runs the `words` after the program's name, and gives the exit status. Call it once in a process.
pub fn main(words: Vec<OsString>) -> u8 {
    let report = |failure: Failure| {
        let kind = if let Failure::Interrupted(_) = failure { "interrupted" } else { "error" };
        Console::default().remark(format_args!("{kind}: {}", failure.cause()));
        failure.status()
    };
    ranks::run(|| run(words, &mut Console::default()), report)
}

fn run(words: Vec<OsString>, console: &mut Console) -> Result<(), Failure> {
    match args::parse(words)? {
        Request::Print(text) => console.result(text.trim_end()),
        Request::Run(command, given) => commands::run(command, *given, console)?,
    }
    console.check().map_err(|cause| Failure::Other(format!("standard output: {cause}")))
}
