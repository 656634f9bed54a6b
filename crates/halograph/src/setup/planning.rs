//! Cuts each graph, and plans for it within its share of the budget.

use std::sync::Arc;
use std::time::Instant;

use halograph_graph::{Dataset, PartSize, Partition, Room};

use super::{Setup, prefix};
use crate::engine::Sketch;
use crate::models::{self, Ends};
use crate::plan::{Batches, Bytes, Demand, Item, Parts, Plan, Planner, Purpose, Size, Spot};
use crate::settings::Mode;
use crate::{Error, Event, Result, machine};

pub(super) struct Planned {
    pub batches: Batches,
    pub plan: Plan,
    /// For laying the graph out.
    pub room: Room,
    pub lines: Vec<String>,
}

impl Setup<'_> {
    /// Runs the model, once its weights are known to fit.
    pub(super) fn sketch(&self, graphs: &[Dataset], ends: Ends) -> Result<Arc<Sketch>> {
        let (model, layout) = models::build(self.config, ends)?;
        let least = graphs.iter().map(Size::of).map(|size| {
            size.fixed_bytes(&layout, ends.classes, self.purpose, self.config)
                + size.least_batch_bytes(&model.widths())
        });
        match least.sum::<u64>() * graphs.len().min(2) as u64 {
            least if least > self.budget.usable() => {
                Err(self.budget.refuse("this graph and model", least, ""))
            }
            _ => Sketch::new(model, layout, ends, self.config).map(Arc::new),
        }
    }

    pub(super) fn plan_all(
        &self,
        graphs: &[Dataset],
        sketch: &Arc<Sketch>,
        stored: Option<Vec<Batches>>,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Vec<Planned>> {
        let name = self.device.gpu().map_or(String::new(), |gpu| format!(" ({})", gpu.name));
        let threads = rayon::current_num_threads();
        tell(Event::Note(&format!("computing on {}{name}, threads={threads}", self.device)));
        let mut sizes = Vec::from_iter(graphs.iter().map(Size::of));
        let (mut usable, device, mut stored) =
            (self.budget.usable(), self.device_room()?, stored.into_iter().flatten());
        if graphs.len() > 1 {
            usable = usable
                .saturating_sub(sizes.iter_mut().map(|size| std::mem::take(&mut size.held)).sum());
        }
        let fixed = |size: &Size| {
            size.fixed_bytes(&sketch.layout, sketch.ends.classes, self.purpose, self.config)
        };
        let (all_fixed, nodes) = (
            sizes.iter().map(fixed).sum::<u64>(),
            sizes.iter().map(|size| size.nodes).sum::<u64>(),
        );

        let mut all = Vec::new();
        for (number, (data, size)) in graphs.iter().zip(sizes).enumerate() {
            let share = |bytes: u64| {
                (u128::from(bytes) * u128::from(size.nodes) / u128::from(nodes)) as u64
            };
            let (host, prefix) =
                (share(usable.saturating_sub(all_fixed)), prefix(number, graphs.len()));
            let planner = self.planner(size, sketch, host, device.map(share))?;
            let room =
                self.budget.room(host + fixed(&size) + (data.resident_bytes() as u64 - size.held));
            let note = &mut |line: &str| tell(Event::Note(&format!("{prefix}{line}")));
            let (batches, parts) = self.cut(data, &planner, stored.next(), &room, note)?;

            // With three graphs, the figure of a refusal is this one's times the others' shares.
            let beside = |host: u64| {
                self.budget.usable() - usable
                    + all_fixed
                    + (host as f64 * (nodes as f64 / size.nodes as f64 - 1.0)) as u64
            };
            if self.num_parts.is_firm && !planner.fits_host(&parts, batches.batch_size) {
                let least = planner.least_host(&parts, batches.batch_size);
                return Err(self.refuse_batches(least + beside(least)));
            }
            let least = planner.unpageable(&parts) + size.least_batch_bytes(&sketch.widths) / 2;
            if least > host {
                return Err(self.budget.refuse(
                    "the edges of this graph's largest hub",
                    least + beside(least),
                    "",
                ));
            }
            self.warn_of_changes(&batches, &prefix, tell);
            let plan = planner.plan(&parts, batches.batch_size);
            let cut = parts.cut as f64 / size.entries.max(1) as f64;
            let lines = self.lines(&batches, &plan, cut, fixed(&size));
            let lines = lines.into_iter().map(|line| format!("{prefix}{line}")).collect();
            all.push(Planned { batches, plan, room, lines });
        }
        self.budget.check_disk(all.iter().map(|planned| planned.plan.disk()).sum())?;
        Ok(all)
    }

    fn cut(
        &self,
        data: &Dataset,
        planner: &Planner,
        stored: Option<Batches>,
        room: &Room,
        note: &mut dyn FnMut(&str),
    ) -> Result<(Batches, Parts)> {
        let clock = Instant::now();
        let cut = |count| {
            // Asked for more parts than there are nodes, the partition says what it did instead.
            let asked =
                self.num_parts.value.filter(|&asked| asked > count && count == data.nodes());
            Ok(Partition::new(data, asked.unwrap_or(count), self.config.partitioner, room)?)
        };
        let measure = |partition: &Partition| Ok(Parts::of(&partition.sizes(data, room)?));
        let (batches, parts) = match stored {
            Some(batches) => measure(&batches.partition).map(|parts| (batches, parts)),
            None => planner.batches(cut, measure),
        }?;
        machine::release_freed_memory();
        batches.partition.notes.iter().for_each(|line| note(line));
        let (seconds, count) = (clock.elapsed().as_secs_f64(), batches.partition.parts());
        note(&format!(
            "partitioned in {seconds:.2} s: num_parts={count} batch_size={}",
            batches.batch_size
        ));
        Ok((batches, parts))
    }

    pub(super) fn planner(
        &self,
        size: Size,
        sketch: &Arc<Sketch>,
        host: u64,
        device: Option<u64>,
    ) -> Result<Planner<'_>> {
        let demand = Demand::new(size, sketch, self.purpose, self.config)?;
        Ok(Planner {
            demand,
            config: self.config,
            host,
            device,
            num_parts: self.num_parts,
            batch_size: self.batch_size,
        })
    }

    /// The driver and cuBLAS take memory of their own as they go.
    pub(super) fn device_room(&self) -> Result<Option<u64>> {
        Ok(self.device.free_bytes()?.map(|free| (free - free / 16) as u64))
    }

    /// The error for the user's own batches, which need so many usable bytes.
    pub(super) fn refuse_batches(&self, least: u64) -> Error {
        match self.config.mode {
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

    fn warn_of_changes(&self, batches: &Batches, prefix: &str, tell: &mut dyn FnMut(Event)) {
        let (parts, batch_size) = (batches.partition.parts(), batches.batch_size);
        let shrank = self.num_parts.value.is_some_and(|wish| parts > wish)
            || self.batch_size.value.is_some_and(|wish| batch_size < wish.min(parts));
        if shrank && self.purpose == Purpose::Training {
            let warning =
                "the preset's batches do not fit in memory, so there are more and smaller ones";
            tell(Event::Warning(&format!("{prefix}{warning}")));
        }
    }

    fn lines(&self, batches: &Batches, plan: &Plan, cut: f64, fixed: u64) -> Vec<String> {
        let (parts, batch_size, on_gpu) =
            (batches.partition.parts(), batches.batch_size, self.device.gpu().is_some());
        let PartSize { own, halo, .. } = plan.batch;
        let mut lines = vec![
            format!(
                "parts: num_parts={parts} batch_size={batch_size}, with {:.1}% of the edges cut",
                100.0 * cut
            ),
            format!(
                "batches: {}, of up to about {own} own and {halo} halo nodes",
                parts.div_ceil(batch_size)
            ),
        ];
        lines.extend(plan.placement.lines(on_gpu));
        if plan.paged > 0 {
            lines.push(format!(
                "largest batch: up to {} paged through files, which is slow",
                Bytes(plan.paged)
            ));
        }
        let stored = plan.placement.bytes_at(if on_gpu { Spot::Host } else { Spot::Device });
        let memory = self.budget.total_for(fixed + plan.working + stored).min(self.budget.total);
        lines.push(format!("memory: about {} of {}", Bytes(memory), Bytes(self.budget.total)));
        lines.push(format!(
            "disk: {} of scratch files in {}",
            Bytes(plan.disk()),
            self.budget.scratch.display()
        ));
        if self.config.mode == Mode::Deferred {
            // The last state stays until the next is whole.
            let tables =
                plan.placement.0.iter().filter(|placed| matches!(placed.0, Item::Gradient(_)));
            let bytes = Bytes(tables.map(|placed| 2 * placed.1).sum());
            lines.push(format!(
                "run: up to {bytes} of pending gradients in its folder, for --resume"
            ));
        }
        lines
    }
}
