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

KERNEL log_sum_exp(Ids skipped, Floats weights, Floats logits, Floats losses) {
    FOR_ROWS(row, logits.rows) {
        float* values = &logits[row * logits.cols];
        float peak = -3.0e38f, sum = 0.0f;
        u32 skip = skipped[row];
        for (u32 c = 0; c < logits.cols; ++c) peak = c == skip ? peak : fmaxf(peak, values[c]);
        for (u32 c = 0; c < logits.cols; ++c) sum += values[c] = c == skip ? 0.0f : expf(values[c] - peak);
        float scale = sum == 0.0f ? 0.0f : weights[row] / sum;
        for (u32 c = 0; c < logits.cols; ++c) values[c] *= scale;
        losses[row] = sum == 0.0f ? 0.0f : weights[row] * (peak + logf(sum));
    }
}

// A loss of an output x and its target y, and its derivative by x.
struct BinaryCrossEntropy {
    float value, slope;

    INLINE BinaryCrossEntropy(float x, float y) {
        float odds = expf(-fabsf(x));
        value = fmaxf(x, 0.0f) - x * y + log1pf(odds);
        slope = (x < 0.0f ? odds : 1.0f) / (1.0f + odds) - y;
    }
};

struct SquaredError {
    float value, slope;

    INLINE SquaredError(float x, float y) : value((x - y) * (x - y)), slope(2.0f * (x - y)) {}
};

template <typename Loss>
INLINE void entry_loss(Floats outputs, Ids nodes, Floats targets, float scale, Floats losses, Floats grad) {
    FOR_ROWS(row, outputs.rows) {
        const float* target = &targets[nodes[row] * outputs.cols];
        float sum = 0.0f;
        for (u32 c = 0; c < outputs.cols; ++c) {
            float y = target[c];
            Loss loss(outputs[row * outputs.cols + c], y);
            sum += y == y ? loss.value : 0.0f;
            grad[row * outputs.cols + c] = y == y ? scale * loss.slope : 0.0f;
        }
        losses[row] = sum;
    }
}

KERNEL binary_cross_entropy(Floats outputs, Ids nodes, Floats targets, float scale, Floats losses, Floats grad) {
    entry_loss<BinaryCrossEntropy>(outputs, nodes, targets, scale, losses, grad);
}

KERNEL squared_error(Floats outputs, Ids nodes, Floats targets, float scale, Floats losses, Floats grad) {
    entry_loss<SquaredError>(outputs, nodes, targets, scale, losses, grad);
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
