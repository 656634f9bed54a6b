//! Graphs of several types: random ones for the properties, and one against PyG's `HeteroConv`.

use std::fs;

use halograph_graph::{Dataset, MemoryBudget, open_graphs, prepare};
use halograph_tensor::testing::{assert_close, gpu, random};
use halograph_tensor::{Device, Key};
use proptest::collection::vec;
use proptest::prelude::*;

use super::cases::{Case, seeded};
use super::modes::frozen_gradient;
use super::pytorch::tensors_of;
use super::{config, features};
use crate::base::Result;
use crate::engine::Tier;
use crate::settings::Reading;

/// From scripts/make_relational_fixtures.py.
const FILE: &[u8] = include_bytes!("relational.safetensors");
/// The rows of the tables posts, users and teams.
const ROWS: [usize; 3] = [20, 12, 7];

/// A post has an author, perhaps an editor, and perhaps a parent. A user has a team. `draw` gives a
/// number for each row and reference, and for a row's time if it `has_times`.
pub fn database(draw: impl Fn(usize, usize) -> usize, has_times: bool) -> Result<Dataset> {
    let [posts, users, teams] = ROWS;
    let time = |row, salt| {
        if has_times { format!("2024-01-{:02}", 1 + draw(row, salt) % 9) } else { String::new() }
    };
    let post = |row| {
        let editor = if row % 3 == 0 { String::new() } else { (draw(row, 1) % users).to_string() };
        let parent = if row % 4 == 0 { String::new() } else { (draw(row, 2) % posts).to_string() };
        let class = ["a", "b", "c"][row % 3];
        format!(
            "{row},{},{editor},{parent},{},{class},{}\n",
            draw(row, 0) % users,
            time(row, 4),
            draw(row, 6)
        )
    };
    let user = |row| format!("{row},{},{},{}\n", draw(row, 3) % teams, time(row, 5), draw(row, 7));
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, header: &str, rows: Vec<String>| {
        fs::write(folder.path().join(name), format!("{header}\n{}", rows.concat())).unwrap()
    };
    write("posts.csv", "id,author,editor,parent,time,class,words", (0..posts).map(post).collect());
    write("users.csv", "id,team,time,age", (0..users).map(user).collect());
    write("teams.csv", "id,size", (0..teams).map(|row| format!("{row},{}\n", row * row)).collect());
    let references = "posts.author:users,posts.editor:users,posts.parent:posts,users.team:teams";
    let config = config(&format!("label=posts.class references={references}"));
    let budget = &MemoryBudget::unlimited();
    let imported = config
        .with_request(folder.path(), Reading::Training(None), |request| prepare(request, budget))?;
    Ok(open_graphs(&imported.path, config.data.cleaning(), None, budget)?.remove(0))
}

pub fn cases() -> impl Strategy<Value = Case> {
    let sizes = (2..7usize, 1..4usize, 1..12usize);
    (
        vec(0..999usize, 8 * ROWS[0]),
        sizes,
        any::<[bool; 2]>(),
        prop::option::weighted(0.2, 0..1000u64),
    )
        .prop_map(|(draws, (parts, layers, hidden), [has_times, on_host], gpu)| Case {
            data: database(|row, salt| draws[8 * row + salt], has_times).unwrap(),
            parts,
            words: format!(
                "model=relational num_layers={layers} hidden_channels={hidden} dropout=0.3"
            ),
            tiers: vec![if on_host { Tier::Host } else { Tier::Device }],
            gpu,
        })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn exact_equals_full_on_a_graph_of_several_types(case in cases(), batch_size in 1..3usize) {
        prop_assert!(case.data.schema.types().unwrap().names.len() > 1);
        let (mut full, mut exact) = case.with("mode=exact").full_and_cut(batch_size)?;
        assert_close(&exact.logits()?, &full.logits()?, 1e-5, "logits");
        let [ours, theirs] = [frozen_gradient(&mut exact, Key::new(1))?, frozen_gradient(&mut full, Key::new(1))?];
        assert_close(&[ours.0], &[theirs.0], 1e-5, "loss");
        assert_close(&ours.1, &theirs.1, 1e-4, "gradients");
    }
}

#[test]
fn values_and_gradients_are_those_of_pygs_hetero_conv() -> Result<()> {
    let mut data = database(|row, salt| row * row * (salt + 1) + 3 * salt, false)?;
    let types = data.schema.types().unwrap();
    assert_eq!(types.names, ["posts", "users", "teams"]);
    // The script has them in this order too.
    assert_eq!(
        Vec::from_iter(types.relations.iter().map(|it| &it.name)),
        [
            "posts.author",
            "posts.editor",
            "posts.parent",
            "reverse of posts.parent",
            "reverse of posts.author",
            "reverse of posts.editor",
            "users.team",
            "reverse of users.team",
        ]
    );
    data.features = features(random(60, data.nodes() * 5), 5, false).into();
    let expected = |name: &str| tensors_of(FILE, name).remove(0).values;
    let words = "model=relational num_layers=3 hidden_channels=6 dropout=0 mode=exact".into();
    let case = Case { data, parts: 1, words, tiers: vec![Tier::Device], gpu: None };
    for (parts, tier, device) in
        [(1, Tier::Device, Device::cpu()), (4, Tier::File, Device::cpu()), (3, Tier::Host, gpu(0))]
    {
        let mut engine = Case { tiers: vec![tier], ..case.clone() }.engine(parts, 1, &device)?;
        engine.set_weights(&tensors_of(FILE, "start/"))?;
        assert_close(&engine.logits()?, &expected("logits"), 1e-5, "logits");
        let (loss, ours) = frozen_gradient(&mut engine, Key::new(0))?;
        let theirs =
            engine.weights()?.into_iter().flat_map(|it| expected(&format!("gradient/{}", it.name)));
        assert_close(&[loss], &expected("loss"), 1e-5, "loss");
        assert_close(&ours, &Vec::from_iter(theirs), 2e-5, "gradients");
    }
    Ok(())
}
