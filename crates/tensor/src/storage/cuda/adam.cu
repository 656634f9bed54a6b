KERNEL adam(float beta1, float rest1, float beta2, float rest2, float rate, float correction, float decay,
            float scale, Floats squared_norm, float max_norm, Floats grad, Floats first, Floats second, Floats w) {
    float clip = squared_norm ? fminf(max_norm / (sqrtf(squared_norm[0]) + 1e-6f), 1.0f) : 1.0f;
    FOR_ROWS(i, w.rows * w.cols) {
        float g = clip * scale * grad[i] + decay * w[i];
        float m = first[i] = beta1 * first[i] + rest1 * g;
        float v = second[i] = beta2 * second[i] + rest2 * g * g;
        w[i] -= rate * m / (sqrtf(v) * correction + 1e-8f);
    }
}
