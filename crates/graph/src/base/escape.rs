//! Users' text in messages.

use std::borrow::Cow;
use std::fmt::Write;

/// The text with each character that steers a terminal written as `\u001b`, as in JSON and TOML.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let steers = |c: char| c.is_control() || reorders(c);
    if !text.contains(steers) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match steers(c) {
            true => _ = write!(escaped, "\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped.into()
}

/// In quotes, on one line, and not too long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}

/// Each in quotes. A long list is cut short.
pub(crate) fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 24;
    let all = Vec::from_iter(names.into_iter().map(|name| quoted(name.as_ref())));
    match all.len() {
        ..=SHOWN => all.join(", "),
        count => format!("{}, … {} ({count} in all)", all[..SHOWN / 4].join(", "), all[count - 1]),
    }
}
