// A row with more entries is shared among the threads of its block, so that a hub does not keep
// the whole GPU waiting for one warp.
constexpr u32 LONG_ROW = 96;
// The entries whose loads are in flight together.
constexpr u32 AHEAD = 4;

// `SparseProduct` of backend.rs.
struct Product {
    const u64* offsets;
    const u32* columns;
    const float* values;
    const u32 *rows, *positions;
    Dropout dropout;
    u32 transposed, edges;
    Floats x;

    INLINE u32 id(u64 row) const { return rows ? rows[row] : (u32)row; }

    // Shows `add` every `stride`-th term of output row `row`, from its entry number `skip`: the sum
    // so far, `row`, the row of `x`, the weight, and this thread's four values of `x`.
    template <typename Sum, typename Add>
    INLINE Sum terms(u64 row, u32 skip, u32 stride, const Add& add) const {
        Sum sum = {};
        u32 node = id(row), column = first_column();
        u64 end = offsets[node + 1ull];
        for (u64 first = offsets[node] + skip; first < end; first += AHEAD * stride) {
            u32 source[AHEAD];
            float weight[AHEAD];
            Quad quad[AHEAD];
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
                if (positions) source[j] = positions[at];
                if (!dropout) continue;
                u32 other = transposed ? node : at;
                weight[j] *= dropout.factor(dropout.row(transposed ? at : node), edges ? dropout.original[other] : other);
                if (weight[j] == 0.0f) source[j] = NONE;
            }
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) quad[j] = source[j] < x.rows ? load(x, source[j], column) : Quad{};
#pragma unroll
            for (u32 j = 0; j < AHEAD; ++j) {
                if (source[j] < x.rows) add(sum, row, source[j], weight[j], quad[j]);
            }
        }
        return sum;
    }

    // Each y of each block has one of `count` output rows. `finish` gets it with its sum.
    template <typename Sum, typename Add, typename Finish>
    INLINE void reduce(u64 count, const Add& add, const Finish& finish) const {
        __shared__ bool long_rows[THREADS];
        u64 first = (u64)blockIdx.x * blockDim.y, row = first + threadIdx.y;
        bool is_long = row < count && offsets[id(row) + 1ull] - offsets[id(row)] > LONG_ROW;
        if (threadIdx.x == 0) long_rows[threadIdx.y] = is_long;
        bool any_long = __syncthreads_or(is_long);

        if (row < count && !is_long) finish(row, terms<Sum>(row, 0, 1, add));
        for (u32 y = 0; any_long && y < blockDim.y; ++y) {
            if (!long_rows[y]) continue;
            Sum sum = block_merge(terms<Sum>(first + y, threadIdx.y, blockDim.y, add));
            if (threadIdx.y == y) finish(row, sum);
        }
    }
};
