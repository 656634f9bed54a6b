use super::*;

fn resolve(words: &str) -> Result<Config> {
    let mut settings = Settings::default();
    for (key, value) in words.split(' ').filter_map(|word| word.split_once('=')) {
        settings.set(key, value)?;
    }
    settings.resolve()
}

#[test]
fn what_is_given_beats_the_preset_in_either_order() {
    for words in ["lr=0.5 dataset=Cora", "dataset=CORA lr=0.1 lr=0.5"] {
        let config = resolve(words).unwrap();
        assert_eq!(
            (config.training.lr, config.architecture.hidden_channels, config.training.runs),
            (0.5, 16, 1)
        );
    }
}

#[test]
fn values_are_read_as_python_and_yaml_spell_them() {
    let words = "dataset=cora model=GCN batch-norm=True drop_input=False grad_norm=None \
                 num_parts=null normalize_features=null lr=5e-4";
    let config = resolve(words).unwrap();
    assert_eq!((config.architecture.batch_norm, config.architecture.drop_input), (true, false));
    assert_eq!(
        (config.training.grad_norm, config.batches.num_parts, config.training.lr),
        (None, None, 0.0005)
    );
    assert_eq!(config.data.normalize_features, halograph_graph::Normalization::None);
}

#[test]
fn a_value_out_of_range_is_refused_by_name() {
    let words = "lr=nan lr=inf lr=-1 lr=1e99 dropout=1 num_layers=0 hidden_channels=99999999 \
                 epochs=-1 epochs=1.5 runs=0 batch_size=0 grad_norm=0 threads=0 mode=fast loop=2 \
                 model= dataset=nowhere";
    for word in words.split(' ') {
        let error = resolve(word).unwrap_err();
        let name = word.split_once('=').unwrap().0;
        assert!(error.is_bad_input() && error.to_string().contains(name), "{word}: {error}");
    }
}

#[test]
fn every_preset_parses_and_those_of_a_known_model_survive_a_model_file() {
    let rows: Vec<Vec<_>> = presets::PRESETS.lines().map(|row| row.split('\t').collect()).collect();
    assert_eq!(rows.len(), 1 + 48);
    for row in &rows[1..] {
        let [model, dataset, words] = row[..] else { panic!("{row:?}") };
        for (key, value) in words.split(' ').map(|word| word.split_once('=').unwrap()) {
            Settings::default().set(key, value).unwrap();
        }
        if models::kind(model).is_ok() {
            let chosen = format!("model={} dataset={dataset}", model.to_uppercase());
            let preset = resolve(&chosen).unwrap();
            let typed = resolve(&format!("{chosen} {words}")).unwrap();
            let reread = Settings::from_stored(&preset.stored()).unwrap().resolve().unwrap();
            assert_eq!(format!("{preset:?}"), format!("{typed:?}"));
            assert_eq!(format!("{preset:?}"), format!("{reread:?}"));
        }
    }
}

#[test]
fn a_model_shows_only_the_settings_that_it_reads_and_refuses_a_change_to_others() {
    let lines = resolve("model=pna aggregators=['mean','max']").unwrap().lines();
    assert!(lines[0].contains("aggregators=mean,max"), "{lines:?}");
    let config = resolve("alpha=0.10 aggregators=['mean'] residual=true").unwrap();
    let (stored, printed) = (config.stored(), config.lines().join(" "));
    assert!(stored["residual"] == true && printed.contains("residual=true"));
    assert!(!stored.contains_key("alpha") && !printed.contains("alpha"));

    let error = resolve("alpha=0.2").unwrap_err().to_string();
    assert!(error.starts_with("gcn does not take alpha=0.2; "), "{error}");
    assert_eq!(error.contains("appnp"), models::kind("appnp").is_ok(), "{error}");
}

#[test]
fn memory_is_read_as_people_write_it_and_printed_so_that_it_reads_back() {
    let memory = |text: &str| Settings::default().set("memory", text)?.resolve();
    for (text, bytes) in [
        ("2GiB", 2 << 30),
        ("1.5 gib", 3 << 29),
        ("512M", 512 << 20),
        ("4Gi", 4 << 30),
        ("2GB", 2_000_000_000),
        ("800mb", 800_000_000),
        ("1T", 1 << 40),
        ("123456789", 123_456_789),
    ] {
        let config = memory(text).unwrap();
        let printed = resolve(&config.lines().join(" ")).unwrap();
        assert_eq!([config.machine.memory, printed.machine.memory], [Some(bytes); 2], "{text}");
    }
    for text in ["GiB", "0", "-1GiB", "2GiBs", "2 pages", "1,5GB", "nanGB", "9e30", "2é"] {
        assert!(
            memory(text).is_err_and(|error| error.to_string().contains("such as 2GiB")),
            "{text}"
        );
    }
}

#[test]
fn the_docs_list_every_setting_with_its_default() {
    let page = |name| format!("{}/../../docs/{name}.md", env!("CARGO_MANIFEST_DIR"));
    let docs =
        ["commands", "serving"].map(|name| std::fs::read_to_string(page(name)).unwrap()).concat();
    for setting in TABLE {
        let row = format!("| `{}` | `{}` |", setting.name(), setting.default);
        assert!(docs.contains(&row), "{row}");
    }
}

#[test]
fn a_stored_setting_never_takes_todays_default() {
    let stored = Settings::default().resolve().unwrap().stored();
    assert!(Config::from_file(&stored).is_ok());
    for key in stored.keys().filter(|&key| key != "dataset") {
        let mut lacking = stored.clone();
        lacking.remove(key);
        assert!(
            Config::from_file(&lacking).unwrap_err().to_string().contains(&format!("lack `{key}`"))
        );
    }
    // Those under Tables are stored only where they are set, so their defaults must set nothing.
    let mut of_tables = TABLE.iter().filter(|row| row.group == Group::Tables);
    assert!(of_tables.all(|row| ["auto", "none"].contains(&row.default)));
}
