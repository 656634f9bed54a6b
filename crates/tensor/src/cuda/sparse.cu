// A row with more entries is shared among the threads of its block, so that a hub does not keep
// the whole GPU waiting for one warp.
constexpr u32 LONG_ROW = 96;
// The entries whose loads are in flight together.
constexpr u32 AHEAD = 4;

struct SparseProduct {
    Rows<u64> offsets;
    Ids columns;
    Floats values;
    Ids positions;
    Dropout dropout;
    u32 transposed;
    Floats x;

    // The sum over every `stride`-th entry of row `id`, from its entry number `skip`.
    INLINE Quad sum(u32 id, u32 skip, u32 stride, u32 column) const {
        Quad sum = {};
        u64 end = offsets[id + 1ull];
        for (u64 first = offsets[id] + skip; first < end; first += AHEAD * stride) {
            u32 source[AHEAD];
            float weight[AHEAD];
            Quad terms[AHEAD];
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) {
                u64 entry = first + j * stride;
                source[j] = entry < end ? columns[entry] : NONE;
                weight[j] = entry < end && values ? values[entry] : 1.0f;
            }
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) {
                u32 at = source[j];
                if (at == NONE) continue;
                if (dropout) weight[j] *= dropout.factor(dropout.row(transposed ? at : id), transposed ? id : at);
                if (positions) source[j] = positions[at];
            }
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) terms[j] = source[j] < x.rows ? load(x, source[j], column) : Quad{};
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) FOR_QUAD(i) sum[i] += weight[j] * terms[j][i];
        }
        return sum;
    }
};

// One row of `out` for each y of each block.
KERNEL sparse_multiply(Rows<u64> offsets, Ids columns, Floats values, Ids rows, Ids positions, Dropout dropout,
                       u32 transposed, Floats x, Floats bias, Floats out) {
    __shared__ u32 long_rows[THREADS];
    SparseProduct product = {offsets, columns, values, positions, dropout, transposed, x};
    u32 column = first_column();
    u64 row = (u64)blockIdx.x * blockDim.y + threadIdx.y;
    u32 id = row >= out.rows ? NONE : rows ? rows[row] : (u32)row;
    bool is_long = id != NONE && offsets[id + 1ull] - offsets[id] > LONG_ROW;
    if (threadIdx.x == 0) long_rows[threadIdx.y] = is_long ? id : NONE;
    bool any_long = __syncthreads_or(is_long);

    Quad sum = {};
    if (id != NONE && !is_long) sum = product.sum(id, 0, 1, column);
    for (u32 y = 0; any_long && y < blockDim.y; ++y) {
        if (long_rows[y] == NONE) continue;
        Quad shared = block_sum(product.sum(long_rows[y], threadIdx.y, blockDim.y, column));
        if (threadIdx.y == y) sum = shared;
    }
    if (id == NONE) return;
    Quad offset = load(bias, 0, column);
    FOR_QUAD(i) sum[i] += offset[i];
    store(out, row, column, sum);
}
