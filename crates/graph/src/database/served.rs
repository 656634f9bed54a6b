//! The rows of a database as a server keeps them. References stay codes, so that rows can come and go.

use super::locate::Database;
use super::order::ranking_columns;
use super::questions::QUESTIONS;
use super::read::schemas_of_tables;
use super::structure::instants;
use super::table::Reading;
use super::words::Word;
use crate::base::{Destination, MemoryBudget, Result};
use crate::changes::{Form, Layout, Picked, RowEncoder};
use crate::columns::{ColumnReader, Part, Request};
use crate::dataset::{Ids, NONE};
use crate::schema::{ColumnSpec, DatabaseSchema, Derived, Reasons, Schema};
use crate::text::names;

pub(crate) struct ServedDatabase {
    pub layout: Layout,
    /// The types in their order, and then the tables that are only edges.
    pub tables: Vec<ServedTable>,
    pub schema: DatabaseSchema,
    /// The form of a question, if the first type is those.
    pub question: Option<Form>,
    /// Of the first type, unless that is questions.
    pub ids: Option<Ids>,
    pub warnings: Vec<String>,
}

/// Its `identity`, `rank` and the like are places among its `words`.
#[derive(Default)]
pub(crate) struct ServedTable {
    pub name: String,
    pub form: usize,
    pub words: Vec<Word>,
    /// Those of each row in turn.
    pub values: Vec<u64>,
    /// Whether each row counts, as a repeat of another does not.
    pub is_kept: Vec<bool>,
    pub identity: usize,
    /// Its key if it `has_key`, and in any case what orders the rows of one time.
    pub rank: usize,
    pub has_key: bool,
    pub references: Vec<ServedReference>,
    pub time: Option<usize>,
    /// Without that, the references along which a row has its time.
    pub time_references: Vec<usize>,
    /// Each column of dates that has an age, with its word and whether it is known beforehand.
    pub dates: Vec<(String, usize, bool)>,
    pub part: Option<Part>,
    pub encoder: RowEncoder,
}

pub(crate) struct ServedReference {
    pub word: usize,
    pub table: usize,
    /// The word of that table which it names.
    pub to: usize,
}

impl ServedTable {
    /// The place of a `word`, which is added if it is new.
    fn place(&mut self, word: Word) -> usize {
        self.words.iter().position(|it| *it == word).unwrap_or_else(|| {
            self.words.push(word);
            self.words.len() - 1
        })
    }

    pub fn is_timed(&self) -> bool {
        self.time.is_some() || !self.time_references.is_empty()
    }
}

impl ServedDatabase {
    /// A live graph has its own `layout`.
    pub fn read(
        database: &Database,
        request: &Request,
        layout: Option<&Layout>,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let schema = request.schema.expect("only a model is served");
        let graph = schema.database.as_ref().expect("its model is of a database");
        let (of_tables, blank) = (schemas_of_tables(Some(graph)), Schema::default());
        let of_table = |name: &str| Some(of_tables.get(name).unwrap_or(&blank));
        let mut settings = database.settings.clone();
        (settings.database.questions, settings.database.at) = (None, None);
        let reader = ColumnReader::new(&settings, request, budget)?;
        let (mut reading, declared) = Reading::open(database, reader, &of_table)?;
        match request.for_links {
            true => drop(reading.join_links(&declared)?),
            false => drop(reading.join_tables(&declared, None)?),
        }
        reading.mark_structure(graph.is_timed || request.for_links);
        let parts = reading.encode(graph, &of_table)?;

        let mut order =
            Vec::from_iter(graph.types.names.iter().map(|name| reading.tables.find(name)));
        let others = reading.tables.used().into_iter().map(Some).filter(|at| !order.contains(at));
        order.extend(Vec::from_iter(others));
        let mut this = Self {
            layout: layout.cloned().unwrap_or_else(|| reading.layout()),
            tables: order.iter().map(|_| ServedTable::default()).collect(),
            schema: graph.clone(),
            question: None,
            ids: None,
            warnings: Vec::new(),
        };
        this.describe(&reading, &order, schema, layout.is_some());
        if let Some(entity) = &graph.entity {
            this.add_questions(&reading, entity);
        }
        this.add_dates(&mut reading, &order)?;
        this.fill(&reading, &order, parts)?;
        if let Some(first) = order[0] {
            let (ids, nodes) = reading.ids(first, false)?;
            this.ids = Some(ids.stored(nodes, Destination::Memory, budget)?);
        }
        this.warnings = reading.reader.report.remarks.warnings;
        Ok(this)
    }

    /// The form's columns for some `columns` of the reading's table `at`.
    fn columns(&self, reading: &Reading, at: usize, columns: &[usize]) -> Vec<usize> {
        let table = &reading.tables[at];
        let form =
            &self.layout.forms[self.layout.find(&table.name).expect("the layout has every table")];
        columns.iter().filter_map(|&column| form.find(table.column(column))).collect()
    }

    /// Lists the words of each table. `order` has its place in the `reading`.
    fn describe(
        &mut self,
        reading: &Reading,
        order: &[Option<usize>],
        schema: &Schema,
        is_live: bool,
    ) {
        for (place, at) in order.iter().enumerate().filter_map(|(place, at)| Some((place, (*at)?)))
        {
            let table = &reading.tables[at];
            let columns = |at: usize, columns: &[usize]| self.columns(reading, at, columns);
            let rank = match table.key.is_empty() {
                true => Word::Rank(columns(at, &ranking_columns(table, place == 0))),
                false => Word::Key(columns(at, &table.key)),
            };
            let time = table.time.first().filter(|_| table.is_timed()).map(|&date| Word::Time {
                columns: columns(at, &table.time),
                spec: table.rows.file.specs[date],
                is_counted: Some(reading.counts_time()),
            });
            let references = table.references.iter().filter_map(|it| {
                let parent = order.iter().position(|&other| other == Some(it.table))?;
                Some((
                    Word::Key(columns(at, &it.columns)),
                    parent,
                    Word::Key(columns(it.table, &it.to)),
                ))
            });
            for (word, parent, to) in Vec::from_iter(references) {
                let (word, to) = (self.tables[place].place(word), self.tables[parent].place(to));
                self.tables[place].references.push(ServedReference { word, table: parent, to });
            }

            let form = self.layout.find(&table.name).expect("the layout has every table");
            let own = &mut self.tables[place];
            own.rank = own.place(rank);
            own.identity = match &self.layout.forms[form].key[..] {
                [] if is_live => own.place(Word::Identity(form)),
                [] => own.rank,
                key => own.place(Word::Key(key.into())),
            };
            own.time = time.map(|word| own.place(word));
            (own.name, own.form, own.has_key) = (table.name.clone(), form, !table.key.is_empty());
            own.time_references.clone_from(&table.time_references);
            own.is_kept = table.rows.node_of_row.iter().map(|&node| node != NONE).collect();
            let specs = table.rows.file.describe(&mut Reasons::default()).columns;
            let columns = self.schema.features.get(place).map_or(&[][..], |it| &it.columns);
            own.encoder = RowEncoder::new(&self.layout.forms[form], columns, (&specs, schema), 0);
        }
    }

    /// Describes the first table, whose rows are questions about an `entity`.
    fn add_questions(&mut self, reading: &Reading, entity: &str) {
        let parent =
            self.tables.iter().position(|it| it.name == entity).expect("the entity has been read");
        let table = &reading.tables[reading.tables.find(entity).expect("the entity has been read")];
        let key = Vec::from_iter(table.key.iter().map(|&at| table.column(at).to_owned()));
        let time = key.len();
        let mut form = Form::new(
            "questions",
            key.iter().chain([&"time".into(), &"label".into(), &"split".into()]),
            &key,
        );
        form = names::TIMES.iter().fold(form, |form, name| form.with_alias(name, time));
        if let [_] = key[..] {
            // A table whose key is `id` has it under its own name elsewhere.
            let own = self.layout.forms.iter().enumerate().flat_map(|(at, form)| {
                let references = self
                    .tables
                    .iter()
                    .filter(move |it| it.form == at)
                    .flat_map(|it| it.references.iter().map(move |reference| (it, reference)));
                references
                    .filter(|it| it.1.table == parent)
                    .flat_map(|(child, it)| child.words[it.word].columns(&self.layout))
                    .map(|column| names::key(&form.columns[column]))
            });
            let usual = ["id", "entity", "entityid"]
                .map(String::from)
                .into_iter()
                .chain([names::key(entity) + "id"]);
            form = usual.chain(own).fold(form, |form, name| form.with_alias(&name, 0));
        }
        let dated =
            reading.tables.0.iter().filter_map(|it| it.rows.file.specs[*it.time.first()?].dates);
        let spec = ColumnSpec {
            dates: reading.reader.description.dates.or({ dated }.next()),
            ..ColumnSpec::default()
        };
        let is_counted = Some(reading.counts_time());
        self.tables[0] = ServedTable {
            name: QUESTIONS.into(),
            form: usize::MAX,
            words: vec![
                Word::Key((0..time).collect()),
                Word::Time { columns: vec![time], spec, is_counted },
            ],
            references: vec![ServedReference {
                word: 0,
                table: parent,
                to: self.tables[parent].rank,
            }],
            time: Some(1),
            ..ServedTable::default()
        };
        self.question = Some(form);
    }

    /// Lists the words of the dates whose ages are features.
    fn add_dates(&mut self, reading: &mut Reading, order: &[Option<usize>]) -> Result<()> {
        for (place, features) in self.schema.features.clone().iter().enumerate() {
            for (_, derived) in &features.derived {
                let Derived::Age { of, column: Some(name) } = derived else { continue };
                let owner = of
                    .as_ref()
                    .map_or(place, |hop| self.tables[place].references[hop.reference].table);
                let at = order[owner].expect("questions have no dates");
                let table = &mut reading.tables[at];
                let column = table.require(std::slice::from_ref(name), "the model")?;
                // That settles the order of its days and months.
                instants(&mut reading.reader, table, &column)?;
                let spec = table.rows.file.specs[column[0]];
                let is_known = table.description.columns.get(name).is_some_and(|spec| spec.known);
                let word = Word::Time {
                    columns: self.columns(reading, at, &column),
                    spec,
                    is_counted: None,
                };
                let word = self.tables[owner].place(word);
                self.tables[owner].dates.push((name.clone(), word, is_known));
            }
        }
        Ok(())
    }

    /// Reads the words of each row.
    fn fill(
        &mut self,
        reading: &Reading,
        order: &[Option<usize>],
        mut parts: Vec<Option<Part>>,
    ) -> Result<()> {
        let rows: usize = self.tables.iter().map(|table| table.is_kept.len()).sum();
        // A word may have an entry in an index.
        let bytes = self
            .tables
            .iter()
            .map(|table| table.is_kept.len() * (12 * table.words.len() + 5))
            .sum::<usize>();
        reading.reader.budget.check_nodes(
            rows,
            reading.reader.held_bytes + bytes,
            reading.source,
        )?;
        for (own, at) in
            self.tables.iter_mut().zip(order).filter_map(|(own, at)| Some((own, (*at)?)))
        {
            let table = &reading.tables[at];
            let wanted = own.words.iter().flat_map(|word| word.columns(&self.layout));
            let picked = Picked::new(&self.layout.forms[own.form], &table.rows.file, wanted);
            own.values = vec![0; table.len() * own.words.len()];
            table.rows.each(&picked.columns, |at, row| {
                for (value, word) in
                    own.values[at as usize * own.words.len()..].iter_mut().zip(&own.words)
                {
                    *value = word.of(&self.layout, |column| picked.cell(row, column));
                }
                Ok(())
            })?;
            own.part = parts[at].take();
        }
        Ok(())
    }
}
