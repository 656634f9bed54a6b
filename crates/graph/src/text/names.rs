//! What columns are usually called. All are [`key`]s.

use super::key::is_digits;

pub(crate) const SOURCES: &[&str] = &[
    "source",
    "src",
    "from",
    "start",
    "head",
    "u",
    "sourceid",
    "srcid",
    "fromid",
    "startid",
    "sourcenode",
    "srcnode",
    "fromnode",
    "fromnodeid",
    "node1",
    "id1",
    "sender",
    "origin",
];
pub(crate) const TARGETS: &[&str] = &[
    "target",
    "dst",
    "to",
    "end",
    "tail",
    "v",
    "targetid",
    "dstid",
    "toid",
    "endid",
    "targetnode",
    "dstnode",
    "tonode",
    "tonodeid",
    "node2",
    "id2",
    "receiver",
    "dest",
    "destination",
];
/// Words for a part that a node plays towards another of its own kind.
pub(crate) const RELATIVES: &[&str] = &[
    "boss",
    "buyer",
    "child",
    "connection",
    "contact",
    "counterparty",
    "followed",
    "followee",
    "follower",
    "following",
    "friend",
    "left",
    "linked",
    "manager",
    "neighbor",
    "neighbour",
    "next",
    "node",
    "other",
    "parent",
    "partner",
    "peer",
    "previous",
    "recipient",
    "reference",
    "referrer",
    "related",
    "right",
    "seller",
    "similar",
    "supervisor",
];
/// Words for the kinds of node that tables often pair.
pub(crate) const ENTITIES: &[&str] = &[
    "account", "actor", "artist", "author", "book", "card", "client", "course", "customer",
    "device", "disease", "drug", "game", "gene", "item", "merchant", "movie", "paper", "patient",
    "place", "product", "shop", "song", "store", "student", "track", "user",
];
/// Words for those to whom something is recommended.
const CHOOSERS: &[&str] = &["client", "customer", "member", "patient", "person", "student", "user"];
pub(crate) const WEIGHTS: &[&str] = &["weight", "weights", "edgeweight"];
pub(crate) const IDS: &[&str] =
    &["id", "node", "nodeid", "nodeidx", "nodeindex", "vertex", "vertexid"];
/// Vaguer names of ids.
pub(crate) const KEYS: &[&str] = &["key", "uid", "uuid", "guid", "idx", "pk"];
pub(crate) const LABELS: &[&str] =
    &["label", "labels", "class", "classes", "classlabel", "target", "y"];
pub(crate) const TIMES: &[&str] =
    &["time", "date", "datetime", "timestamp", "ts", "day", "dt", "when", "asof", "eventtime"];
pub(crate) const SPLITS: &[&str] = &["split", "set", "subset", "partition"];
/// Columns of true and false, for training, validation and testing.
pub(crate) const MASKS: [&[&str]; 3] = [&["trainmask"], &["valmask", "validmask"], &["testmask"]];
/// What a split's column holds, and its files are called.
pub(crate) const SETS: [&[&str]; 3] = [
    &["train", "training", "tr"],
    &["val", "valid", "validation", "validate", "dev", "va"],
    &["test", "testing", "te"],
];

/// The types that Neptune's and Neo4j's exports put after a colon, and whether each is text.
const TYPES: [(&str, bool); 12] = [
    ("string", true),
    ("char", true),
    ("int", false),
    ("long", false),
    ("short", false),
    ("byte", false),
    ("float", false),
    ("double", false),
    ("bool", false),
    ("boolean", false),
    ("date", false),
    ("datetime", false),
];

/// A name without its type, and whether that type is text.
fn typed(name: &str) -> (&str, bool) {
    let Some((bare, kind)) = name.rsplit_once(':') else { return (name, false) };
    let kind = kind.split(['(', '[']).next().unwrap_or_default();
    match TYPES.iter().find(|known| known.0.eq_ignore_ascii_case(kind)) {
        Some(&(_, is_text)) => (bare, is_text),
        // Neo4j marks a role in the same way, as in `person:ID`.
        None if ["ID", "START_ID", "END_ID"].contains(&kind) => (kind, true),
        None => (name, false),
    }
}

/// A name in small letters and digits alone, so that `~From`, `from:string` and `FROM` are one.
pub(crate) fn key(name: &str) -> String {
    typed(name).0.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// `risk` for a second such column, which is `risk (4)` here and `risk.1` in pandas.
pub(crate) fn first_of_copies(name: &str) -> &str {
    let bracketed = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
    let numbered = bracketed.or(name.rsplit_once('.')).filter(|(_, number)| is_digits(number));
    numbered.map_or(name, |(first, _)| first)
}

/// Whether the name says that its cells are codes, even if they look like numbers.
pub(crate) fn is_of_codes(name: &str) -> bool {
    typed(name).1
        || is_of_ids(name)
        || ["zip", "zipcode", "postcode", "postalcode"].contains(&&*key(name))
}

/// As `id`, `shop_id`, `Shop ID` and `shopId` are, and `paid` is not.
pub(crate) fn is_of_ids(name: &str) -> bool {
    let name = typed(name).0;
    let last = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let is_camel =
        (last.ends_with("Id") || last.ends_with("ID")) && last.contains(char::is_lowercase);
    is_camel || last.eq_ignore_ascii_case("id")
}

/// The words of a name in small letters, without its numbers and its `id`: `userId_1` has `user`.
pub(crate) fn nouns(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut last = ' ';
    for c in typed(name).0.chars() {
        spaced.extend((c.is_uppercase() && last.is_lowercase()).then_some(' '));
        spaced.extend(c.to_lowercase());
        last = c;
    }
    let all = spaced.split(|c: char| !c.is_alphabetic());
    all.filter(|word| word.len() > 1 && *word != "id").map(String::from).collect()
}

/// Whether two names have a word in common, or words that start alike, as `payer` and `payee` do.
pub(crate) fn are_related(first: &str, second: &str) -> bool {
    let others = nouns(second);
    nouns(first).iter().any(|word| {
        others.iter().any(|other| {
            let shared = word.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
            let shorter = word.chars().count().min(other.chars().count());
            shared == shorter || shared >= 3 && shared + 2 >= shorter
        })
    })
}

/// Whether the links between two columns are recommended to the `second`, as to `user_id` after `item_id`.
pub(crate) fn second_chooses(first: &str, second: &str) -> bool {
    let chooses = |name| matches!(&nouns(name)[..], [only] if CHOOSERS.contains(&&**only));
    chooses(second) && !chooses(first) && !are_related(first, second)
}

/// As `event_time` and `created_at` are.
pub(crate) fn is_named_as_time(name: &str) -> bool {
    let nouns = nouns(name);
    nouns.iter().any(|noun| TIMES.contains(&&**noun))
        || nouns.len() > 1 && ["at", "on"].contains(&&*nouns[nouns.len() - 1])
}

/// Whether a header would be told by this key.
pub(crate) fn is_usual(key: &str) -> bool {
    key.len() > 1 && [SOURCES, TARGETS, WEIGHTS, IDS, LABELS].iter().any(|keys| keys.contains(&key))
}

/// Whether column `at` holds the row labels of pandas or R.
pub(crate) fn is_index(at: usize, name: &str) -> bool {
    at == 0 && ["", "unnamed: 0", "index"].iter().any(|known| name.eq_ignore_ascii_case(known))
        || name == "__index_level_0__"
}
