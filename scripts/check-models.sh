#!/bin/bash
# Checks every state of the spin models in tests/model. Each must hold as written, and fail without its recheck or
# without any one of its rules, which shows that the model can see the bug that this prevents.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/install-deps.sh build model
mkdir -p build/model
cp tests/model/*.pml build/model
cd build/model

gcc_options=(-O1)

# search MODEL [OPTION OF spin]: leaves the outcome in MODEL.log.
search() {
    spin -a "${@:2}" "$1.pml"
    gcc -w -DSAFETY "${gcc_options[@]}" pan.c -o pan
    # -E: threads that sleep for good are the expected end. -b: a search that was cut short is an error.
    ./pan -E -b -m1000000 >"$1.log"
}

fail() {
    cat "$1.log"
    echo "$1: $2" >&2
    exit 1
}

# must_hold MODEL [OPTION OF spin]...
must_hold() {
    search "$@"
    if ! grep -q 'errors: 0' "$1.log" || grep -q 'Search not completed' "$1.log"; then
        fail "$1" "does not hold; to see why: cd build/model && spin ${*:2} -t -p $1.pml"
    fi
    echo "$*: holds in all $(awk '/states, stored/ { print $1 }' "$1.log") states"
}

must_fail() {
    search "$@"
    grep -q 'assertion violated' "$1.log" || fail "$1" "holds even with ${*:2}"
    echo "$*: fails, as it should"
}

for model in sleep_and_wake send_duty; do
    must_hold "$model"
    must_fail "$model" -DWITHOUT_RECHECK
done

gcc_options=(-O1 -DNOREDUCE)
two_nodes=(-DNODES=2 -DCRASHES=2 -DREVISIONS=5 -DWRITES=2)
must_hold node_group "${two_nodes[@]}"
must_hold node_group -DNODES=3 -DCRASHES=1 -DREVISIONS=3 -DWRITES=1
for rule in {1..10}; do
    must_fail node_group "${two_nodes[@]}" "-DWITHOUT=$rule"
done

no_failover=(-DMOVES=2 -DFAILOVERS=0 -DWRITES=2)
must_hold slot_move -DMOVES=2 -DFAILOVERS=1 -DWRITES=1
must_hold slot_move -DMOVES=1 -DFAILOVERS=1 -DWRITES=2

# These searches are so short that the optimizer would cost more than it saves.
gcc_options=(-O0 -DNOREDUCE)
must_hold slot_move "${no_failover[@]}"
must_fail slot_move "${no_failover[@]}" -DNEVER_BACK

# must_need RULE[.PART] [OPTION OF spin]...
must_need() {
    local rule part
    IFS=. read -r rule part <<<"$1"
    must_fail slot_move "${@:2}" "-DWITHOUT=$rule" ${part:+"-DPART=$part"}
}

for rule in 11 12.{1,2} 14.{1..3} 15.{1,2} 18 20; do
    must_need "$rule" "${no_failover[@]}"
done
for rule in 13 16 17 19.{1..3}; do
    must_need "$rule" -DMOVES=1 -DFAILOVERS=1 -DWRITES=0
done
