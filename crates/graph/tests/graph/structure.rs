//! The folders of the source follow the data's way.

use super::*;

/// Each imports only from those before it.
const ORDER: [&str; 11] = [
    "base",
    "matrix",
    "text",
    "source",
    "schema",
    "dataset",
    "tables",
    "layouts",
    "import",
    "partition",
    "batch",
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

#[test]
fn each_folder_imports_only_from_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in sources(&root).into_iter().filter(|file| *file != root.join("lib.rs")) {
        let folder = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let place = ORDER.iter().position(|known| folder == *known);
        let allowed = &ORDER[..=place.unwrap_or_else(|| panic!("{file:?} is in no known folder"))];
        let text = fs::read_to_string(&file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for path in code.flat_map(|line| line.split("crate::").skip(1)) {
            // A name from the crate's root would hide its folder.
            let imported = path.split([':', ';']).next().unwrap();
            assert!(allowed.contains(&imported), "{file:?} imports crate::{path}");
        }
    }
}
