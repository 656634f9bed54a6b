// The `Cell` of recurrent/shape.rs. A thread has one unit of one sequence, with all its gates.
constexpr u32 TANH = 0, LSTM = 2, GRU = 3;

INLINE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

KERNEL cell(u32 kind, Floats bias, Floats gates, Floats more, Floats state, Floats out) {
    u64 units = out.cols;
    FOR_ROWS(at, out.rows * units) {
        u64 first = at / units * gates.cols + at % units;
        float* gate = &gates[first];
        const float* b = &bias[at % units];
        if (kind == LSTM) {
            float i = gate[0] = sigmoid(gate[0] + b[0]);
            float f = gate[units] = sigmoid(gate[units] + b[units]);
            float g = gate[2 * units] = tanhf(gate[2 * units] + b[2 * units]);
            float o = gate[3 * units] = sigmoid(gate[3 * units] + b[3 * units]);
            more[at] = state[at];
            state[at] = f * state[at] + i * g;
            out[at] = o * tanhf(state[at]);
        } else if (kind == GRU) {
            float* hidden = &more[first];
            float r = gate[0] = sigmoid(gate[0] + (hidden[0] + b[0]));
            float z = gate[units] = sigmoid(gate[units] + (hidden[units] + b[units]));
            hidden[2 * units] += b[2 * units];
            float n = gate[2 * units] = tanhf(gate[2 * units] + r * hidden[2 * units]);
            hidden[units] = state[at] - n;
            out[at] = n + z * hidden[units];
        } else {
            float sum = gate[0] + b[0];
            out[at] = gate[0] = kind == TANH ? tanhf(sum) : sum < 0.0f ? 0.0f : sum;
        }
    }
}

KERNEL cell_backward(u32 kind, Floats gates, Floats more, Floats of_c, Floats grad) {
    u64 units = grad.cols;
    FOR_ROWS(at, grad.rows * units) {
        u64 first = at / units * gates.cols + at % units;
        float *gate = &gates[first], d = grad[at];
        if (kind == LSTM) {
            float i = gate[0], f = gate[units], g = gate[2 * units], o = gate[3 * units];
            float squashed = tanhf(f * more[at] + i * g);
            float dc = of_c[at] + d * o * (1.0f - squashed * squashed);
            gate[0] = dc * g * i * (1.0f - i);
            gate[units] = dc * more[at] * f * (1.0f - f);
            gate[2 * units] = dc * i * (1.0f - g * g);
            gate[3 * units] = d * squashed * o * (1.0f - o);
            of_c[at] = dc * f;
        } else if (kind == GRU) {
            float *hidden = &more[first], r = gate[0], z = gate[units], n = gate[2 * units];
            float dn = gate[2 * units] = d * (1.0f - z) * (1.0f - n * n);
            hidden[0] = gate[0] = dn * hidden[2 * units] * r * (1.0f - r);
            hidden[units] = gate[units] = d * hidden[units] * z * (1.0f - z);
            hidden[2 * units] = dn * r;
            grad[at] = d * z;
        } else {
            float h = gate[0];
            gate[0] = kind == TANH ? d * (1.0f - h * h) : h > 0.0f ? d : 0.0f;
        }
    }
}
