//! However a run breaks, resuming it gives the files of an unbroken one.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use assert_cmd::prelude::*;

use crate::resume::{assert_same, files, graphs};
use crate::support::{Graph, Sandbox};

/// With `save_every=1`, most of the time goes into writing, so most kills cut a write short.
#[test]
fn kills_at_any_moment_change_nothing() {
    let sandbox = graphs();
    sandbox.ok("train data epochs=1 hidden_channels=8 num_layers=3 --out start");
    let mut state = 7u64;
    let mut draw = |below: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) % below
    };
    let jobs = [
        "data mode=gas runs=3 patience=4 weights=start save_every=1",
        "data mode=deferred runs=2 batch_norm=true save_every=1",
        "three mode=exact batch_norm=true save_every=2",
        "three mode=full runs=2 save_every=1",
    ];
    for (at, job) in jobs.into_iter().enumerate() {
        let words = format!("train {job} epochs=12 hidden_channels=8 num_layers=3 num_parts=5");
        sandbox.ok(&format!("{words} --out whole{at}"));
        let words = format!("{words} --resume --out run{at}");
        // The first kills come before any epoch, and the others a few epochs apart.
        for attempt in 0..20 {
            let mut command = sandbox.command(&words);
            let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
            let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
            let (epochs, micros) =
                if attempt < 4 { (0, draw(20_000)) } else { (1 + draw(3), draw(3_000)) };
            lines.by_ref().take(epochs as usize).for_each(drop);
            thread::sleep(Duration::from_micros(micros));
            child.kill().unwrap();
            let status = child.wait().unwrap().code();
            assert!(matches!(status, None | Some(0)), "{words}: {status:?}");
        }
        sandbox.ok(&words);
        assert_same(&sandbox, &format!("run{at}"), &format!("whole{at}"), &[]);
    }
}

#[test]
fn a_long_run_saves_its_state_unasked() {
    let sandbox = graphs();
    let mut command = sandbox.command("train data epochs=1000000 --out run");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let epochs = lines.take_while(|_| !sandbox.path("run/resume/state").exists()).count();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(epochs < 1_000_000);

    let mut command = sandbox.command("train --resume --out run");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill().unwrap();
    child.wait().unwrap();
    let epoch: usize = first.unwrap().unwrap().split([' ', ',']).nth(1).unwrap().parse().unwrap();
    assert!(epoch > epochs.max(1), "went on with epoch {epoch} after {epochs}");
}

#[test]
fn a_full_disk_or_a_crash_within_any_file_changes_nothing() {
    let sandbox = graphs();
    let words = "train data mode=deferred num_parts=4 hidden_channels=32";
    sandbox.ok(&format!("{words} epochs=30 --out whole"));
    let whole = files(&sandbox, "whole");
    let names = ["resume/job", "model.safetensors", "metrics.jsonl", "resume/state"];
    for (at, name) in names.into_iter().enumerate() {
        let blocks = (whole[name].len() - 1) / 512;
        for (survives, before) in [(true, None), (true, Some(2)), (false, None), (false, Some(2))] {
            let run = format!("run{at}-{survives}-{}", before.is_some());
            if let Some(epochs) = before {
                sandbox.ok(&format!("{words} epochs={epochs} --out {run}"));
            }
            let words = format!("{words} epochs=30 --resume --out {run}");
            let broken = sandbox.limited(blocks, survives, &words).output().unwrap();
            let remarks = String::from_utf8(broken.stderr).unwrap();
            assert_eq!(broken.status.code(), survives.then_some(1), "{run}: {remarks}");
            if survives {
                assert!(remarks.contains("cannot be written"), "{run}: {remarks}");
                assert!(at == 0 || remarks.contains("continue with --resume"), "{run}: {remarks}");
            }
            sandbox.ok(&words);
            assert_same(&sandbox, &run, "whole", &[]);
        }
    }
}

#[test]
fn after_ctrl_c_or_sigterm_the_printed_command_goes_on_with_the_next_epoch() {
    stop_and_go_on("INT", 130);
    stop_and_go_on("TERM", 143);
}

#[test]
fn sigterm_in_metis_ends_the_process_in_order() {
    let (sandbox, nodes) = (Sandbox::new(), 60_000);
    let far = |at: usize| {
        [at % nodes, at.wrapping_mul(2_654_435_761) % 999_983 % nodes].map(|it| it as _)
    };
    sandbox
        .save("data", &Graph { edges: (0..10 * nodes).map(far).collect(), ..Graph::chains(nodes) });
    let mut command = sandbox.command("train data partitioner=metis num_parts=500 --out run");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut remarks = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    remarks.find(|line| line.starts_with("computing on")).unwrap();
    thread::sleep(Duration::from_millis(500));
    Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]).assert().success();
    remarks.for_each(drop);
    assert_eq!(child.wait().unwrap().code(), Some(143));
}

fn stop_and_go_on(signal: &str, status: i32) {
    let sandbox = graphs();
    // The results overfill the pipe, so the job cannot end before the signal has arrived.
    let words = "train data mode=deferred num_parts=2 hidden_channels=4 runs=2 epochs=400 --json";
    let mut command = sandbox.command(&format!("{words} --out run"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).assert().success();
    let mut remarks = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    remarks.find(|line| line.starts_with("stopping")).unwrap();
    let epochs = 1 + lines.count();
    let advice = remarks.last().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(status));

    let advice = advice.trim().strip_prefix("halograph ").unwrap();
    assert_eq!(epochs + sandbox.json(advice).len(), 2 * 400 + 1);
    sandbox.ok(&format!("{words} --out whole"));
    assert_same(&sandbox, "run", "whole", &[]);
}
