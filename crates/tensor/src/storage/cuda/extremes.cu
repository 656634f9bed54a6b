// The largest values so far, and one more than the rows that they came from: 0 before the first.
struct Largest {
    Quad value;
    u32 winner[4];

    INLINE void offer(u32 i, float other, u32 from) {
        if (from != 0 && (winner[i] == 0 || other > value[i] || other != other)) value[i] = other, winner[i] = from;
    }

    INLINE void merge(const Largest& other) { FOR_QUAD(i) offer(i, other.value[i], other.winner[i]); }
};

// `winners` may be absent.
KERNEL extremes(Product product, float sign, Floats out, Ids winners) {
    u32 column = first_column();
    product.reduce<Largest>(
        out.rows,
        [&](Largest& best, u64, u32 source, float weight, const Quad& x) {
            FOR_QUAD(i) best.offer(i, sign * weight * x[i], source + 1);
        },
        [&](u64 row, const Largest& best) {
            FOR_QUAD(i) if (column + i < out.cols) {
                out[row * out.cols + column + i] = sign * best.value[i];
                if (winners) winners[row * out.cols + column + i] = best.winner[i] - 1;
            }
        });
}

KERNEL extremes_backward(Product product, Ids winners, Floats out) {
    u32 column = first_column();
    product.reduce<Quad>(
        out.rows,
        [&](Quad& sum, u64 own, u32 target, float weight, const Quad& grad) {
            FOR_QUAD(i) {
                if (column + i < out.cols && winners[target * out.cols + column + i] == own) sum[i] += weight * grad[i];
            }
        },
        [&](u64 row, const Quad& sum) { store(out, row, column, sum); });
}
