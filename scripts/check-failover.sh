#!/bin/bash
# Usage: scripts/check-failover.sh [--sharded] [--without-leases | --without-freeze] [FAILOVERS]
# Runs three nodes and three members of etcd in network namespaces. It cuts links, kills, pauses and wipes at random
# until FAILOVERS (200) have happened, and has Porcupine check what the clients saw. The logs stay in build/failover.
#   --sharded          runs two groups of three, between which slots move all the time
#   --without-leases   tests the check: it builds a node that answers without its leases, which must be caught
#   --without-freeze   the same, sharded, with a node that goes on serving the slots that it hands over
set -euo pipefail
cd "$(dirname "$0")/.."

groups=1
flaw=
while [[ ${1:-} =~ ^--(sharded|without-leases|without-freeze)$ ]]; do
    [[ $1 == --without-leases ]] || groups=2
    [[ $1 == --sharded ]] || flaw=${1#--}
    shift
done
if [[ $# -gt 1 || ! ${1:-200} =~ ^[1-9][0-9]*$ ]]; then
    sed -n '2,7s/^# //p' "$0" >&2
    exit 2
fi

# build_flawed FILE SED_COMMAND
build_flawed() {
    local copy=build/$flaw
    rm -rf "$copy" && mkdir -p "$copy"
    cp -r Makefile mk include src "$copy"
    sed -i "$2" "$copy/$1"
    if cmp -s "$1" "$copy/$1"; then
        echo "$0: $2 changes nothing in $1" >&2
        exit 3
    fi
    make -C "$copy" -s -j "$(nproc)" build/batond
    batond=$copy/build/batond
}

scripts/install-deps.sh build cluster test failover
command -v go >/dev/null || scripts/install-deps.sh go
make -s -j "$(nproc)"
batond=build/batond
case $flaw in
without-leases) build_flawed src/signals/membership.h 's/return end_ns == CLOCK_NEVER ||/return end_ns != 0 ||/' ;;
without-freeze) build_flawed src/cluster/shard.c 's/if (move->is_frozen)$/if (move->is_frozen \&\& move->takes_keys)/' ;;
esac
go_output=$PWD/build/tools/linearizable
(cd tests/failover/linearizable && go vet . && go build -o "$go_output" .)

folder=build/failover
rm -rf "$folder" && mkdir -p "$folder"
# It needs no rights, and everything that it starts ends with it.
PATH=$PATH:/usr/sbin:/sbin PYTHONPATH=tests/system \
    unshare --user --map-root-user --net --pid --fork --kill-child --mount-proc build/venv/bin/python -Bu \
    tests/failover/disturb.py "$folder" build/tools/etcd "$batond" build/baton "$groups" "${1:-200}"

expected=0
[[ -z $flaw ]] || expected=1
outcome=0
build/tools/linearizable "$folder/history.json" || outcome=$?
if [[ $outcome -ne $expected ]]; then
    echo "FAILED" >&2
    exit 1
fi
[[ -z $flaw ]] || echo "The node ${flaw/-/ } was caught"
