#!/usr/bin/env bash
# Tests and measures the CUDA backend on a machine with a GPU.
#
#   scripts/gpu.sh [STEP...]        without a step: all of them, in this order
#
#   build      put the binary and the test programs in target/gpu. Only this step needs Rust, and
#              it needs no GPU, so that folder can be copied to the GPU's machine
#   tests      the self-check, and the tests of ops, ordering, models and whole commands on the GPU
#   accuracy   the four published presets for Cora, from $HALOGRAPH_TEST_DATA
#   arxiv      gcn and sage beside PyTorch, on the whole graph and with histories
#   products   the same on the large graph
#   modes      the four modes on arxiv, and gas with its histories in files
#   rnn        the speed of the recurrent layers beside PyTorch's
#
# arxiv, products and rnn need a python3 with PyTorch. Graphs are kept in $GRAPHS, and make_graph.py
# writes those that are not there.
set -euo pipefail
cd "$(dirname "$0")/.."
programs=target/gpu
halograph=$programs/halograph
graphs=${GRAPHS:-target/graphs}

step_build() {
    mkdir -p $programs
    cargo build --release --locked --bins --example rnn_speed
    strip -o $halograph target/release/halograph
    strip -o $programs/rnn_speed target/release/examples/rnn_speed
    cargo test --workspace --no-run --locked 2>&1 | tee $programs/build.log
    for name in suite halograph cli; do
        built=$(grep -E "(src/lib|suite/main|cli/main)\.rs .*/$name-" $programs/build.log | sed 's/.*(\(.*\))/\1/')
        strip -o $programs/test-$name "$built"
    done
}

step_tests() {
    $halograph info cuda
    HALOGRAPH_TEST_GPU=1 $programs/test-suite --test-threads 4
    HALOGRAPH_TEST_GPU=1 $programs/test-halograph --test-threads 4 engine history rnn collector
    HALOGRAPH_TEST_GPU=1 HALOGRAPH_TEST_PROGRAM=$PWD/$halograph $programs/test-cli on_a_gpu
}

step_accuracy() {
    $halograph info cuda | grep '^self_check: passed'
    python3 scripts/accuracy.py --binary $halograph "$HALOGRAPH_TEST_DATA" device=cuda \
        --only gcn/cora gat/cora appnp/cora gcn2/cora
}

make_graph() {
    [ -e "$graphs/$1/x.npy" ] || python3 scripts/make_graph.py "$1" "$graphs/$1"
}

# tables GRAPH OPTION...
tables() {
    make_graph "$1"
    for model in gcn sage; do
        python3 scripts/gpu_table.py --binary $halograph "$graphs/$1" $model "${@:2}"
    done
}

step_arxiv() {
    tables arxiv --epochs 100
}

step_products() {
    tables products --dropout 0.3 --lr 0.005 --no-batch-norm --parts 24
}

step_modes() {
    make_graph arxiv
    python3 scripts/whole_job.py --binary $halograph \
        --each mode=full --each mode=gas --each mode=deferred --each mode=exact \
        --each "history_place=host memory=800MiB" \
        -- "$graphs/arxiv" dataset=arxiv device=cuda epochs=100
}

step_rnn() {
    python3 scripts/rnn_speed.py --binary $programs/rnn_speed --device cuda
}

[ $# -gt 0 ] || set -- build tests accuracy arxiv products modes rnn
for step; do
    echo "== $step"
    "step_$step"
done
