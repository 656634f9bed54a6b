//! A database's tables and references, as SVG.
//!
//! A table stands to the right of those that it refers to. A reference has a lane of its own in each
//! column that it crosses, so it never runs behind a table (Sugiyama et al. 1981).

use halograph_graph::TableFacts;

use super::html::Text;

/// A table's width and height, the room between columns, and that between slots.
const WIDTH: f64 = 170.0;
const HEIGHT: f64 = 58.0;
const ACROSS: f64 = 56.0;
const GAP: f64 = 16.0;
/// The signs of a line that fit into a table.
const SIGNS: usize = 23;

/// The place of a table, or of a lane. The first slots are the tables'.
struct Slot {
    column: usize,
    height: f64,
    middle: f64,
}

impl Slot {
    fn left(&self) -> f64 {
        1.0 + self.column as f64 * (WIDTH + ACROSS)
    }
}

/// The `types` are the tables that the model reads, from the one that it predicts.
pub(super) fn diagram(tables: &[TableFacts], types: &[String]) -> String {
    let mut columns = vec![None; tables.len()];
    let slot = |table| Slot {
        column: column_of(table, tables, &mut columns),
        height: HEIGHT,
        middle: 0.0,
    };
    let mut slots = Vec::from_iter((0..tables.len()).map(slot));
    let mut paths = Vec::new();
    for (child, table) in tables.iter().enumerate() {
        for &(_, parent) in &table.references {
            paths.push(route(child, parent, &mut slots));
        }
    }
    let height = arrange(&mut slots, &paths);
    let width = slots.iter().map(Slot::left).fold(0.0, f64::max) + WIDTH + 1.0;

    let mut svg = String::new();
    let mut paths = paths.iter();
    for table in tables {
        for (place, ((columns, parent), path)) in
            table.references.iter().zip(&mut paths).enumerate()
        {
            let offset = HEIGHT * ((place + 1) as f64 / (table.references.len() + 1) as f64 - 0.5);
            let title = Text(format!("{}.{columns} → {}", table.name, tables[*parent].name));
            svg += &format!(
                "<path class=reference d='{}'><title>{title}</title></path>",
                curve(path, offset, &slots)
            );
        }
    }
    for (table, slot) in tables.iter().zip(&slots) {
        svg += &card(table, slot, types);
    }
    format!(
        "<div class=wide><svg class=tables viewBox='0 0 {width} {height}' style='max-width:{width}px;min-width:{:.0}px' \
         role=img aria-label='The tables and their references'>{svg}</svg></div>\n",
        0.7 * width
    )
}

/// The length of the longest path of references from a `table`, without those that close a ring.
fn column_of(table: usize, tables: &[TableFacts], known: &mut [Option<usize>]) -> usize {
    const OPEN: usize = usize::MAX;
    if known[table].is_none() {
        known[table] = Some(OPEN);
        let parents = tables[table].references.iter().map(|it| column_of(it.1, tables, known));
        known[table] = Some(parents.filter(|&it| it != OPEN).max().map_or(0, |last| last + 1));
    }
    known[table].unwrap_or(0)
}

/// The slots from a `child` to its `parent`, with a new lane in each column between them.
fn route(child: usize, parent: usize, slots: &mut Vec<Slot>) -> Vec<usize> {
    let [from, to] = [child, parent].map(|at| slots[at].column);
    let mut path = vec![child];
    for step in 1..from.abs_diff(to) {
        path.push(slots.len());
        slots.push(Slot {
            column: if to < from { from - step } else { from + step },
            height: 0.0,
            middle: 0.0,
        });
    }
    path.push(parent);
    path
}

/// Sorts each column by where the neighbours of its slots are, a few times. Returns the height of all.
fn arrange(slots: &mut [Slot], paths: &[Vec<usize>]) -> f64 {
    let mut neighbours = vec![Vec::new(); slots.len()];
    for &[first, second] in paths.iter().flat_map(|path| path.array_windows()) {
        neighbours[first].push(second);
        neighbours[second].push(first);
    }
    let mut columns = vec![Vec::new(); slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(at, slot)| columns[slot.column].push(at));
    let heights = Vec::from_iter(
        columns.iter().map(|all| all.iter().map(|&at| slots[at].height + GAP).sum::<f64>()),
    );
    let height = heights.iter().copied().fold(0.0, f64::max) + GAP;
    for _ in 0..6 {
        for (column, own) in columns.iter_mut().zip(&heights) {
            let wanted = |at: &usize| {
                neighbours[*at].iter().map(|&it| slots[it].middle).sum::<f64>()
                    / neighbours[*at].len().max(1) as f64
            };
            column.sort_by_cached_key(|at| wanted(at) as u64);
            let mut top = (height - own + GAP) / 2.0;
            for &at in column.iter() {
                slots[at].middle = top + slots[at].height / 2.0;
                top += slots[at].height + GAP;
            }
        }
    }
    height
}

/// It leaves its table at an `offset` from the middle, and ends in an arrow.
fn curve(path: &[usize], offset: f64, slots: &[Slot]) -> String {
    let [first, last] = [path[0], path[path.len() - 1]].map(|at| &slots[at]);
    if first.column == last.column {
        let [x, y] = [first.left() + WIDTH / 2.0 + 2.0 * offset, first.middle - HEIGHT / 2.0];
        return format!("M{:.0} {y:.0}c0 -16 -24 -16 -24 0m-3 -6l3 6l5 -5", x + 12.0);
    }
    let [entry, exit, back] =
        if last.column < first.column { [WIDTH, 0.0, 1.0] } else { [0.0, WIDTH, -1.0] };
    let mut y = first.middle + offset;
    let mut line = format!("M{} {y:.0}", first.left() + exit);
    for (step, slot) in path[1..].iter().map(|&at| &slots[at]).enumerate() {
        let x = slot.left() + entry;
        let bend = x + back * ACROSS / 2.0;
        line += &format!("C{bend} {y:.0} {bend} {0:.0} {x} {0:.0}", slot.middle);
        line.extend((step + 2 < path.len()).then(|| format!("H{}", slot.left() + exit)));
        y = slot.middle;
    }
    format!("{line}m{0} -4l{1} 4l{0} 4", 6.0 * back, -6.0 * back)
}

fn card(table: &TableFacts, slot: &Slot, types: &[String]) -> String {
    let (class, role) = match types.iter().position(|name| *name == table.name) {
        Some(0) => ("predicted", ", predicted"),
        Some(_) => ("used", ""),
        None if table.is_of_edges => ("used", ", as edges"),
        None => ("unused", ", no nodes"),
    };
    let time = table.time.as_ref().map_or("no time".into(), |time| format!("time: {time}"));
    let lines = [table.name.clone(), format!("{} rows{role}", table.rows), time];
    let [x, y] = [slot.left(), slot.middle - HEIGHT / 2.0];
    let text = |(at, line): (usize, &String)| {
        let cut = line
            .char_indices()
            .nth(SIGNS)
            .map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]));
        format!("<text x={} y={:.0}>{}</text>", x + 8.0, y + 18.0 + 16.0 * at as f64, Text(cut))
    };
    format!(
        "<g class={class}><title>{}</title><rect x={x} y={y:.0} width={WIDTH} height={HEIGHT} rx='6'/>{}</g>\n",
        Text(lines.join("\n")),
        String::from_iter(lines.iter().enumerate().map(text))
    )
}
