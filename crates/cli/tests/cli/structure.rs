//! The shape of the source, as ARCHITECTURE.md describes it.

use std::fs;
use std::path::{Path, PathBuf};

/// The top-level modules of each crate. Each imports only from those before it.
const ORDERS: [(&str, &str); 6] = [
    ("tensor", "base storage recurrent tape ops table adam self_check testing"),
    (
        "graph",
        "base matrix text source schema dataset columns changes store links tables database layouts import \
         partition batch live",
    ),
    (
        "halograph",
        "base formats layers objectives trees config models engine plan settings checkpoint ranking download \
         setup train predict serving info import history collector nn bindings",
    ),
    (
        "serve",
        "refusal protocol metrics connections access admission query outputs batcher lanes state body \
         infer rows routes listen",
    ),
    ("cli", "bars console interrupt failure mpi ranks syntax args commands main"),
    ("python", "errors worker arrays jobs benchmark block collector history rnn tables"),
];

fn source_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src")
}

/// Each file below `folder` with its code, without comments and tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.file_stem().unwrap() == "tests" {
            continue;
        } else if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((path, code.filter(|line| !line.trim_start().starts_with("//")).collect()));
        }
    }
    found
}

fn first_word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first name of each path that starts at the crate's root, in a file `depth` modules below it.
fn imported(code: &str, depth: usize) -> Vec<String> {
    let code = code.replace("(in crate::", "(in ").replace(&"super::".repeat(depth), "crate::");
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let group = path.strip_prefix('{').map(|group| group.split('}').next().unwrap());
        let paths = group.map_or(vec![path], |group| group.split_terminator(',').collect());
        names.extend(paths.into_iter().map(|path| first_word(path).to_owned()));
    }
    names
}

#[test]
fn each_module_imports_only_from_earlier_ones() {
    let mut faults = Vec::new();
    for (name, order) in ORDERS {
        let order = Vec::from_iter(order.split(' '));
        let root = source_folder(name);
        for (file, code) in sources(&root).into_iter().filter(|(file, _)| !file.ends_with("lib.rs"))
        {
            let path = file.strip_prefix(&root).unwrap();
            let module = first_word(path.to_str().unwrap());
            let place = order.iter().position(|known| *known == module);
            let allowed =
                &order[..=place.unwrap_or_else(|| panic!("{name} has no place for {module}"))];
            let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
            // A name from the crate's root is refused too, as it would hide its module.
            let wrong =
                imported(&code, depth).into_iter().filter(|it| !allowed.contains(&it.as_str()));
            faults.extend(wrong.map(|wrong| format!("{name}: {} imports {wrong}", path.display())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_built_in_models_use_only_what_a_users_model_can() {
    let root = source_folder("halograph");
    let step = String::from_iter(sources(&root.join("layers/step")).into_iter().map(|it| it.1));
    let public = Vec::from_iter(step.split("pub fn ").skip(1).map(first_word));
    let mut calls = 0;
    // The encoder is no model, but a stage that the engine puts before any.
    for (file, code) in
        sources(&root.join("models")).into_iter().filter(|it| !it.0.ends_with("encoder.rs"))
    {
        assert!(!code.contains("halograph_tensor"), "{file:?}");
        for op in code.split("step.").skip(1).map(first_word) {
            assert!(public.contains(&op), "{file:?} calls {op}");
            calls += 1;
        }
    }
    assert!(calls > 0);
}
