//! The summary of each node's edges, against hand calculations.

use super::*;

const NODES: &str = "id,label\na,0\nb,1\nc,0\n";

/// Each node's row without its own features.
fn summaries(edges: &str, words: &str) -> (Dataset, Vec<Vec<f32>>) {
    let words = format!("edge_features=true directed=false {words}");
    let mut data = open(&[("nodes.csv", NODES), ("edges.csv", edges)], &words).unwrap();
    data.append_edge_features(&MemoryBudget::unlimited()).unwrap();
    let width = data.features.width();
    let rows = features(&data)
        .chunks(width)
        .map(|row| row[width - data.edge_features..].to_vec())
        .collect();
    (data, rows)
}

#[test]
fn counts_weights_and_categories_are_kept_by_direction_before_edges_are_merged() {
    let edges = "source,target,weight,way\na,b,1,card\na,b,3,cash\n,,,\na,c,8,card\nc,a,2,cash\n";
    let (data, rows) = summaries(edges, "kinds=way:category");
    let [one, two, three, eight] = [1f32, 2.0, 3.0, 8.0].map(f32::asinh);
    // The degree; then for each direction the edges per neighbour, the weights' mean, least and largest, and the ways' means.
    let outgoing = [1.5, (one + three + eight) / 3.0, one, eight, 2.0 * one / 3.0, one / 3.0];
    assert_close(
        &rows[0],
        &[&[3f32.ln()][..], &outgoing, &[0.5, two, two, two, 0.0, one]].concat(),
    );
    let incoming = [2.0, (one + three) / 2.0, one, three, one / 2.0, one / 2.0];
    assert_close(&rows[1], &[&[2f32.ln()][..], &[0.0; 6], &incoming].concat());
    let names = Vec::from_iter(data.named_columns().into_iter().map(|column| column.name));
    assert_eq!(names[2..], ["(direction of edges)", "edges.weight", "edges.way"]);
}

#[test]
fn the_order_of_edges_and_columns_changes_no_bit_and_ids_and_labels_are_left_out() {
    let (_, plain) = summaries("source,target,amount\na,b,0.1\na,c,700.3\na,b,-3.7\nb,c,\n", "");
    let other = "amount,payment_id,target,label,source\n,1,c,1,b\n-3.7,2,b,0,a\n700.3,3,c,1,a\n0.1,4,b,0,a\n";
    assert_eq!(summaries(other, "").1, plain);
    let totalled = "source,target,amount\na,b,0.1\na,c,700.3\na,b,-3.7\nb,c,\nTotal,,696.7\n";
    assert_eq!(summaries(totalled, "").1, plain);
    assert_eq!(plain[0].len(), 1 + 2 * (1 + 3 + 1));
}

#[test]
fn dates_count_from_the_newest_so_a_later_export_has_the_same_features() {
    let export = |year: u32, more: &str| {
        let row = |at: usize| format!("{},c,{year}-03-{:02}\n", ["a", "b"][at % 2], 1 + at % 28);
        let edges = format!("source,target,when\n{}{more}", String::from_iter((0..200).map(row)));
        folder(&[("nodes.csv", NODES), ("edges.csv", &edges)])
    };
    let of_a = |folder: TempDir, schema: Option<&Schema>| {
        let mut data = open_folder(folder.path(), "edge_features=true", schema).unwrap();
        data.append_edge_features(&MemoryBudget::unlimited()).unwrap();
        (features(&data)[..data.features.width()].to_vec(), data.schema)
    };
    let (first, schema) = of_a(export(2024, ""), None);
    assert_eq!(of_a(export(2026, "b,c,9999-12-31\n"), Some(&schema)).0, first);
    // Its latest edge, on the 27th, is a day before the newest, and the dates' deviation is about 8 days.
    assert!((first[first.len() - 5] + 1.0 / 8.0).abs() < 0.01, "{first:?}");
}
