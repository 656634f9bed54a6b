//! What OGB's text files may hold, beyond the fixtures that its own loader has read.

use std::fs::{self, File};
use std::io::Write;

use flate2::write::GzEncoder;

use crate::support::Sandbox;

const NODES: usize = 60;

/// A ring in `ogb`, whose nodes have these rows of labels.
fn sandbox(label: impl Fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    let write = |name: &str, rows: &mut dyn Iterator<Item = String>| {
        let path = sandbox.path(&format!("ogb/{name}.csv.gz"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = GzEncoder::new(File::create(path).unwrap(), Default::default());
        rows.for_each(|row| writeln!(file, "{row}").unwrap());
    };
    write("raw/num-node-list", &mut [NODES.to_string()].into_iter());
    write("raw/edge", &mut (0..NODES).map(|node| format!("{node},{}", (node + 1) % NODES)));
    write("raw/node-label", &mut (0..NODES).map(label));
    for (at, set) in ["train", "valid", "test"].into_iter().enumerate() {
        write(&format!("split/time/{set}"), &mut (20 * at..20 * at + 20).map(|it| it.to_string()));
    }
    sandbox
}

#[test]
fn a_missing_label_is_no_class_however_it_is_written() {
    for missing in ["nan", "NaN", "\"\"", ""] {
        let label = |node: usize| match node % 10 {
            0 | 9 => missing.into(),
            _ => format!("{}.0", node % 3),
        };
        let info = sandbox(label).last("info ogb");
        let sizes = ["classes", "train", "val", "test"].map(|key| &info[key]);
        assert!(sizes == [3, 16, 16, 16] && info["task"] == "classes", "{missing}: {info}");
    }
}

#[test]
fn several_labels_are_scored_by_roc_auc_as_for_proteins() {
    let sandbox = sandbox(|node| match node % 10 {
        0 => "nan,nan".into(),
        _ => format!("{},{}", node % 2, node / 2 % 2),
    });
    sandbox.ok("import ogb --out imported");
    for data in ["ogb", "imported"] {
        assert_eq!(sandbox.last(&format!("train {data} epochs=1"))["metric"], "roc_auc");
    }
    assert_eq!(sandbox.last("train ogb epochs=1 metric=micro_f1")["metric"], "micro_f1");
}
