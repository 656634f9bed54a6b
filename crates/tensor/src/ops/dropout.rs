use crate::base::Result;
use crate::tape::{Data, Noise, Owed, Tape, Var};

impl Tape {
    /// Adds Gaussian noise, drawn from the key of `noise`.
    pub fn add_noise(&mut self, x: Var, noise: &Noise, deviation: f32) -> Result<Var> {
        noise.check(&x.nodes)?;
        let nodes = x.nodes.clone();
        let slot = x.slot;
        let rows = x.needed();
        let mut out = x.into_matrix()?;
        let mask = noise.on_rows(&nodes, 0..out.rows());
        nodes.device().backend.add_noise(mask, deviation, out.view_mut())?;
        Ok(self.record(out, &nodes, rows, move |grad, gradients| gradients.add(slot, grad)))
    }

    /// Dropout. Sparse rows stay sparse.
    pub fn dropout(&mut self, x: Var, noise: Noise) -> Result<Var> {
        noise.check(&x.nodes)?;
        if let Data::Sparse(sparse, None) = &x.data {
            return Ok(Var { data: Data::Sparse(sparse.clone(), Some(noise)), ..x });
        }
        let out = x.copied(Some(&noise))?;

        let (slot, nodes) = (x.slot, x.nodes.clone());
        let rows = x.needed();
        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            gradients.add_dropped(slot, grad, Owed(noise, nodes))
        }))
    }
}
