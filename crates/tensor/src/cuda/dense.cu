// Every row of `out` becomes `bias`, or zeros without one.
KERNEL broadcast(Floats bias, Floats out) {
    u32 column = first_column();
    Quad quad = load(bias, 0, column);
    FOR_ROWS(row, out.rows) store(out, row, column, quad);
}

KERNEL transpose(Floats x, Floats out) {
    FOR_ROWS(i, x.rows * x.cols) out[i] = x[i % x.rows * x.cols + i / x.rows];
}

KERNEL mix(float a, Floats x, float b, Floats y) {
    u32 column = first_column();
    FOR_ROWS(row, y.rows) {
        Quad from = load(x, row, column), to = load(y, row, column);
        FOR_QUAD(i) to[i] = a * from[i] + b * to[i];
        store(y, row, column, to);
    }
}

KERNEL column_sums(Floats x, u32 squared, Floats partials) {
    u32 column = first_column();
    Quad sum = {};
    FOR_ROWS(row, x.rows) {
        Quad quad = load(x, row, column);
        FOR_QUAD(i) sum[i] += squared ? quad[i] * quad[i] : quad[i];
    }
    store_partial(partials, column, sum);
}
