// What all kernels share. A block has THREADS threads: x runs across columns, four to a thread, and
// y down rows. No kernel uses atomics, so every sum has an order that is fixed by the shapes.

typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void __launch_bounds__(256)
#define INLINE __device__ __forceinline__

constexpr u32 THREADS = 256;
constexpr u32 NONE = 0xffffffffu;

// The rows of this thread, out of `count`.
#define FOR_ROWS(row, count) \
    for (u64 row = (u64)blockIdx.x * blockDim.y + threadIdx.y; row < (count); row += (u64)gridDim.x * blockDim.y)
#define FOR_QUAD(i) _Pragma("unroll") for (u32 i = 0; i < 4; ++i)

// The first of this thread's four columns.
INLINE u32 first_column() { return 4 * (blockIdx.y * blockDim.x + threadIdx.x); }

// A row-major matrix. An absent one has no data and no columns.
template <typename T>
struct Rows {
    T* data;
    u64 rows, cols;

    INLINE explicit operator bool() const { return data != nullptr; }
    INLINE T& operator[](u64 i) const { return data[i]; }
};
typedef Rows<float> Floats;
typedef Rows<u32> Ids;

struct alignas(16) Quad {
    float v[4];

    INLINE float& operator[](u32 i) { return v[i]; }
    INLINE float operator[](u32 i) const { return v[i]; }
    INLINE void merge(const Quad& other) { FOR_QUAD(i) v[i] += other[i]; }
};

// Four values from `column` on, and zeros past the end of the row. Matrices start on a 16-byte
// boundary, so where the width is a multiple of four this is one wide load.
INLINE Quad load(const Floats& from, u64 row, u32 column) {
    Quad quad = {};
    if (column >= from.cols) return quad;
    const float* at = from.data + row * from.cols + column;
    if (from.cols % 4 == 0) return *(const Quad*)at;
    FOR_QUAD(i) if (column + i < from.cols) quad[i] = at[i];
    return quad;
}

INLINE void store(const Floats& to, u64 row, u32 column, const Quad& quad) {
    if (column >= to.cols) return;
    float* at = to.data + row * to.cols + column;
    if (to.cols % 4 == 0) {
        *(Quad*)at = quad;
    } else {
        FOR_QUAD(i) if (column + i < to.cols) at[i] = quad[i];
    }
}

// Merges `value` over the threads of the block that share this one's columns. All must call it.
template <typename T>
INLINE T block_merge(const T& value) {
    __shared__ T values[THREADS];
    u32 self = threadIdx.y * blockDim.x + threadIdx.x;
    values[self] = value;
    __syncthreads();
    for (u32 half = blockDim.y / 2; half > 0; half /= 2) {
        if (threadIdx.y < half) values[self].merge(values[self + half * blockDim.x]);
        __syncthreads();
    }
    T merged = values[threadIdx.x];
    __syncthreads();
    return merged;
}

// Writes the block's share of a sum over rows to the block's row of `partials`.
INLINE void store_partial(const Floats& partials, u32 column, const Quad& quad) {
    Quad sum = block_merge(quad);
    if (threadIdx.y == 0) store(partials, blockIdx.x, column, sum);
}

// The same numbers as random.rs.
struct Dropout {
    u64 key;
    u32 threshold;
    float scale;
    const u32* original;

    INLINE explicit operator bool() const { return original != nullptr; }

    INLINE u64 row(u32 node) const {
        u64 z = key + (original[node] + 1ull) * 0x9e3779b97f4a7c15ull;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
        z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
        return z ^ (z >> 31);
    }

    static INLINE u32 bits(u64 row, u32 column) {
        u32 x = (u32)row + column * 0x9e3779b9u;
        x = ((x ^ (x >> 16)) * 0x21f0aaadu) ^ (u32)(row >> 32);
        return (x ^ (x >> 15)) * 0x735a2d97u;
    }

    INLINE float factor(u64 row, u32 column) const { return bits(row, column) >= threshold ? scale : 0.0f; }
};
