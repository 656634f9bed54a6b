//! What Slurm sets for a task, and the manual's batch script on stand-ins for its commands.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use crate::support::{Graph, Sandbox};

#[test]
fn tasks_without_mpi_are_refused_before_they_write() {
    let sandbox = Sandbox::with(&Graph::chains(40));
    let run = |words: &str, variables: &[(&str, &str)]| {
        sandbox.command(words).envs(variables.iter().copied()).output().unwrap()
    };
    let four = ("SLURM_STEP_NUM_TASKS", "4");
    for words in ["train data", "import data", "predict nowhere"] {
        let output = run(&format!("{words} --out out"), &[four]);
        let remarks = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && remarks.contains("--mpi=pmix"), "{remarks}");
        assert!(!sandbox.path("out").exists());
    }
    // A batch script's own process, a step of one task, and an interactive shell are alone.
    let alone: [&[_]; 3] = [
        &[("SLURM_NTASKS", "4")],
        &[("SLURM_STEP_NUM_TASKS", "1")],
        &[four, ("SLURM_PTY_PORT", "7")],
    ];
    for variables in alone {
        assert!(run("train data epochs=1", variables).status.success(), "{variables:?}");
    }
}

#[test]
fn the_sample_passes_its_cores_on_and_requeues_only_a_run_that_was_saved() {
    let manual = include_str!("../../../../docs/cluster.md");
    let script = manual.split("```bash\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(script.contains("--signal=TERM@") && script.contains("--resume"));
    for (status, calls) in [(0, 1), (2, 1), (143, 2)] {
        let sandbox = Sandbox::new();
        for (name, status) in [("srun", status), ("scontrol", 0)] {
            let text = format!("#!/bin/sh\necho {name} \"$@\" >>calls\nexit {status}\n");
            fs::write(sandbox.path(name), text).unwrap();
            fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        let path = format!("{}:{}", sandbox.path("").display(), env::var("PATH").unwrap());
        let variables = [("PATH", &*path), ("SLURM_JOB_ID", "17"), ("SLURM_CPUS_PER_TASK", "32")];
        let mut bash = Command::new("bash");
        let ended =
            bash.args(["-c", script]).envs(variables).current_dir(sandbox.path("")).status();
        let log = sandbox.text("calls");
        assert!(log.contains("--cpus-per-task=32") && log.lines().count() == calls, "{log}");
        assert_eq!(log.ends_with("scontrol requeue 17\n"), status == 143);
        assert_eq!(ended.unwrap().code(), Some(status));
    }
}
