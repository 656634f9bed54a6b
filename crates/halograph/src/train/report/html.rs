//! The pieces of a page. All text goes through [`Text`], so that a user's stays text.

use std::fmt::{self, Display, Write};

/// Escapes what it holds.
pub(super) struct Text<T>(pub T);

impl<T: Display> Display for Text<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|sign| match sign {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", sign as u32),
            _ => f.write_char(sign),
        })
    }
}

/// `body` is markup. A section without any is left out.
pub(super) fn section(title: &str, lead: &str, body: &str) -> String {
    let lead = if lead.is_empty() { String::new() } else { format!("<p>{}</p>", Text(lead)) };
    if body.is_empty() {
        String::new()
    } else {
        format!("<section><h2>{}</h2>{lead}{body}</section>\n", Text(title))
    }
}

/// The first cell of a row heads it.
pub(super) fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let header =
        String::from_iter(header.iter().map(|name| format!("<th scope=col>{}</th>", Text(name))));
    let row = |cells: Vec<String>| {
        let rest =
            String::from_iter(cells[1..].iter().map(|cell| format!("<td>{}</td>", Text(cell))));
        format!("<tr><th scope=row>{}</th>{rest}</tr>\n", Text(&cells[0]))
    };
    format!(
        "<div class=wide><table><tr>{header}</tr>\n{}</table></div>",
        String::from_iter(rows.into_iter().map(row))
    )
}

/// A table whose first column is a few words of ours, which are never cut short.
pub(super) fn wrapping_table(
    header: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    format!("<div class=wraps>{}</div>", table(header, rows))
}

pub(super) fn list(lines: &[String]) -> String {
    let items = String::from_iter(lines.iter().map(|line| format!("<li>{}</li>\n", Text(line))));
    if lines.is_empty() { items } else { format!("<ul>{items}</ul>") }
}

/// Named values, each with a bar as long as its share of the largest.
pub(super) fn bars(values: &[(String, f64)]) -> String {
    let largest = values.iter().map(|it| it.1).fold(f64::MIN_POSITIVE, f64::max);
    let row = |(name, value): &(String, f64)| {
        let percent = (100.0 * value / largest).max(0.0);
        format!(
            "<tr><th scope=row>{}</th><td>{value:.4}</td><td><i style='width:{percent:.0}%'></i></td></tr>\n",
            Text(name)
        )
    };
    let rows = String::from_iter(values.iter().map(row));
    if rows.is_empty() {
        rows
    } else {
        format!("<div class=wide><table class=bars>{rows}</table></div>")
    }
}

/// Any charts, side by side.
pub(super) fn figures(charts: String) -> String {
    if charts.is_empty() { charts } else { format!("<div class=charts>{charts}</div>") }
}

/// Large figures, each above its name.
pub(super) fn tiles(tiles: &[(String, &str)]) -> String {
    let tile = |(figure, name): &(String, &str)| {
        format!("<div><b>{}</b>{}</div>", Text(figure), Text(name))
    };
    format!("<div class=tiles>{}</div>", String::from_iter(tiles.iter().map(tile)))
}
