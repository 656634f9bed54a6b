//! The candidates, in the order in which they are tried.

use crate::config::Effort;

/// Candidates of one family read the same features and edges, so they can be blended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Tabular,
    Directed,
    Convolutional,
    WithoutEdges,
    /// No candidate adds features to a database, so all are of one family.
    Database,
}

/// When a candidate has `trees=true`, if the data allows that.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trees {
    Always,
    /// If the best candidate so far has it.
    IfTheyHelp,
    Never,
}

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub model: &'static str,
    pub layers: usize,
    pub width: usize,
    /// More settings under Model, as `key=value` with spaces between them.
    pub more: &'static str,
    /// Whether it keeps the edges one-way.
    pub directed: bool,
    pub is_of_database: bool,
    pub trees: Trees,
    /// Its other settings, where the user gives none.
    pub training: &'static str,
    /// With one step an epoch.
    pub epochs: usize,
    pub patience: Option<usize>,
    /// It is tried only if the candidate before it was clearly the best so far.
    pub follows_success: bool,
    pub effort: Effort,
}

const TABULAR: Recipe = Recipe {
    model: "tabular",
    layers: 2,
    width: 64,
    more: "",
    directed: false,
    is_of_database: false,
    trees: Trees::Never,
    training: "",
    epochs: 500,
    patience: Some(60),
    follows_success: false,
    effort: Effort::Quick,
};
const MLP: Recipe = Recipe { model: "mlp", epochs: 300, ..TABULAR };
pub(super) const GCN: Recipe = Recipe { model: "gcn", epochs: 200, patience: None, ..TABULAR };
const APPNP: Recipe = Recipe { model: "appnp", layers: 10, effort: Effort::Normal, ..GCN };
const NORMAL: Recipe = Recipe { effort: Effort::Normal, trees: Trees::IfTheyHelp, ..TABULAR };
const LONG: Recipe = Recipe { epochs: 1000, patience: Some(150), ..NORMAL };
const HIGH: Recipe = Recipe { effort: Effort::High, epochs: 1500, ..LONG };
const ON_WORDS: Recipe = Recipe {
    more: "dropout=0.5 drop_input=true",
    training: "reg_weight_decay=5e-4",
    epochs: 200,
    patience: Some(40),
    ..TABULAR
};

/// For dense columns.
pub(super) const DENSE: &[Recipe] = &[
    Recipe { trees: Trees::Always, ..TABULAR },
    Recipe { trees: Trees::Always, ..MLP },
    TABULAR,
    Recipe { layers: 5, ..NORMAL },
    Recipe { layers: 12, width: 32, follows_success: true, ..LONG },
    Recipe { layers: 3, more: "dropout=0.5", ..NORMAL },
    Recipe { directed: true, ..NORMAL },
    Recipe { effort: Effort::Normal, ..MLP },
    Recipe { more: "aggregators=mean,max", ..NORMAL },
    Recipe {
        more: "drop_input=false",
        training: "normalize_features=rank",
        effort: Effort::Normal,
        patience: Some(60),
        ..GCN
    },
    Recipe { layers: 1, width: 128, ..NORMAL },
    Recipe { layers: 15, ..HIGH },
    Recipe { layers: 4, width: 192, more: "dropout=0.3", ..HIGH },
    Recipe { layers: 6, more: "aggregators=mean,min,max", ..HIGH },
];

/// For a few dense columns beside words or large vocabularies.
pub(super) const MIXED: &[Recipe] = &[
    Recipe { trees: Trees::Always, ..TABULAR },
    Recipe { trees: Trees::Always, ..MLP },
    GCN,
    Recipe { effort: Effort::Normal, ..ON_WORDS },
    Recipe { layers: 5, ..NORMAL },
    APPNP,
    Recipe { directed: true, ..NORMAL },
    Recipe { model: "mlp", effort: Effort::Normal, ..ON_WORDS },
    Recipe { layers: 12, width: 32, ..HIGH },
    Recipe { layers: 3, width: 128, effort: Effort::High, ..ON_WORDS },
];

/// For words, and for graphs without features.
pub(super) const SPARSE: &[Recipe] = &[
    GCN,
    Recipe { model: "mlp", ..ON_WORDS },
    APPNP,
    Recipe { effort: Effort::Normal, ..ON_WORDS },
    Recipe { layers: 3, effort: Effort::Normal, ..GCN },
    Recipe { width: 256, more: "dropout=0.7", effort: Effort::Normal, ..GCN },
    Recipe { layers: 4, ..NORMAL },
    Recipe { layers: 3, width: 128, effort: Effort::High, ..ON_WORDS },
    Recipe { width: 128, more: "dropout=0.8", effort: Effort::High, epochs: 600, ..GCN },
];

const RELATIONAL: Recipe = Recipe {
    model: "relational",
    is_of_database: true,
    epochs: 300,
    patience: Some(40),
    ..TABULAR
};
const ON_PASTS: Recipe = Recipe { layers: 1, patience: Some(20), ..RELATIONAL };
const OWN_ROW: Recipe = Recipe {
    model: "mlp",
    more: "batch_norm=false",
    trees: Trees::Always,
    training: "lr=0.005",
    ..ON_PASTS
};
const LATER: Recipe = Recipe { effort: Effort::Normal, trees: Trees::IfTheyHelp, ..RELATIONAL };

/// For a database whose answers are for a time. One layer reaches all of a question's past.
pub(super) const TIMED: &[Recipe] = &[
    Recipe { trees: Trees::Always, ..ON_PASTS },
    OWN_ROW,
    ON_PASTS,
    Recipe { layers: 1, more: "dropout=0.5", training: "lr=0.002", patience: Some(25), ..LATER },
    Recipe { width: 32, patience: Some(20), ..LATER },
    Recipe { layers: 3, effort: Effort::High, ..LATER },
    Recipe { layers: 1, width: 192, more: "dropout=0.4", effort: Effort::High, ..LATER },
];

/// For any other database.
pub(super) const TIMELESS: &[Recipe] = &[
    RELATIONAL,
    OWN_ROW,
    Recipe { trees: Trees::Always, ..RELATIONAL },
    Recipe { more: "dropout=0.5", training: "reg_weight_decay=0", ..LATER },
    Recipe { layers: 4, more: "dropout=0.5", ..LATER },
    Recipe { layers: 3, width: 128, more: "dropout=0.4", effort: Effort::High, ..LATER },
];

impl Recipe {
    pub fn family(&self) -> Family {
        match self.model {
            _ if self.directed => Family::Directed,
            _ if self.is_of_database => Family::Database,
            "tabular" => Family::Tabular,
            "mlp" => Family::WithoutEdges,
            _ => Family::Convolutional,
        }
    }

    pub fn reads_edges(&self) -> bool {
        self.model != "mlp"
    }

    /// What sets it apart, as a command has it.
    pub fn name(&self) -> String {
        let flags = [("directed=true", self.directed), ("trees=true", self.trees == Trees::Always)];
        let flags = flags.into_iter().filter(|flag| flag.1).map(|flag| flag.0);
        let others = self.training.split_whitespace().chain(flags);
        others.fold(self.architecture(), |name, word| name + " " + word)
    }

    /// The same, once it is known whether it `has` trees.
    pub fn with_trees(self, has: bool) -> Recipe {
        Recipe { trees: if has { Trees::Always } else { Trees::Never }, ..self }
    }

    fn architecture(&self) -> String {
        let Recipe { model, layers, width, more, .. } = self;
        format!("{model} num_layers={layers} hidden_channels={width} {more}").trim_end().into()
    }

    /// As one of the `members` of a blend.
    pub fn member(&self) -> String {
        self.architecture().replace(',', "+").replace(' ', ":")
    }

    pub fn settings(&self) -> Vec<(String, String)> {
        let words = format!("model={}", self.name());
        let pairs = words.split_whitespace().filter_map(|word| word.split_once('='));
        pairs.map(|(key, value)| (key.into(), value.into())).collect()
    }
}
