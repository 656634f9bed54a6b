//! The tables of a live graph at one position, and what they mean.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::{Error, MemoryBudget, Result};
use crate::changes::{EDGES, Identity, Layout, NODES};
use crate::schema::{BlankSource, Description, NodesBy, Role, Which};
use crate::source::{Hints, Options, RowWriter, Table, content_code};
use crate::text::names;

pub(super) const MANIFEST: &str = "snapshot.halograph";
/// What the tables are called that list the nodes of a split.
pub(crate) const SETS: [&str; 3] = ["train", "val", "test"];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    #[serde(skip)]
    pub folder: PathBuf,
    pub kind: Kind,
    pub layout: Layout,
    pub tables: Vec<StoredTable>,
    /// How the first model read them, which `train` takes as its schema.
    pub description: Description,
    /// What that does not say, such as whether edges are directed.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Tables,
    Database,
    /// The folder is also imported data. Its table of nodes has only those that have changed since.
    Arrays {
        /// The values in a row of `edge_attr`.
        edge_values: usize,
    },
}

/// Each cell of its file has its own type.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredTable {
    /// Its role, or its name in a database.
    pub name: String,
    pub form: usize,
    /// Each with its column in the form.
    pub columns: Vec<(String, usize)>,
    pub rows: u64,
}

impl Snapshot {
    /// One without tables, which is not yet on the disk.
    pub fn new(folder: &Path, kind: Kind, layout: Layout, description: Description) -> Self {
        Self {
            folder: folder.into(),
            kind,
            layout,
            tables: Vec::new(),
            description,
            settings: BTreeMap::new(),
        }
    }

    pub fn is_in(folder: &Path) -> bool {
        folder.join(MANIFEST).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let text = fs::read(&path).map_err(|error| Error::io(path.display(), error))?;
        let read = serde_json::from_slice(&text).ok().filter(Self::is_sound);
        let damaged =
            || Error::invalid(path.display(), "is damaged; restore the live graph from a copy");
        read.map(|it| Self { folder: folder.into(), ..it }).ok_or_else(damaged)
    }

    fn is_sound(&self) -> bool {
        let forms = &self.layout.forms;
        let fits = |table: &StoredTable| {
            forms
                .get(table.form)
                .is_some_and(|form| table.columns.iter().all(|it| it.1 < form.columns.len()))
        };
        self.layout.is_sound() && self.tables.iter().all(fits)
    }

    pub fn path(&self, table: usize) -> PathBuf {
        self.file(table, &self.tables[table].name)
    }

    /// Messages name it. The names of a database may differ in nothing that a file system keeps.
    fn file(&self, table: usize, name: &str) -> PathBuf {
        let plain = String::from_iter(
            name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(64),
        );
        let number = if self.kind == Kind::Database { format!("{table}-") } else { String::new() };
        self.folder.join(format!("{number}{plain}.arrows"))
    }

    /// The table of this role or name.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.tables.iter().position(|table| table.name == name)
    }

    /// The table that gets a row for each new node.
    pub fn lister(&self) -> Option<usize> {
        self.find(Which::Nodes.name()).or(self.find(Which::Features.name()))
    }

    pub fn read(&self, table: usize, budget: &MemoryBudget) -> Result<Table> {
        Table::open(&self.path(table), &Hints::default(), &Options::new(budget))
    }

    /// Adds a table of this `form`, whose rows `fill` writes. A table of nodes has its ids in the column `id`.
    pub fn add(
        &mut self,
        (name, form): (&str, usize),
        names: Vec<String>,
        id: Option<usize>,
        fill: impl FnOnce(&mut RowWriter) -> Result<()>,
    ) -> Result<()> {
        let mut writer = RowWriter::new(&self.file(self.tables.len(), name), &names)?;
        fill(&mut writer)?;
        let rows = writer.finish()?;
        let place = |(at, name): (usize, String)| {
            let column = if Some(at) == id { Some(0) } else { self.layout.forms[form].find(&name) };
            (name, column.expect("the layout has every column of its tables"))
        };
        let columns = names.into_iter().enumerate().map(place).collect();
        self.tables.push(StoredTable { name: name.into(), form, columns, rows });
        Ok(())
    }

    /// Settles which columns tell edges apart. A column of ids does, or else all but the `weight`, if
    /// the table bears that out. A row that is sent again can then have other values, and replaces its own.
    pub fn choose_identity(&mut self, weight: Option<usize>, budget: &MemoryBudget) -> Result<()> {
        let edges = self.find(Which::Edges.name()).expect("a graph has a table of edges");
        let table = self.read(edges, budget)?;
        let form = &self.layout.forms[EDGES];
        let is_unique = |columns: &[usize]| {
            let stored = self.tables[edges].columns.iter().enumerate();
            let places =
                Vec::from_iter(stored.filter(|it| columns.contains(&it.1.1)).map(|it| it.0));
            let mut codes = Vec::with_capacity(self.tables[edges].rows as usize);
            table.each(&places, |row| {
                codes.push(content_code(row.cells()));
                Ok(())
            })?;
            codes.sort_unstable();
            Ok::<_, Error>(codes.is_sorted_by(|a, b| a < b))
        };
        let mut contents = form.contents();
        let mut chosen = None;
        for &column in contents.iter().filter(|&&at| names::is_of_ids(&form.columns[at])) {
            if chosen.is_none() && is_unique(&[column])? {
                chosen = Some(vec![column]);
            }
        }
        contents.retain(|&column| Some(column) != weight);
        if chosen.is_none() && weight.is_some() && is_unique(&[&form.key[..], &contents].concat())?
        {
            chosen = Some(contents);
        }
        if let Some(columns) = chosen {
            self.layout.forms[EDGES].identity = Identity::Columns(columns);
        }
        Ok(())
    }

    /// Returns once all of it is on the disk.
    pub fn save(&self) -> Result<()> {
        let write = || {
            let mut file = File::create(self.folder.join(MANIFEST))?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_all().and_then(|()| sync_folder(&self.folder))
        };
        write().map_err(|error| Error::unwritable(&self.folder, error))
    }

    /// Makes `described` hold for these tables, which have headers and name each node by its id.
    pub fn adapt(&self, described: &mut Description) {
        for which in Which::ALL.into_iter().filter(|_| self.kind == Kind::Tables) {
            let table = self.find(which.name()).map(|at| &self.tables[at]);
            let spec = described.table_mut(which);
            (spec.header, spec.row_order, spec.nodes_by) = (None, None, Some(NodesBy::Id));
            let Some(StoredTable { form, columns, .. }) = table else { continue };
            let roles: &[_] =
                if *form == NODES { &[Role::Id] } else { &[Role::Source, Role::Target] };
            spec.columns.retain(|_, column| column.role.is_none_or(|role| !roles.contains(&role)));
            for (name, role) in
                columns.iter().filter_map(|(name, at)| Some((name, roles.get(*at)?)))
            {
                spec.columns.entry(name.clone()).or_default().role = Some(*role);
            }
        }
        if self.kind == Kind::Tables {
            (described.lists_by, described.blank_source) =
                (Some(NodesBy::Id), Some(BlankSource::Skip));
        }
    }
}

/// Makes the names in a folder last. Windows does that by itself.
pub(super) fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
