//! Cuts each graph, and plans for it within its share of the budget.

use std::sync::Arc;
use std::time::Instant;

use halograph_graph::Error::BeyondMetis;
use halograph_graph::{Dataset, MemoryBudget, Partition};

use super::{Setup, has_fewest_parts, prefix};
use crate::base::{Error, Event, Result, machine};
use crate::config::{Architecture, Config, Mode};
use crate::engine::{Batches, TracedModel};
use crate::models;
use crate::models::ModelShape;
use crate::plan::{DataSize, MemoryDemand, Parts, Plan, Planner, Purpose};

pub(super) struct Planned {
    pub batches: Batches,
    pub plan: Plan,
    /// For laying the graph out.
    pub allowance: MemoryBudget,
    pub lines: Vec<String>,
}

/// What one graph gets of the budget.
struct Share {
    size: DataSize,
    /// What it takes whatever the plan, and what its planner may use.
    fixed: u64,
    host: u64,
    /// `host` is `floor`, and this `part` of what all graphs have not `claimed`.
    floor: u64,
    part: f64,
    claimed: u64,
}

impl Share {
    /// The usable bytes with which its planner gets `host`.
    fn usable_for(&self, host: u64) -> u64 {
        self.claimed + (host.saturating_sub(self.floor) as f64 / self.part).ceil() as u64 + 1
    }
}

impl Setup<'_> {
    /// Runs the model, once its weights are known to fit.
    pub(super) fn trace(&self, graphs: &[Dataset], shape: ModelShape) -> Result<Arc<TracedModel>> {
        let (stages, layout) = models::build(&self.config.architecture, &shape)?;
        let least = graphs.iter().map(DataSize::of).map(|size| {
            size.fixed_bytes(&layout, shape.outputs, self.workload)
                + size.least_batch_bytes(&stages.widths())
        });
        match least.sum::<u64>() * graphs.len().min(2) as u64 {
            least if least > self.budget.usable() => {
                Err(self.budget.refuse("this graph and model", least, ""))
            }
            _ => {
                let model = TracedModel::new(stages, layout, shape, self.engine.edge_dropout)?;
                self.check_model(&model, &graphs[0]).map(|()| model.into())
            }
        }
    }

    fn check_model(&self, model: &TracedModel, data: &Dataset) -> Result<()> {
        let Config {
            architecture: Architecture { model: name, .. }, data: settings, training, ..
        } = self.config;
        let changes_edges = [
            ("loop", settings.r#loop),
            ("norm", settings.norm),
            ("edge_dropout", training.edge_dropout > 0.0),
        ];
        if let Some((setting, _)) = changes_edges.into_iter().find(|it| it.1 && model.relates) {
            return Err(Error::bad_input(format!(
                "{name} takes the mean of each relation as it is, and so no {setting}"
            )));
        } else if data.schema.is_timed() && model.traces.iter().any(|stage| !stage.norms.is_empty())
        {
            return Err(Error::bad_input(format!(
                "the batch norm of {name} would measure rows that are later than the training period; set batch_norm=false, or model=relational"
            )));
        }
        Ok(())
    }

    pub(super) fn plan_all(
        &self,
        graphs: &[Dataset],
        model: &Arc<TracedModel>,
        stored: Vec<Batches>,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Vec<Planned>> {
        self.check_kernels(model, emit);
        let name = self.device().gpu().map_or(String::new(), |gpu| format!(" ({})", gpu.name));
        let threads = rayon::current_num_threads();
        emit(Event::Note(&format!("computing on {}{name}, threads={threads}", self.device())));
        if let count @ 2.. = self.ranks.count() {
            let [gpus] = self.ranks.totals([self.device().gpu().is_some().into()])?;
            emit(Event::Note(&format!(
                "this is the first of {count} ranks, of which {gpus} have a GPU"
            )));
        }
        let shares = self.shares(graphs, model);
        let device = self.device_bytes()?;
        let mut stored = stored.into_iter();
        let mut all = Vec::new();
        for (number, (data, share)) in graphs.iter().zip(&shares).enumerate() {
            let prefix = prefix(number, graphs.len());
            let size = share.size;
            let planner = self.planner(
                size,
                model,
                share.host,
                device.map(|free| (free as f64 * share.part) as u64),
            )?;
            let allowance = self
                .budget
                .share(share.host + share.fixed + data.resident_bytes() as u64 - size.held);
            let stored = stored.next();
            let note = &mut |line: &str| emit(Event::Note(&format!("{prefix}{line}")));
            let what = if stored.is_some() {
                "the batches of this run"
            } else {
                "the edges of this graph's largest hub"
            };
            let (batches, parts) = self.cut(data, &planner, stored, &allowance, note)?;

            let batch_size = batches.batch_size;
            if !planner.fits_host(&parts, batch_size) {
                let least = planner.unpageable(&parts, batch_size)
                    + size.least_batch_bytes(&model.widths) / 2;
                if self.num_parts.is_explicit || self.batch_size.is_explicit {
                    return Err(self
                        .refuse_batches(share.usable_for(planner.least_host(&parts, batch_size))));
                } else if least > share.host {
                    return Err(self.budget.refuse(what, share.usable_for(least), ""));
                }
                emit(Event::Warning(&format!(
                    "{prefix}the batches do not fit in memory, so they are paged, which is slow"
                )));
            }
            self.warn_of_changes(&batches, &prefix, emit);
            let mut plan = planner.plan(&parts, batch_size);
            // A rank reads its tables for the others too, whose batches it does not know.
            if plan.storage.uses_files() && self.ranks.count() == 1 {
                let free = machine::free_disk(&self.budget.scratch).unwrap_or(0);
                let spare = ((free as f64 * share.part) as u64).saturating_sub(plan.disk());
                plan.place_halos(self.budget.system_cache, spare);
            }
            let cut = parts.cut as f64 / size.entries.max(1) as f64;
            let lines =
                self.lines(&batches, &plan, cut).into_iter().map(|line| format!("{prefix}{line}"));
            all.push(Planned { lines: lines.collect(), batches, plan, allowance });
        }
        self.budget.check_disk(all.iter().map(|planned| planned.plan.disk()).sum())?;
        let memory =
            shares.iter().zip(&all).map(|(share, planned)| share.fixed + planned.plan.memory);
        let totals = self.totals(memory.sum(), &all);
        all[graphs.len() - 1].lines.extend(totals);
        Ok(all)
    }

    /// Each graph gets its smallest batch, and a share of the rest by its nodes.
    fn shares(&self, graphs: &[Dataset], model: &TracedModel) -> Vec<Share> {
        let mut sizes = Vec::from_iter(graphs.iter().map(DataSize::of));
        // Of several data sets, all hold their memory until the last engine is built.
        let several = sizes.iter_mut().filter(|_| graphs.len() > 1);
        let held: u64 = several.map(|size| std::mem::take(&mut size.held)).sum();
        let fixed =
            |size: &DataSize| size.fixed_bytes(&model.layout, model.shape.outputs, self.workload);
        let floor = |size: &DataSize| size.least_batch_bytes(&model.widths[..=model.last()]);
        let claimed = held + sizes.iter().map(|size| fixed(size) + floor(size)).sum::<u64>();
        let rest = self.budget.usable().saturating_sub(claimed);
        let nodes = sizes.iter().map(|size| size.nodes).sum::<u64>();
        let share = |size: DataSize| {
            let part = size.nodes as f64 / nodes as f64;
            let floor = floor(&size);
            Share {
                size,
                fixed: fixed(&size),
                host: floor + (rest as f64 * part) as u64,
                floor,
                part,
                claimed,
            }
        };
        sizes.into_iter().map(share).collect()
    }

    fn cut(
        &self,
        data: &Dataset,
        planner: &Planner,
        stored: Option<Batches>,
        allowance: &MemoryBudget,
        note: &mut dyn FnMut(&str),
    ) -> Result<(Batches, Parts)> {
        let clock = Instant::now();
        let cut = |count| {
            // Asked for more parts than there are nodes, the partition says what it did instead.
            let asked =
                self.num_parts.value.filter(|&asked| asked > count && count == data.nodes());
            let partition = super::partition(
                data,
                asked.unwrap_or(count),
                self.config.batches.partitioner,
                allowance,
            );
            partition.map_err(|error| match error {
                // With that much, the data set may be in memory too, if it takes at most half.
                BeyondMetis { bytes: Some(bytes), .. } => {
                    let data = DataSize::of(data)
                        .data_bytes()
                        .min(bytes)
                        .max(data.resident_bytes() as u64);
                    let others = self.budget.usable().saturating_sub(allowance.bytes as u64);
                    self.budget.refuse("METIS", bytes + data + others, ", or partitioner=streaming")
                }
                other => other.into(),
            })
        };
        let measure = |partition: &Partition| Ok(Parts::of(&partition.sizes(data, allowance)?));
        let (batches, parts) = match stored {
            Some(batches) => measure(&batches.partition).map(|parts| Some((batches, parts))),
            None => self.ranks.leads().then(|| planner.batches(cut, measure)).transpose(),
        }?
        .unzip();
        let batches = self.agreed(data, batches)?;
        let parts = parts.map_or_else(|| measure(&batches.partition), Ok)?;
        machine::release_unused_memory();
        batches.partition.notes.iter().for_each(|line| note(line));
        let seconds = clock.elapsed().as_secs_f64();
        let count = batches.partition.parts();
        note(&format!(
            "partitioned in {seconds:.2} s: num_parts={count} batch_size={}",
            batches.batch_size
        ));
        Ok((batches, parts))
    }

    /// Rank 0's `batches`, if this rank has the same data.
    fn agreed(&self, data: &Dataset, batches: Option<Batches>) -> Result<Batches> {
        let fingerprint: [u32; 2] = bytemuck::cast(data.fingerprint());
        if self.ranks.leaders(fingerprint.into())? != fingerprint {
            return Err(Error::bad_input(
                "this rank has read other data than rank 0; put DATA on a shared file system",
            ));
        }
        let (original, bounds, notes, size) =
            batches.map_or_else(Default::default, |Batches { partition, batch_size }| {
                (partition.original, partition.bounds, partition.notes, vec![batch_size as u32])
            });
        let partition = Partition {
            original: self.ranks.leaders(original)?,
            bounds: self.ranks.leaders(bounds)?,
            notes,
        };
        Ok(Batches { partition, batch_size: self.ranks.leaders(size)?[0] as usize })
    }

    pub(super) fn planner(
        &self,
        size: DataSize,
        model: &Arc<TracedModel>,
        host: u64,
        device: Option<u64>,
    ) -> Result<Planner> {
        let demand = MemoryDemand::new(size, model, self.workload, device.is_some(), &self.engine)?;
        Ok(Planner {
            demand,
            history_place: self.config.machine.history_place,
            host,
            device,
            ranks: self.ranks.count(),
            num_parts: self.num_parts,
            batch_size: self.batch_size,
        })
    }

    /// The driver and cuBLAS take memory of their own as they go. Ranks ask before any has
    /// placed a table, so those on one GPU get equal shares.
    pub(super) fn device_bytes(&self) -> Result<Option<u64>> {
        Ok(self.device().free_bytes()?.map(|free| ((free - free / 16) / self.device_users) as u64))
    }

    /// The error for the user's own batches, which need so many usable bytes.
    pub(super) fn refuse_batches(&self, least: u64) -> Error {
        match self.config.training.mode {
            Mode::Full => self.budget.refuse(
                "mode=full",
                least,
                ", or mode=exact, which gives the same results",
            ),
            _ => self.budget.refuse(
                "batches of this size",
                least,
                ", or leave num_parts and batch_size to the planner",
            ),
        }
    }

    fn warn_of_changes(&self, batches: &Batches, prefix: &str, emit: &mut dyn FnMut(Event)) {
        let parts = batches.partition.parts();
        let batch_size = batches.batch_size;
        let shrank = self
            .num_parts
            .value
            .is_some_and(|requested| parts > requested.next_multiple_of(self.ranks.count()))
            || self.batch_size.value.is_some_and(|requested| {
                batch_size < requested.min(parts).div_ceil(self.ranks.count())
            });
        if shrank && !has_fewest_parts(self.config) && self.workload.purpose == Purpose::Training {
            let warning =
                "the preset's batches do not fit in memory, so there are more and smaller ones";
            emit(Event::Warning(&format!("{prefix}{warning}")));
        }
    }
}
