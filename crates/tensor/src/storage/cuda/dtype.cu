// `Dtype` of dtype.rs. A thread's four values are two words of bf16, or one of int8.
constexpr u32 BF16 = 1;

template <typename To, typename From>
INLINE To same_bits(From from) {
    To to;
    memcpy(&to, &from, 4);
    return to;
}

INLINE u32 to_bf16(float value) {
    u32 bits = same_bits<u32>(value);
    return value != value ? 0x7fc0u : (bits + 0x7fffu + (bits >> 16 & 1)) >> 16;
}

// By their bits NaN and infinity are the largest, so they reach the scale.
KERNEL find_scales(Floats from, Floats out) {
    FOR_ROWS(row, from.rows) {
        u32 largest = 0;
        for (u32 column = 0; column < from.cols; column += 4) {
            Quad quad = load(from, row, column);
            FOR_QUAD(i) {
                u32 bits = same_bits<u32>(quad[i]) & 0x7fffffffu;
                largest = bits > largest ? bits : largest;
            }
        }
        out[row * out.cols] = same_bits<float>(largest) / 127.0f;
    }
}

KERNEL pack(u32 dtype, Floats from, Ids out) {
    u32 column = first_column();
    if (column >= from.cols) return;
    FOR_ROWS(row, from.rows) {
        Quad quad = load(from, row, column);
        u32* words = &out[row * out.cols];
        if (dtype == BF16) {
            words[column / 2] = to_bf16(quad[0]) | to_bf16(quad[1]) << 16;
            if (column + 2 < from.cols) words[column / 2 + 1] = to_bf16(quad[2]) | to_bf16(quad[3]) << 16;
            continue;
        }
        float scale = same_bits<float>(words[0]);
        bool normal = scale >= 1.17549435e-38f && scale <= 3.40282347e38f;
        u32 word = 0;
        FOR_QUAD(i) if (normal) word |= ((u32)(int)rintf(quad[i] * (1.0f / scale)) & 0xffu) << 8 * i;
        words[1 + column / 4] = word;
    }
}

KERNEL unpack(u32 dtype, Ids from, Ids ids, Floats out) {
    u32 column = first_column();
    if (column >= out.cols) return;
    FOR_ROWS(row, out.rows) {
        const u32* words = &from[(ids ? ids[row] : row) * from.cols];
        Quad quad = {};
        FOR_QUAD(i) if (column + i < out.cols) {
            quad[i] = dtype == BF16 ? same_bits<float>(words[(column + i) / 2] >> 16 * (i % 2) << 16)
                                    : (signed char)(words[1 + column / 4] >> 8 * i) * same_bits<float>(words[0]);
        }
        store(out, row, column, quad);
    }
}
