// After `product` come the fields of `Scaling` in backend.rs.
KERNEL sparse_multiply(Product product, float factor, Floats start, float gain, Floats of_rows, Floats of_terms,
                       Floats out) {
    product.reduce<Quad>(
        out.rows,
        [&](Quad& sum, u64, u32 source, float weight, const Quad& x) {
            if (of_terms) weight *= of_terms[source];
            FOR_QUAD(i) sum[i] += weight * x[i];
        },
        [&](u64 row, Quad sum) {
            Quad first = load(start, start.rows == 1 ? 0 : row, first_column());
            float scale = of_rows ? gain * of_rows[row] : gain;
            FOR_QUAD(i) sum[i] = scale * sum[i] + factor * first[i];
            store(out, row, first_column(), sum);
        });
}
