KERNEL fill(u32 word, Ids out) {
    FOR_ROWS(i, out.rows * out.cols) out[i] = word;
}

// `from` may be `out`.
KERNEL gather(Floats from, Ids ids, Dropout dropout, Ids nodes, Floats out) {
    u32 column = first_column();
    FOR_ROWS(row, out.rows) {
        u64 id = ids ? ids[row] : row;
        Quad quad = {};
        if (id < from.rows) quad = load(from, id, column);
        if (dropout) {
            u64 key = dropout.row(nodes[row]);
            FOR_QUAD(i) quad[i] *= dropout.factor(key, column + i);
        }
        store(out, row, column, quad);
    }
}

KERNEL scatter(Floats from, Ids ids, Floats table) {
    u32 column = first_column();
    FOR_ROWS(row, from.rows) store(table, ids[row], column, load(from, row, column));
}

KERNEL scatter_add(Floats from, Ids ids, Floats table) {
    u32 column = first_column();
    FOR_ROWS(row, from.rows) {
        Quad sum = load(table, ids[row], column);
        sum.merge(load(from, row, column));
        store(table, ids[row], column, sum);
    }
}

KERNEL number(Ids ids, Ids positions) {
    FOR_ROWS(i, ids.rows) positions[ids[i]] = (u32)i;
}

KERNEL copy_columns(Floats from, u32 from_start, u32 count, Floats to, u32 to_start) {
    FOR_ROWS(i, to.rows * count) {
        u64 row = i / count, column = i % count;
        to[row * to.cols + to_start + column] = from[row * from.cols + from_start + column];
    }
}
