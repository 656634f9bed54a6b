KERNEL adam(float rate, float correction, float decay, Floats squared_norm, float max_norm, Floats grad,
            Floats first, Floats second, Floats w) {
    float clip = squared_norm ? fminf(max_norm / (sqrtf(squared_norm[0]) + 1e-6f), 1.0f) : 1.0f;
    FOR_ROWS(i, w.rows * w.cols) {
        float g = clip * grad[i] + decay * w[i];
        float m = first[i] = 0.9f * first[i] + 0.1f * g;
        float v = second[i] = 0.999f * second[i] + 0.001f * g * g;
        w[i] -= rate * m / (sqrtf(v) * correction + 1e-8f);
    }
}
