KERNEL cross_entropy(Floats logits, Ids nodes, Ids labels, float scale, Floats losses, Floats grad) {
    FOR_ROWS(row, logits.rows) {
        const float* in = &logits[row * logits.cols];
        float* out = &grad[row * logits.cols];
        u32 label = labels[nodes[row]];
        if (label >= logits.cols) {
            losses[row] = 0.0f;
            for (u32 c = 0; c < logits.cols; ++c) out[c] = 0.0f;
            continue;
        }
        float largest = in[0], sum = 0.0f;
        for (u32 c = 1; c < logits.cols; ++c) largest = fmaxf(largest, in[c]);
        for (u32 c = 0; c < logits.cols; ++c) sum += expf(in[c] - largest);
        losses[row] = logf(sum) + (largest - in[label]);
        for (u32 c = 0; c < logits.cols; ++c) {
            out[c] = expf(in[c] - largest) * (scale / sum) - (c == label ? scale : 0.0f);
        }
    }
}

KERNEL argmax(Floats logits, Ids out) {
    FOR_ROWS(row, logits.rows) {
        const float* in = &logits[row * logits.cols];
        u32 best = 0;
        float largest = in[0];
        bool finite = true;
        for (u32 c = 0; c < logits.cols; ++c) {
            float logit = in[c];
            if (logit > largest) best = c, largest = logit;
            finite &= logit - logit == 0.0f;
        }
        out[row] = finite ? best : NONE;
    }
}
