KERNEL mix(float a, Floats factors, Floats x, float b, Floats y) {
    u32 column = first_column(), parts[4] = {};
    if (column >= y.cols) return;
    if (factors) FOR_QUAD(i) parts[i] = (column + i < y.cols ? column + i : column) / (u32)(y.cols / factors.cols);
    FOR_ROWS(row, y.rows) {
        Quad from = load(x, x.rows == 1 ? 0 : row, column), to = b == 0.0f ? Quad{} : load(y, row, column);
        u64 first = factors.rows == 1 ? 0 : row * factors.cols;
        FOR_QUAD(i) to[i] = (factors ? a * factors[first + parts[i]] : a) * from[i] + b * to[i];
        store(y, row, column, to);
    }
}

// `function` is a `Map` of backend.rs. `x` may be `y`.
KERNEL map(u32 function, float c, Floats x, Floats y) {
    u32 column = first_column();
    FOR_ROWS(row, y.rows) {
        Quad from = load(x, row, column), to = load(y, row, column);
        FOR_QUAD(i) switch (function) {
            case 0: to[i] = to[i] > 0.0f ? to[i] : expm1f(to[i]); break;
            case 1: to[i] *= from[i] > 0.0f ? 1.0f : from[i] + 1.0f; break;
            case 2: to[i] = from[i] == 0.0f ? 0.0f : c / from[i]; break;
            case 3: to[i] = log1pf(from[i]) / c; break;
            case 4: to[i] = c / (log1pf(from[i]) + 1e-5f); break;
            case 5: to[i] = sqrtf(from[i]); break;
            case 7: to[i] = c * from[i]; break;
            case 8: to[i] = expf(from[i]); break;
            case 9: to[i] = from[i] == from[i] ? 1.0f : 0.0f; break;
            case 10: to[i] = from[i] == from[i] ? from[i] : 0.0f; break;
            default: to[i] = column + i == row ? c : 0.0f;
        }
        store(y, row, column, to);
    }
}

KERNEL add_noise(Dropout keys, Ids nodes, float deviation, Floats x) {
    u32 column = first_column();
    FOR_ROWS(row, x.rows) {
        u64 key = keys.row(nodes[row]);
        Quad quad = load(x, row, column);
        FOR_QUAD(i) {
            float u = ((Dropout::bits(key, 2 * (column + i)) >> 8) + 1) / 16777216.0f;
            float v = ((Dropout::bits(key, 2 * (column + i) + 1) >> 8) + 1) / 16777216.0f;
            quad[i] += deviation * sqrtf(-2.0f * logf(u)) * cosf(6.2831853f * v);
        }
        store(x, row, column, quad);
    }
}

KERNEL softmax(Floats x) {
    FOR_ROWS(row, x.rows) {
        float *values = &x[row * x.cols], peak = values[0], sum = 0.0f;
        for (u32 c = 1; c < x.cols; ++c) peak = fmaxf(peak, values[c]);
        for (u32 c = 0; c < x.cols; ++c) sum += values[c] = expf(values[c] - peak);
        for (u32 c = 0; c < x.cols; ++c) values[c] /= sum;
    }
}
