#!/usr/bin/env bash
# Tests and measures the CUDA backend on a machine with a GPU. Each step takes under ten minutes.
#
#   scripts/gpu.sh [STEP...]        without a step: all of them, in this order
#
#   build      put the binary and the test programs in target/gpu. Only this step needs Rust, and
#              it needs no GPU, so that folder can be copied to the GPU's machine
#   tests      the self-check, and the op, ordering and model tests on the GPU
#   accuracy   the four published presets for Cora, from $HALOGRAPH_TEST_DATA
#   arxiv      speed beside the peer, with histories on the device and on the host
#   products   the same on the large graph
#   modes      the four modes on arxiv, and gas with its histories in files
#   rnn        the speed of the recurrent layers beside PyTorch's
#
# arxiv, products and modes need a python3 that runs peer.py. Graphs and partitions are kept in $GRAPHS,
# and make_graph.py writes those that are not there.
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
    for name in suite halograph; do
        built=$(grep -E "(src/lib|suite/main)\.rs .*/$name-" $programs/build.log | sed 's/.*(\(.*\))/\1/')
        strip -o $programs/test-$name "$built"
    done
}

step_tests() {
    $halograph info cuda
    HALOGRAPH_TEST_GPU=1 $programs/test-suite --test-threads 4
    HALOGRAPH_TEST_GPU=1 $programs/test-halograph --test-threads 4 engine history rnn collector
}

step_accuracy() {
    $halograph info cuda | grep passed
    python3 scripts/accuracy.py --binary $halograph "$HALOGRAPH_TEST_DATA" device=cuda \
        --only gcn/cora gat/cora appnp/cora gcn2/cora
}

# benchmark GRAPH EPOCHS "THE PEER'S FLAGS" SETTINGS...
benchmark() {
    local graph=$graphs/$1 name=$1 epochs=$2 flags=$3
    shift 3
    [ -e "$graph/x.npy" ] || python3 scripts/make_graph.py "$name" "$graph"
    local peer="python3 scripts/peer.py $graph --device cuda --partition $graph-parts.npy $flags"
    python3 scripts/benchmark.py --binary $halograph --peer "$peer --epochs $epochs" \
        --each history_place=device --each history_place=host \
        --each "history_place=host history_dtype=bf16" --each "history_place=host history_dtype=int8" \
        -- "$graph" dataset="$name" device=cuda epochs="$epochs" "$@"
}

step_arxiv() {
    benchmark arxiv 30 ""
}

step_products() {
    # The peer runs every batch of an epoch, where the preset would stop after four.
    benchmark products 3 "--parts 7 --batch 1 --dropout 0.3 --no-batch-norm --lr 0.005" max_steps=7
}

step_modes() {
    [ -e "$graphs/arxiv/x.npy" ] || python3 scripts/make_graph.py arxiv "$graphs/arxiv"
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
