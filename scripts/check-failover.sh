#!/bin/bash
# Usage: scripts/check-failover.sh [--without-leases] [FAILOVERS]
# Runs three nodes and three members of etcd in network namespaces. It cuts links, kills, pauses and wipes at random
# until FAILOVERS (200) have happened, and has Porcupine check what the clients saw. The logs stay in build/failover.
#   --without-leases   tests the check: it builds a node that answers without its leases, which must be caught
set -euo pipefail
cd "$(dirname "$0")/.."

batond=build/batond
expected=0
if [[ ${1:-} == --without-leases ]]; then
    batond=build/without-leases/build/batond
    expected=1
    shift
fi
if [[ $# -gt 1 || ! ${1:-200} =~ ^[1-9][0-9]*$ ]]; then
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
fi

build_without_leases() {
    local copy=build/without-leases header=src/signals/membership.h
    rm -rf "$copy" && mkdir -p "$copy"
    cp -r Makefile mk include src "$copy"
    sed -i 's/return end_ns == CLOCK_NEVER ||/return end_ns != 0 ||/' "$copy/$header"
    if cmp -s "$header" "$copy/$header"; then
        echo "$0: found no check of the lease in $header" >&2
        exit 3
    fi
    make -C "$copy" -s -j "$(nproc)" build/batond
}

scripts/install-deps.sh build cluster test failover
command -v go >/dev/null || scripts/install-deps.sh go
make -s -j "$(nproc)"
[[ $expected -eq 0 ]] || build_without_leases
go_output=$PWD/build/tools/linearizable
(cd tests/failover/linearizable && go vet . && go build -o "$go_output" .)

folder=build/failover
rm -rf "$folder" && mkdir -p "$folder"
# It needs no rights, and everything that it starts ends with it.
PATH=$PATH:/usr/sbin:/sbin unshare --user --map-root-user --net --pid --fork --kill-child --mount-proc \
    build/venv/bin/python -Bu tests/failover/disturb.py "$folder" build/tools/etcd "$batond" build/baton "${1:-200}"

outcome=0
build/tools/linearizable "$folder/history.json" || outcome=$?
if [[ $outcome -ne $expected ]]; then
    echo "FAILED" >&2
    exit 1
fi
[[ $expected -eq 0 ]] || echo "The node without leases was caught"
