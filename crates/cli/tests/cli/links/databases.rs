//! `link=`, on one table of a database.

use std::collections::BTreeSet;
use std::fs;

use super::{PLACES, SMALL, USERS, pairs, visits, write};
use crate::accuracy::real_data;
use crate::support::{Sandbox, number, predicted};

#[test]
fn a_table_of_links_may_reach_its_source_through_another() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("shop")).unwrap();
    let kinds = |count| (0..count).map(|id: usize| [id.to_string(), format!("kind {}", id % 6)]);
    write(&sandbox, "shop/customers.csv", "id,segment", kinds(USERS));
    write(&sandbox, "shop/products.csv", "id,category", kinds(PLACES));
    write(
        &sandbox,
        "shop/orders.csv",
        "id,customer_id",
        (0..2 * USERS).map(|order| [1000 + order, order / 2]),
    );
    let lines = visits().into_iter().map(|[user, place]| [1000 + 2 * user + place % 2, place]);
    write(&sandbox, "shop/lines.csv", "order_id,product_id", lines);

    let done =
        sandbox.last(&format!("train shop link=lines source=customers {SMALL} cutoff=5 --out run"));
    assert!(
        number(&done["test"]) > 2.0 * number(&done["baselines"]["popularity"]["test"]),
        "{done}"
    );
    let all = BTreeSet::from_iter(pairs(&predicted(&sandbox, "run --top 100")));
    assert!(all.is_disjoint(&visits()) && all.len() + visits().len() == USERS * PLACES);

    sandbox.refuses("train shop link=line_items", &["line_items", "lines"]);
    sandbox.refuses("train shop link=products", &["products"]);
    sandbox.refuses("train shop task=link", &["link="]);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn the_playlists_of_chinook_beat_popularity() {
    let words =
        format!("train {} link=PlaylistTrack effort=quick", real_data().join("chinook").display());
    let done = Sandbox::with_defaults().last(&words);
    assert!(
        number(&done["test"]) > 2.0 * number(&done["baselines"]["popularity"]["test"]),
        "{done}"
    );
}
