//! The `halograph` command.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    halograph_cli::main(env::args_os().skip(1).collect()).into()
}
