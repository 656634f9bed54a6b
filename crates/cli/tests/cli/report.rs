//! `report.html`. `scripts/check_report.py` opens one in a browser.

use std::process::Command;

use crate::support::{Graph, Sandbox};
use crate::tables::{self, FILES};

/// The text of the section with this title, without its tags.
fn section(page: &str, title: &str) -> String {
    let rest =
        page.split_once(&format!("<h2>{title}</h2>")).unwrap_or_else(|| panic!("no {title}")).1;
    let texts =
        rest.split_once("</section>").unwrap().0.split('<').filter_map(|part| part.split_once('>'));
    Vec::from_iter(texts.map(|(_, text)| text.trim()).filter(|text| !text.is_empty())).join(" ")
}

#[test]
fn the_scores_of_each_class_are_those_of_the_best_models_predictions_also_after_a_resume() {
    let graph = Graph::noisy(200, 6.0);
    let sandbox = Sandbox::with(&graph);
    // Without a learning rate the first epoch stays the best, so the resumed run never meets it.
    sandbox.ok("train data epochs=2 lr=0 --out resumed");
    sandbox.ok("train --resume --out resumed epochs=4");
    sandbox.ok("train data epochs=30 metric=roc_auc --out ranked");
    for run in ["resumed", "ranked"] {
        sandbox.ok(&format!("predict {run} --out {run}.npy"));
        let mut counts = [[0; 3]; 3];
        for (node, said) in sandbox.read(&format!("{run}.npy"))[128..].chunks(8).enumerate() {
            counts[graph.y[node]][said[0] as usize] += usize::from(graph.test[node]);
        }
        let page = sandbox.text(&format!("{run}/report.html"));
        for (class, row) in counts.iter().enumerate() {
            let (actual, said) =
                (row.iter().sum::<usize>(), counts.iter().map(|row| row[class]).sum::<usize>());
            let [precision, recall] = [said, actual].map(|all| {
                if all > 0 {
                    format!("{:.4}", row[class] as f64 / all as f64)
                } else {
                    "n/a".into()
                }
            });
            assert!(
                section(&page, "Scores for each class")
                    .contains(&format!(" {class} {actual} {precision} {recall} ")),
                "{run}"
            );
        }
        // The 50 test nodes are 17, 17 and 16 of the classes 0, 1 and 2, which is the order of the matrix.
        let row = |(class, row): (usize, &[usize; 3])| {
            String::from_iter(
                [format!(" {class}")]
                    .into_iter()
                    .chain(row.iter().filter(|&&n| n > 0).map(|n| format!(" {n}"))),
            )
        };
        assert!(
            section(&page, "Confusion matrix")
                .ends_with(&String::from_iter(counts.iter().enumerate().map(row))),
            "{run}"
        );
    }
}

#[cfg(unix)]
#[test]
fn its_command_repeats_the_run_and_a_users_text_is_no_markup() {
    let sandbox = tables::sandbox();
    let mut train =
        sandbox.command(&format!("train {FILES} label=risk model=sage epochs=5 seed=3 --out run"));
    assert!(train.arg("ignore=Age (!)").output().unwrap().status.success());
    let page = sandbox.text("run/report.html");
    assert!(!page.contains("<b>high") && page.contains("&#60;b&#62;high"));
    for title in
        ["Learning curves", "Staleness", "Data", "Parts, batches and halo", "Time and memory"]
    {
        assert!(!section(&page, title).is_empty());
    }
    let command = section(&page, "To repeat the run").replace("&#39;", "'").replacen(
        "halograph",
        env!("CARGO_BIN_EXE_halograph"),
        1,
    );
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{command} --out ../again")]).current_dir(sandbox.path("may"));
    assert!(
        shell.env("HALOGRAPH_CACHE", sandbox.path("cache")).output().unwrap().status.success(),
        "{command}"
    );
    assert_eq!(sandbox.tensors("again"), sandbox.tensors("run"));
}
