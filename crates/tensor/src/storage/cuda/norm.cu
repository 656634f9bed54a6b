// Batch norm's vectors, or four null pointers for none.
struct Affine {
    float *mean, *variance, *weight, *bias;
};

// A norm for the four columns of one thread.
struct Norm {
    Quad mean = {}, inverse = {{1, 1, 1, 1}}, weight = {{1, 1, 1, 1}}, bias = {};

    INLINE Norm(const Affine& affine, u64 cols, u32 column) {
        if (!affine.mean) return;
        mean = load({affine.mean, 1, cols}, 0, column);
        weight = load({affine.weight, 1, cols}, 0, column);
        bias = load({affine.bias, 1, cols}, 0, column);
        Quad variance = load({affine.variance, 1, cols}, 0, column);
        FOR_QUAD(i) inverse[i] = 1.0f / sqrtf(variance[i] + 1e-5f);
    }

    INLINE float unit(const Quad& z, u32 i) const { return (z[i] - mean[i]) * inverse[i]; }

    // The explicit fused multiply-add makes the backward pass find exactly the forward value.
    INLINE float apply(const Quad& z, const Quad& skip, u32 i) const {
        return fmaf(unit(z, i), weight[i], bias[i]) + skip[i];
    }
};

// A NaN stays a NaN, so that it reaches the loss.
INLINE float rectified(float value) { return value < 0.0f ? 0.0f : value; }

// The median of three rows, from which distances are summed, as on the CPU.
INLINE float typical(const Floats& z, u64 column) {
    if (column >= z.cols) return 0.0f;
    float a = z[column], b = z[z.rows / 2 * z.cols + column], c = z[(z.rows - 1) * z.cols + column];
    return fmaxf(fminf(a, b), fminf(fmaxf(a, b), c));
}

KERNEL distances(Floats z, Floats sums, Floats squares) {
    u32 column = first_column();
    Quad origin, sum = {}, square = {};
    FOR_QUAD(i) origin[i] = typical(z, column + i);
    FOR_ROWS(row, z.rows) {
        Quad quad = load(z, row, column);
        FOR_QUAD(i) {
            float distance = quad[i] - origin[i];
            sum[i] += distance;
            square[i] += distance * distance;
        }
    }
    store_partial(sums, column, sum);
    store_partial(squares, column, square);
}

// Turns the two sums of `distances` into moments, in place.
KERNEL moments(Floats z, Floats mean, Floats variance) {
    FOR_ROWS(column, z.cols) {
        float shift = mean[column] / z.rows;
        mean[column] = typical(z, column) + shift;
        variance[column] = rectified(variance[column] / z.rows - shift * shift);
    }
}

// `z` may be `out`.
KERNEL relu(Floats z, Affine affine, Floats skip, Floats out) {
    u32 column = first_column();
    Norm norm(affine, out.cols, column);
    FOR_ROWS(row, out.rows) {
        Quad quad = load(z, row, column), added = load(skip, row, column);
        FOR_QUAD(i) quad[i] = rectified(norm.apply(quad, added, i));
        store(out, row, column, quad);
    }
}

KERNEL signs(Floats x, Ids out) {
    FOR_ROWS(at, out.rows * out.cols) {
        u32 word = 0, first = at % out.cols * 32;
        for (u32 bit = 0; bit < 32; bit += 4) {
            Quad quad = load(x, at / out.cols, first + bit);
            FOR_QUAD(i) word |= (u32)(quad[i] > 0.0f) << (bit + i);
        }
        out[at] = word;
    }
}

KERNEL gate(Ids signs, Floats grad) {
    u32 column = first_column();
    if (column >= grad.cols) return;
    FOR_ROWS(row, grad.rows) {
        u32 bits = signs[row * signs.cols + column / 32] >> column % 32;
        Quad quad = load(grad, row, column);
        FOR_QUAD(i) quad[i] = bits >> i & 1 ? quad[i] : 0.0f;
        store(grad, row, column, quad);
    }
}

KERNEL relu_backward(Floats z, Affine affine, Floats skip, Floats grad, Floats db, Floats dw) {
    u32 column = first_column();
    Norm norm(affine, grad.cols, column);
    Quad sum = {}, weighted = {};
    FOR_ROWS(row, grad.rows) {
        Quad input = load(z, row, column), added = load(skip, row, column), quad = load(grad, row, column);
        FOR_QUAD(i) {
            quad[i] = norm.apply(input, added, i) > 0.0f ? quad[i] : 0.0f;
            sum[i] += quad[i];
            weighted[i] += quad[i] * norm.unit(input, i);
        }
        store(grad, row, column, quad);
    }
    store_partial(db, column, sum);
    store_partial(dw, column, weighted);
}

KERNEL norm_backward(Floats z, Affine affine, Floats db, Floats dw, float share, Floats grad) {
    u32 column = first_column();
    Norm norm(affine, grad.cols, column);
    Quad sum = load(db, 0, column), weighted = load(dw, 0, column);
    FOR_ROWS(row, grad.rows) {
        Quad input = load(z, row, column), quad = load(grad, row, column);
        FOR_QUAD(i) {
            float through_moments = share * (sum[i] + norm.unit(input, i) * weighted[i]);
            quad[i] = norm.weight[i] * norm.inverse[i] * (quad[i] - through_moments);
        }
        store(grad, row, column, quad);
    }
}
