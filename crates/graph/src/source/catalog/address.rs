//! Addresses of servers. A password is taken out at the door, so nothing further in can store or print it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use percent_encoding::percent_decode_str;

/// By the address that is left without them.
static PASSWORDS: Mutex<BTreeMap<String, Vec<u8>>> = Mutex::new(BTreeMap::new());

fn is_of_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '+'
}

/// Whether it starts as `postgresql://` does.
pub fn is_address(path: &Path) -> bool {
    let scheme = path.to_str().and_then(|text| text.split_once("://"));
    scheme.is_some_and(|(scheme, _)| scheme.len() > 1 && scheme.chars().all(is_of_scheme))
}

/// What comes before the parameters, and each of those. A `?` in a password starts none.
pub(super) fn split_parameters(address: &str) -> (&str, impl Iterator<Item = (&str, &str)>) {
    let starts_them = |&(at, _): &(usize, &str)| {
        let (name, rest) = address[at + 1..].split_once('=').unwrap_or_default();
        let is_name =
            !name.is_empty() && name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        is_name
            && (!rest.contains('@')
                || name == "user"
                || name == "password"
                || address[..at].matches('/').count() > 2)
    };
    let start = address.match_indices('?').find(starts_them).map_or(address.len(), |it| it.0);
    let parameters = address.get(start + 1..).unwrap_or_default().split('&');
    (&address[..start], parameters.filter_map(|it| it.split_once('=')))
}

pub(super) fn with_parameters(base: &str, parameters: &[(&str, &str)]) -> String {
    let all = Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}")));
    if all.is_empty() { base.into() } else { format!("{base}?{}", all.join("&")) }
}

/// The same `word`, without the password of any address in it. This process remembers that.
pub fn without_password(word: &Path) -> PathBuf {
    let Some((before, rest)) = word.to_str().and_then(|text| text.split_once("://")) else {
        return word.into();
    };
    let (prefix, scheme) = before.split_at(before.trim_end_matches(is_of_scheme).len());
    let whole = format!("{scheme}://{rest}");
    let (base, parameters) = split_parameters(&whole);
    let (given, others): (Vec<_>, Vec<_>) = parameters.partition(|it| it.0.ends_with("password"));
    // People seldom escape the `@` or the `/` in a password.
    let credentials = base[scheme.len() + 3..].rsplit_once('@');
    let (base, inline) = match credentials
        .and_then(|(all, place)| Some((all.split_once(':')?, place)))
    {
        Some(((user, password), place)) => (format!("{scheme}://{user}@{place}"), Some(password)),
        None => (base.to_owned(), None),
    };
    let address = with_parameters(&base, &others);
    if let Some(password) = given.iter().find(|it| it.0 == "password").map(|it| it.1).or(inline) {
        let mut known = PASSWORDS.lock().unwrap_or_else(PoisonError::into_inner);
        known.insert(address.clone(), percent_decode_str(password).collect());
    }
    format!("{prefix}{address}").into()
}

/// The one that [`without_password`] has taken out of this `address`.
pub(super) fn password(address: &str) -> Option<Vec<u8>> {
    PASSWORDS.lock().unwrap_or_else(PoisonError::into_inner).get(address).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_leaves_its_address_however_it_is_written() {
        for (given, left, secret) in [
            ("postgresql://a:plain@h/one", "postgresql://a@h/one", "plain"),
            (
                "postgres://a:p%40ss@h:1/two?sslmode=require",
                "postgres://a@h:1/two?sslmode=require",
                "p@ss",
            ),
            ("postgresql://a:p@s/s?w:d@h/three", "postgresql://a@h/three", "p@s/s?w:d"),
            ("postgresql://a:x?y=z@h/four", "postgresql://a@h/four", "x?y=z"),
            (
                "postgresql://h:1/five?user=a@b&password=c@d",
                "postgresql://h:1/five?user=a@b",
                "c@d",
            ),
            ("mysql://a:other@h/six", "mysql://a@h/six", "other"),
        ] {
            assert_eq!(without_password(given.as_ref()), Path::new(left));
            assert_eq!(password(left).unwrap(), secret.as_bytes());
        }
        assert_eq!(
            without_password("edges=postgresql://a:b@h/d".as_ref()),
            Path::new("edges=postgresql://a@h/d")
        );
        assert_eq!(without_password("data/a:b@c".as_ref()), Path::new("data/a:b@c"));
    }
}
