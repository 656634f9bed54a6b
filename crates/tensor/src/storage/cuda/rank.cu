KERNEL peaks(Floats x, Floats out) {
    FOR_ROWS(row, x.rows) {
        float peak = x[row * x.cols];
        for (u32 column = 0; column < x.cols; column += 4) {
            Quad quad = load(x, row, column);
            FOR_QUAD(i) if (column + i < x.cols) peak = fmaxf(peak, quad[i]);
        }
        out[row] = peak;
    }
}

struct Count {
    u32 value;

    INLINE void merge(const Count& other) { value += other.value; }
};

// Each x of each block has one bar, and its threads share that bar's row.
KERNEL count_above(Floats x, Ids rows, Floats bars, Ids counts) {
    u64 bar = (u64)blockIdx.x * blockDim.x + threadIdx.x;
    Count count = {};
    for (u32 column = threadIdx.y; bar < bars.rows && column < x.cols; column += blockDim.y) {
        count.value += x[rows[bar] * x.cols + column] > bars[bar];
    }
    count = block_merge(count);
    if (bar < bars.rows && threadIdx.y == 0) counts[bar] += count.value;
}
