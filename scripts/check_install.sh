#!/usr/bin/env bash
# Installs what is committed in each way that users do, and runs the main job outside the checkout.
# These are three release builds, which is why .ci/run leaves them out.
set -euo pipefail
root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$scratch/target} HALOGRAPH_CACHE=$scratch/cache

# Two rings of 100 nodes, of which each has one class. Every fifth label is blank.
awk 'BEGIN { print "from,to"; for (n = 0; n < 200; n++) print "a" n ",a" (n + 2) % 200 }' >edges.csv
awk 'BEGIN { print "id,size,risk"
    for (n = 0; n < 200; n++) print "a" n "," n % 2 + n % 7 / 10 "," (n % 5 ? (n % 2 ? "high" : "low") : "") }' >accounts.csv

main_job() {
    "$1/bin/halograph" train edges=edges.csv nodes=accounts.csv label=risk --out "$1-run" >/dev/null
    "$1/bin/halograph" predict "$1-run" --out "$1.csv"
    grep -q '^a5,high,' "$1.csv"
    grep -q '^a10,low,' "$1.csv"
    echo "== it works from $1"
}

cargo install --locked --git "file://$root" --root git halograph-cli
main_job git

git clone --quiet "$root" source
(cd source && cargo package --workspace --exclude halograph-python --no-verify --locked --target-dir ../packaged)
mkdir unpacked
patches=()
for crate in packaged/package/*.crate; do
    tar -xf "$crate" -C unpacked
    name=$(basename "$crate" .crate)
    patches+=(--config "patch.crates-io.${name%-*}.path='$scratch/unpacked/$name'")
done
cargo install --path unpacked/halograph-cli-* --root crates "${patches[@]}"
main_job crates

python3 -m venv wheel
wheel/bin/pip wheel --no-deps --wheel-dir wheels ./source
wheel/bin/pip install wheels/halograph-*.whl
main_job wheel
wheel/bin/python -c 'import halograph; assert halograph.train("demo", epochs=50).test > 0.5'
