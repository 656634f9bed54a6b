// `Attention` of backend.rs, with its `peaks` and `sums`.
struct Attention {
    Floats sources;
    const float *targets, *peaks, *sums;
    u32 transposed, sloped;
    Dropout dropout;
    const u32 *target_nodes, *source_nodes;

    static INLINE float leaky(float score) { return fmaxf(score, 0.2f * score); }

    INLINE float weight(u64 source, u64 target, u32 head) const {
        u64 at = target * sources.cols + head;
        float score = sources[source * sources.cols + head] + targets[at];
        float weight = expf(leaky(score) - leaky(peaks[at] + targets[at]));
        if (sums) weight /= sums[at];
        if (sloped && score <= 0.0f) weight *= 0.2f;
        if (!dropout) return weight;
        u32 column = dropout.original[source_nodes[source]] * (u32)sources.cols + head;
        return weight * dropout.factor(dropout.row(target_nodes[target]), column);
    }
};

// If it `counts`, every value of the product's `x` is taken as 1.
KERNEL attend(Product product, Attention attention, u32 counts, Floats out) {
    u32 column = first_column(), width = out.cols / attention.sources.cols, heads[4];
    FOR_QUAD(i) heads[i] = (column + i < out.cols ? column + i : (u32)out.cols - 1) / width;
    product.reduce<Quad>(
        out.rows,
        [&](Quad& sum, u64 own, u32 other, float, const Quad& x) {
            u64 source = attention.transposed ? own : other, target = attention.transposed ? other : own;
            float weight = 0.0f;
            FOR_QUAD(i) {
                if (i == 0 || heads[i] != heads[i - 1]) weight = attention.weight(source, target, heads[i]);
                sum[i] += counts ? weight : weight * x[i];
            }
        },
        [&](u64 row, const Quad& sum) { store(out, row, column, sum); });
}
