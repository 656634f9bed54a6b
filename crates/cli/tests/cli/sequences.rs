//! Graphs whose nodes have sequences, and the setting `encoder`.

use crate::resume::assert_same;
use crate::support::{CLASSES, Graph, Sandbox, number};

/// Chains without features. A node has three to seven steps, and its class is the place of a mark
/// among the last three, so that the sum of its steps tells nothing. The padding is NaN.
pub fn ordered(sandbox: &Sandbox, folder: &str, shape @ [nodes, steps, width]: [usize; 3]) {
    sandbox.save(folder, &Graph { x: vec![], ..Graph::chains(nodes) });
    let length = |node: usize| 3 + node % 5;
    let value = |at: usize| match (at / width / steps, at / width % steps) {
        (node, step) if step >= length(node) => f32::NAN,
        (node, step) => f32::from(length(node) - 1 - step == node % CLASSES),
    };
    let values = Vec::from_iter((0..nodes * steps * width).flat_map(|at| value(at).to_le_bytes()));
    sandbox.save_array(&format!("{folder}/x_seq"), "<f4", &shape, &values);
    let lengths = Vec::from_iter((0..nodes).map(|node| length(node) as u8));
    sandbox.save_array(&format!("{folder}/seq_len"), "|u1", &[nodes, 1], &lengths);
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    ordered(&sandbox, "data", [240, 7, 2]);
    sandbox
}

#[test]
fn every_encoder_learns_from_the_order_of_steps_with_the_same_bytes_on_any_threads() {
    let sandbox = sandbox();
    let modes = ["gas", "deferred", "exact", "full"];
    for (encoder, mode) in ["lstm", "gru", "rnn_tanh", "rnn_relu"].into_iter().zip(modes) {
        let words = format!(
            "train data encoder={encoder} encoder_hidden=16 mode={mode} num_parts=4 batch_size=2 epochs=50"
        );
        let done = sandbox.last(&format!("{words} threads=1 --out {mode}-1"));
        assert!(number(&done["test"]) > 0.95, "{encoder}: {done}");
        sandbox.ok(&format!("{words} threads=2 --out {mode}-2"));
        assert_eq!(sandbox.tensors(&format!("{mode}-1")), sandbox.tensors(&format!("{mode}-2")));
    }
    let (lines, remarks) = sandbox.ok("train data epochs=50 --json");
    assert!(remarks.contains("warning: x_seq is not used"), "{remarks}");
    assert!(number(&crate::support::json_lines(&lines).pop().unwrap()["test"]) < 0.5);
}

#[test]
fn a_model_predicts_on_sequences_with_other_padding_but_not_with_other_steps() {
    let sandbox = sandbox();
    sandbox.ok("train data encoder=gru epochs=2 --out run");
    ordered(&sandbox, "longer", [240, 11, 2]);
    sandbox.ok("predict run --logits --out own.npy");
    sandbox.ok("predict run longer --logits --out longer.npy");
    assert!(sandbox.read("own.npy") == sandbox.read("longer.npy"));

    ordered(&sandbox, "wider", [240, 7, 3]);
    sandbox
        .refuses("predict run wider --out no.csv", &["3 values in a step", "2 values in a step"]);
    sandbox.save("plain", &Graph::chains(34));
    sandbox.refuses("predict run plain --out no.csv", &["plain", "x_seq"]);
    let info = sandbox.last("info longer");
    assert_eq!([number(&info["steps"]), number(&info["step_features"])], [11.0, 2.0]);
}

#[test]
fn a_run_with_an_encoder_resumes_on_imported_data_but_not_on_other_sequences() {
    let sandbox = sandbox();
    let words =
        "encoder=lstm encoder_hidden=8 encoder_bidirectional=true mode=deferred num_parts=4";
    sandbox.ok("import data --out imported");
    sandbox.ok(&format!("train imported {words} epochs=5 --out whole"));
    sandbox.ok(&format!("train imported {words} epochs=2 --out run"));
    sandbox.ok("train --resume --out run epochs=5");
    assert_same(&sandbox, "run", "whole", &[]);

    sandbox.save_array("data/seq_len", "|u1", &[240, 1], &[3; 240]);
    sandbox.refuses("train data --resume --out run epochs=6", &["data"]);
}

#[test]
fn an_encoders_settings_are_refused_where_they_cannot_apply() {
    let sandbox = sandbox();
    sandbox.refuses("train demo encoder=gru", &["no array x_seq"]);
    sandbox.refuses("train data encoder_hidden=8", &["encoder_hidden", "encoder=gru"]);
    sandbox.refuses("train data encoder=gru encoder_proj=8", &["only for encoder=lstm"]);
    sandbox.refuses("train data encoder=lstm encoder_proj=64", &["below encoder_hidden=64"]);
    sandbox.refuses("train data encoder=rnn", &["rnn_tanh"]);
    sandbox.ok("train data model=appnp encoder=gru epochs=0 --out run");
    sandbox.refuses("predict run --embeddings --out no.npy", &["no hidden layer"]);
}
