//! What a long step shows. Here it is long because another job holds its entry in the cache.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use crate::support::Sandbox;

const STEP: &str = "importing the data";

/// A table of edges in `data`, and the lock on its entry.
fn held() -> (Sandbox, File) {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("data")).unwrap();
    fs::write(sandbox.path("data/edges.csv"), "source,target\na,b\nb,c\n").unwrap();
    sandbox.ok("info data");
    let mut files = fs::read_dir(sandbox.path("cache")).unwrap().map(|it| it.unwrap().path());
    let lock = File::open(files.find(|file| file.is_file()).unwrap()).unwrap();
    lock.lock().unwrap();
    (sandbox, lock)
}

#[test]
fn a_long_step_shows_on_a_terminal_and_is_cleared() {
    let (sandbox, lock) = held();
    let mut on_terminal = Command::new("script")
        .args(["--quiet", "--flush", "--return", "--command", r#""$PROGRAM" info data"#, "screen"])
        .env("PROGRAM", env!("CARGO_BIN_EXE_halograph"))
        .env("HALOGRAPH_CACHE", sandbox.path("cache"))
        .env("TERM", "xterm")
        .current_dir(sandbox.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let screen = || fs::read_to_string(sandbox.path("screen")).unwrap_or_default();
    let is_shown = (0..600).any(|_| {
        sleep(Duration::from_millis(100));
        screen().contains(STEP)
    });
    drop(lock);
    assert!(on_terminal.wait().unwrap().success() && is_shown, "{}", screen());
    let screen = screen();
    let after = screen.rsplit(STEP).next().unwrap();
    assert!(after.contains("\x1b[2K") && screen.contains("nodes: 3"), "{screen:?}");
}

#[test]
fn a_long_step_shows_nothing_in_a_pipe() {
    let (sandbox, lock) = held();
    let mut command = sandbox.command("info data");
    let mut piped = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    sleep(Duration::from_millis(1500));
    assert_eq!(piped.try_wait().unwrap(), None);
    drop(lock);
    let done = piped.wait_with_output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
}
