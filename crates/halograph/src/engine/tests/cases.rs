//! Random graphs, models and places.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::Device;
use halograph_tensor::testing::{gpu, random};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{config, engine, features, fitted};
use crate::base::Result;
use crate::engine::{Engine, Tier};
use crate::models::kind;

pub const CLASSES: usize = 3;

pub const MODELS: [&str; 23] = [
    "gcn",
    "gcn linear=true",
    "gcn jk=cat",
    "sage",
    "sage jk=max",
    "tabular",
    "tabular aggregators=sum,min,max",
    "mlp",
    "gat hidden_heads=2 out_heads=2",
    "gat jk=max",
    "appnp",
    "lightgcn",
    "gcn2",
    "gcn2 shared_weights=false",
    "pna aggregators=sum,min,max",
    "pna_jk",
    "gin lipschitz=1",
    "ggnn",
    "sage jk=lstm",
    "gcn encoder=gru encoder_hidden=5",
    "gat encoder=rnn_relu encoder_hidden=3 encoder_layers=2",
    "gcn2 encoder=lstm encoder_hidden=4 encoder_proj=2 encoder_bidirectional=true",
    "pna_jk encoder=rnn_tanh encoder_hidden=3",
];

#[derive(Clone, Debug)]
pub struct Case {
    pub data: Dataset,
    pub parts: usize,
    pub words: String,
    pub tiers: Vec<Tier>,
    /// The seed of the emulator, on which the engine under test runs.
    pub gpu: Option<u64>,
}

pub fn cases() -> impl Strategy<Value = Case> {
    prop_oneof![7 => of_one_type(), 1 => super::types::cases()]
}

pub fn of_one_type() -> impl Strategy<Value = Case> {
    let graph = (4..30u32).prop_flat_map(|n| (Just(n), vec((0..n, 0..n), 0..80), 2..=n.min(6)));
    let sizes = (1..5usize, 1..12usize, 1..12usize);
    let choices = (prop::sample::select(&MODELS[..]), prop::option::weighted(0.1, 0..1000u64));
    (graph, sizes, any::<[bool; 7]>(), choices).prop_map(|(graph, sizes, flags, (model, gpu))| {
        let ((nodes, edges, parts), (layers, width, hidden)) = (graph, sizes);
        let [directed, sparse, drop_input, batch_norm, residual, drop_edges, on_host] = flags;
        let x = features(random(0, nodes as usize * width), width, sparse);
        let labels = Labels::new((0..nodes).map(|node| node % CLASSES as u32).collect(), None);
        let data = Dataset::new(nodes as usize, &edges, None, directed, x, labels).unwrap();
        let (place, edge_dropout) =
            (if on_host { Tier::Host } else { Tier::Device }, f32::from(drop_edges) / 4.0);
        let mut words = format!(
            "model={model} num_layers={layers} hidden_channels={hidden} drop_input={drop_input} \
             dropout=0.3 edge_dropout={edge_dropout}"
        );
        let keys = kind(&config(&words).architecture.model).unwrap().keys;
        for (key, value) in [("batch_norm", batch_norm), ("residual", residual)] {
            words.extend(keys.contains(&key).then(|| format!(" {key}={value}")));
        }
        Case { data: fitted(data, &words), parts: parts as usize, words, tiers: vec![place], gpu }
    })
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Nodes 0 to 5 in a path. In two parts, every edge is cut.
pub fn path(words: &str) -> Case {
    let (edges, x) = ([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)], features(random(0, 24), 4, false));
    let data = Dataset::new(6, &edges, None, false, x, Labels::new(vec![0, 1, 2, 0, 1, 2], None));
    Case {
        data: data.unwrap(),
        parts: 2,
        words: words.into(),
        tiers: vec![Tier::Device],
        gpu: None,
    }
}

impl Case {
    pub fn with(&self, words: &str) -> Case {
        Case { words: format!("{} {words}", self.words), ..self.clone() }
    }

    pub fn device(&self) -> Device {
        self.gpu.map_or_else(Device::cpu, gpu)
    }

    pub fn engine(&self, parts: usize, batch_size: usize, device: &Device) -> Result<Engine> {
        let mut engine =
            engine(&self.data, [parts, batch_size], &self.tiers, &config(&self.words), device)?;
        self.supervise(&mut engine)?;
        Ok(engine)
    }

    /// Two thirds of the nodes train, or else all links, against fewer negatives than there are nodes.
    pub fn supervise(&self, engine: &mut Engine) -> Result<()> {
        let Some(links) = &self.data.links else {
            let train = Vec::from_iter(0..self.data.predicted_nodes() as u32 * 2 / 3);
            return engine.set_labels(&self.data.labels, &train);
        };
        engine.set_links(links, config(&self.words).links.score(), 8);
        engine.set_id_rows(|nodes| {
            Ok(nodes.iter().flat_map(|&node| random(node.into(), CLASSES)).collect())
        })
    }

    /// `full` on the CPU, and the engine under test.
    pub fn full_and_cut(&self, batch_size: usize) -> Result<(Engine, Engine)> {
        let full = Case { tiers: vec![Tier::Device], ..self.with("mode=full") };
        Ok((
            full.engine(1, 1, &Device::cpu())?,
            self.engine(self.parts, batch_size, &self.device())?,
        ))
    }
}
