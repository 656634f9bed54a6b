//! The data sets that have a name: where PyGAS, PyG and OGB keep each, and where they fetch it.

use crate::settings::same_name;

const PLANETOID: &str = "https://github.com/kimiyoung/planetoid/raw/master/data";
const GNN_BENCHMARK: &str = "https://github.com/shchur/gnn-benchmark/raw/master/data/npz";
const WIKICS: &str = "https://github.com/pmernyei/wiki-cs-dataset/raw/master/dataset";
const DGL: &str = "https://data.dgl.ai/dataset";
const OGB: &str = "https://snap.stanford.edu/ogb/data/nodeproppred";

pub(super) struct Entry {
    pub name: &'static str,
    /// Below `root`, as PyGAS has it. PyG and OGB by themselves have only its last part.
    pub folder: &'static str,
    source: Source,
}

enum Source {
    Planetoid,
    /// A site, and one file there.
    File(&'static str, &'static str),
    /// The ids of GraphSAINT's four files on Google Drive.
    Drive([&'static str; 4]),
}

const fn entry(name: &'static str, folder: &'static str, source: Source) -> Entry {
    Entry { name, folder, source }
}

const ENTRIES: [Entry; 16] = [
    entry("cora", "Planetoid/Cora", Source::Planetoid),
    entry("citeseer", "Planetoid/CiteSeer", Source::Planetoid),
    entry("pubmed", "Planetoid/PubMed", Source::Planetoid),
    entry("coauthor-cs", "Coauthor/CS", Source::File(GNN_BENCHMARK, "ms_academic_cs.npz")),
    entry(
        "coauthor-physics",
        "Coauthor/Physics",
        Source::File(GNN_BENCHMARK, "ms_academic_phy.npz"),
    ),
    entry(
        "amazon-computers",
        "Amazon/Computers",
        Source::File(GNN_BENCHMARK, "amazon_electronics_computers.npz"),
    ),
    entry(
        "amazon-photo",
        "Amazon/Photo",
        Source::File(GNN_BENCHMARK, "amazon_electronics_photo.npz"),
    ),
    entry("wikics", "WIKICS", Source::File(WIKICS, "data.json")),
    entry("ppi", "PPI", Source::File(DGL, "ppi.zip")),
    entry("arxiv", "OGB/ogbn_arxiv", Source::File(OGB, "arxiv.zip")),
    entry("products", "OGB/ogbn_products", Source::File(OGB, "products.zip")),
    entry("proteins", "OGB/ogbn_proteins", Source::File(OGB, "proteins.zip")),
    entry("papers100M", "OGB/ogbn_papers100M", Source::File(OGB, "papers100M-bin.zip")),
    entry(
        "flickr",
        "Flickr",
        Source::Drive([
            "1crmsTbd1-2sEXsGwa2IKnIB7Zd3TmUsy",
            "1join-XdvX3anJU_MLVtick7MgeAQiWIZ",
            "1uxIkbtg5drHTsKt-PAsZZ4_yJmgFmle9",
            "1htXCtuktuCW8TR8KiKfrFDAxUgekQoV7",
        ]),
    ),
    entry(
        "yelp",
        "YELP",
        Source::Drive([
            "1Juwx8HtDwSzmVIJ31ooVa1WljI4U5JnA",
            "1Zy6BZH_zLEjKlEFSduKE5tV9qqA_8VtM",
            "1VUcBGr0T0-klqerjAjxRmAqFuld_SMWU",
            "1NI5pa5Chpd-52eSmLW60OnB3WS5ikxq_",
        ]),
    ),
    entry(
        "reddit",
        "Reddit2",
        Source::Drive([
            "1sncK996BM5lpuDf75lDFqCiDZyErc1c2",
            "1ZsHaJ0ussP1W722krmEIp_8pwKAoi5b3",
            "1JF3Pjv9OboMNYs2aXRQGbJbc4t_nDd5u",
            "1nJIKd77lcAGU4j-kVNx_AIGEkveIKz3A",
        ]),
    ),
];

pub(super) fn find(dataset: &str) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| same_name(entry.name, dataset))
}

impl Entry {
    /// Each file's name and address.
    pub fn files(&self) -> Vec<(String, String)> {
        let at = |site: &str, name: String| (name.clone(), format!("{site}/{name}"));
        match self.source {
            Source::Planetoid => {
                let endings = ["x", "tx", "allx", "y", "ty", "ally", "graph", "test.index"];
                endings.map(|ending| at(PLANETOID, format!("ind.{}.{ending}", self.name))).into()
            }
            Source::File(site, name) => vec![at(site, name.into())],
            Source::Drive(ids) => {
                let names =
                    ["adj_full.npz", "feats.npy", "class_map.json", "role.json"].map(String::from);
                let address =
                    |id| format!("https://drive.usercontent.google.com/download?id={id}&confirm=t");
                names.into_iter().zip(ids.map(address)).collect()
            }
        }
    }

    /// The folder in its archive that is the data set's whole folder. All else goes into `raw/`.
    pub fn archive_folder(&self) -> Option<&'static str> {
        match self.source {
            Source::File(OGB, name) => name.strip_suffix(".zip"),
            _ => None,
        }
    }
}
