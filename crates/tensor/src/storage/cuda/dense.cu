KERNEL transpose(Floats x, Floats out) {
    FOR_ROWS(i, x.rows * x.cols) out[i] = x[i % x.rows * x.cols + i / x.rows];
}

KERNEL head_dots(Floats a, Floats b, Floats out) {
    u64 width = a.cols / out.cols;
    FOR_ROWS(i, out.rows * out.cols) {
        const float *left = &a[i * width], *right = &b[(b.rows == 1 ? i % out.cols : i) * width];
        float sum = 0.0f;
        if (width % 4 == 0) {
            for (u32 c = 0; c < width; c += 4) {
                Quad l = *(const Quad*)(left + c), r = *(const Quad*)(right + c);
                FOR_QUAD(j) sum += l[j] * r[j];
            }
        } else {
            for (u32 c = 0; c < width; ++c) sum += left[c] * right[c];
        }
        out[i] = sum;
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
