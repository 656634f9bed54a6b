//! Which device computes. Opening a GPU takes longer than a small job, so `auto` waits for the data's size.

use halograph_graph::GraphSize;
use halograph_tensor::{Dtype, KernelSet, Precision};

use super::Setup;
use crate::base::cluster::Cluster;
use crate::base::{Device, Event, Result, machine, using_cpu};
use crate::engine::TracedModel;

/// The most nodes, entries and bytes of inputs that `auto` leaves to the CPU.
const SMALL: [u64; 3] = [20_000, 500_000, 64 << 20];

impl Setup<'_> {
    pub(super) fn device(&self) -> &halograph_tensor::Device {
        self.stand_in.get().or(self.opened.as_ref()).expect("reading the data opens it")
    }

    /// A GPU's driver takes a share of the budget. All ranks must call this at once.
    pub(super) fn open_device(&mut self, name: &str, emit: &mut dyn FnMut(Event)) -> Result<()> {
        let cluster = Cluster::current();
        let before = machine::resident_memory();
        let (device, warning) = Device::open_for(&cluster.device(name), &[KernelSet::Common])?;
        warning.iter().for_each(|warning| emit(Event::Warning(warning)));
        let Device(device) = device.in_precision(self.config.machine.precision, emit);
        if device.gpu().is_some() || warning.is_some() {
            machine::release_unused_memory();
            self.budget.hold_more(machine::resident_memory().saturating_sub(before));
        }
        self.device_users = cluster.users_of(device.gpu().map(|gpu| gpu.uuid))?;
        self.opened = Some(device);
        Ok(())
    }

    /// Chooses for `auto`, unless a device is open.
    pub(super) fn open_device_for(
        &mut self,
        graphs: &[GraphSize],
        emit: &mut dyn FnMut(Event),
    ) -> Result<()> {
        if self.opened.is_some() {
            return Ok(());
        }
        let has_encoder = self.config.architecture.encoder.is_some();
        let inputs =
            |graph: &GraphSize| graph.input_shapes(has_encoder).iter().map(|it| it.bytes).sum();
        let sizes: [u64; 3] = [
            graphs.iter().map(|graph| graph.nodes as u64).sum(),
            graphs.iter().map(|graph| graph.entries).sum(),
            graphs.iter().map(inputs).fold(0, u64::saturating_add),
        ];
        let is_small = sizes.into_iter().zip(SMALL).all(|(size, most)| size <= most);
        let needs_gpu = self.config.machine.precision == Precision::Tf32;
        self.open_device(if is_small && !needs_gpu { "cpu" } else { "auto" }, emit)
    }

    /// The CPU takes over from a GPU on which the further kernels of this job fail the self-check.
    pub(super) fn check_kernels(&self, model: &TracedModel, emit: &mut dyn FnMut(Event)) {
        let packs = (self.engine.history_dtype != Dtype::F32).then_some(KernelSet::Packing);
        if self.device().gpu().is_some()
            && let Err(cause) = self.device().self_check(model.kernels.iter().copied().chain(packs))
        {
            emit(Event::Warning(&using_cpu(&cause)));
            self.stand_in
                .get_or_init(|| Device::cpu().in_precision(self.config.machine.precision, emit).0);
        }
    }
}
