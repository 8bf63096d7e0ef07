#!/bin/bash
# Usage: scripts/check-peers.sh [ARGUMENT OF pytest]...
# Compares baton's replies with those of Redis 7.2, which it follows, and runs `baton copy` with recent servers.
# scripts/test.sh does both with the distribution's Redis, which may lack the newer commands. This needs micromamba.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
# shellcheck source=scripts/peers.sh
source scripts/peers.sh

# test_with SERVER ARGUMENT OF pytest...
test_with() {
    "$1" --version
    BATON_REDIS_SERVER=$1 scripts/test.sh --numprocesses "$(nproc)" "${@:2}"
}

followed=$root/build/peers/redis-7.2
[[ -x $followed/bin/redis-server ]] ||
    micromamba create --quiet --yes --prefix "$followed" --channel conda-forge redis-server=7.2
mapfile -t tests < <(grep -lE 'BATON_REDIS_SERVER|peer_port' tests/system/test_*.py)
test_with "$followed/bin/redis-server" "${tests[@]}" "$@"

for name in valkey redis; do
    server=$(find_peer "$name")
    test_with "${server:?there is no $name-server}" tests/system/test_copy.py "$@"
done
