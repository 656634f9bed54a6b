use crate::base::{Result, ensure};
use crate::storage::backend::AdamStep;
use crate::storage::{Matrix, MemoryKind};

/// `torch.optim.Adam` with its default β and ε, after `clip_grad_norm_`.
pub struct Adam {
    rate: f32,
    max_norm: Option<f32>,
    /// For each parameter that has had a gradient: its number of steps, and its two moments.
    states: Vec<Option<(i32, [Matrix; 2])>>,
}

impl Adam {
    /// An optimiser that has taken no step. Gradients are scaled to a joint norm of at most
    /// `max_norm`.
    pub fn new(rate: f32, max_norm: Option<f32>) -> Self {
        Self { rate, max_norm, states: Vec::new() }
    }

    /// Changes the learning rate of the steps to come.
    pub fn set_rate(&mut self, rate: f32) {
        self.rate = rate;
    }

    /// The number of steps and the two moments of a parameter, once it has had a gradient.
    pub fn state(&self, index: usize) -> Option<&(i32, [Matrix; 2])> {
        self.states.get(index)?.as_ref()
    }

    /// Puts back what [`Adam::state`] gave.
    pub fn restore(&mut self, index: usize, steps: i32, moments: [Matrix; 2]) {
        self.states.resize_with(self.states.len().max(index + 1), || None);
        self.states[index] = Some((steps, moments));
    }

    /// Step `number`, from 1, for some `rows` of a parameter whose `moments` the caller stores. It has
    /// no decay and no clipping, and its gradient is `scale` times `grad`.
    pub fn step_rows(
        (rate, betas): (f32, [f64; 2]),
        number: i32,
        (scale, grad): (f32, &Matrix),
        [first, second]: [&mut Matrix; 2],
        rows: &mut Matrix,
    ) -> Result<()> {
        let shape = (grad.rows(), grad.cols());
        let fits = [&*rows, &*first, &*second].iter().all(|m| (m.rows(), m.cols()) == shape);
        ensure!(fits, "adam", "a gradient of {shape:?} does not fit its rows");
        let moments = [first.view_mut(), second.view_mut()];
        let step = AdamStep { scale, ..plain_step(rate, betas, number) };
        grad.device().backend.adam(step, grad.view(), moments, rows.view_mut())
    }

    /// Updates each parameter that has a gradient. A parameter comes with its weight decay.
    pub fn step<'a>(
        &mut self,
        parameters: impl Iterator<Item = (&'a mut Matrix, f32)>,
        gradients: &[Option<Matrix>],
    ) -> Result<()> {
        let squared_norm = self.max_norm.map(|_| squared_norm(gradients)).transpose()?.flatten();
        self.states.resize_with(gradients.len().max(self.states.len()), || None);
        for (((weight, decay), grad), state) in parameters.zip(gradients).zip(&mut self.states) {
            let Some(grad) = grad else { continue };
            let device = grad.device();
            let shape = (grad.rows(), grad.cols());
            let zeros = || Matrix::zeros(device, MemoryKind::Device, shape.0, shape.1);
            let (steps, [first, second]) = match state {
                Some(state) => state,
                None => state.insert((0, [zeros()?, zeros()?])),
            };
            let fits = [&*weight, &*first].iter().all(|m| (m.rows(), m.cols()) == shape);
            ensure!(fits, "adam", "a gradient of {shape:?} does not fit its parameter");
            *steps = steps.saturating_add(1);
            let step = AdamStep {
                decay,
                squared_norm: squared_norm.as_ref().map(Matrix::view),
                max_norm: self.max_norm.unwrap_or_default(),
                ..plain_step(self.rate, [0.9, 0.999], *steps)
            };
            let moments = [first.view_mut(), second.view_mut()];
            device.backend.adam(step, grad.view(), moments, weight.view_mut())?;
        }
        Ok(())
    }
}

fn plain_step(rate: f32, betas: [f64; 2], number: i32) -> AdamStep<'static> {
    AdamStep {
        betas: betas.map(|beta| [beta as f32, (1.0 - beta) as f32]),
        rate: (f64::from(rate) / (1.0 - betas[0].powi(number))) as f32,
        correction: (1.0 - betas[1].powi(number)).sqrt().recip() as f32,
        decay: 0.0,
        scale: 1.0,
        squared_norm: None,
        max_norm: 0.0,
    }
}

/// It stays on the device, so that a step never waits for it.
fn squared_norm(gradients: &[Option<Matrix>]) -> Result<Option<Matrix>> {
    let present: Vec<_> = gradients.iter().flatten().collect();
    let Some(device) = present.first().map(|grad| grad.device()) else { return Ok(None) };
    let mut squares = Matrix::scratch(device, present.len(), 1)?;
    for (i, grad) in present.iter().enumerate() {
        device.backend.column_sums(grad.view().cast(), true, squares.view_mut().slice(i..i + 1))?;
    }
    squares.column_sums().map(Some)
}
