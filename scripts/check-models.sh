#!/bin/bash
# Checks every state of the spin models in tests/model. Each must hold as written, and fail without its recheck,
# which shows that the model can see the bug that the recheck prevents.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-deps.sh build model
mkdir -p build/model
cp tests/model/*.pml build/model
cd build/model

# search MODEL [OPTION OF spin]: leaves the outcome in MODEL.log.
search() {
    spin -a "${@:2}" "$1.pml"
    gcc -O1 -w -DSAFETY pan.c -o pan
    # -E: threads that sleep for good are the expected end. -b: a search that was cut short is an error.
    ./pan -E -b -m1000000 >"$1.log"
}

fail() {
    cat "$1.log"
    echo "$1: $2" >&2
    exit 1
}

for model in sleep_and_wake send_duty; do
    search "$model"
    if ! grep -q 'errors: 0' "$model.log" || grep -q 'Search not completed' "$model.log"; then
        fail "$model" "does not hold; to see why: cd build/model && spin -t -p $model.pml"
    fi
    states=$(awk '/states, stored/ { print $1 }' "$model.log")

    search "$model" -DWITHOUT_RECHECK
    grep -q 'assertion violated' "$model.log" || fail "$model" "holds even without its recheck"
    echo "$model: holds in all $states states, and fails without its recheck"
done
