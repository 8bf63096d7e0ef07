#!/bin/bash
# Usage: scripts/check-peers.sh [ARGUMENT OF pytest]...
# Runs the tests that set baton beside a real server, once with a recent Valkey and once with a recent Redis.
# scripts/test.sh runs them with the distribution's Redis, which may lack the newer commands.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
# shellcheck source=scripts/peers.sh
source scripts/peers.sh

mapfile -t tests < <(grep -lE 'BATON_REDIS_SERVER|peer_port' tests/system/test_*.py)
for name in valkey redis; do
    BATON_REDIS_SERVER=$(find_peer "$name")
    export BATON_REDIS_SERVER=${BATON_REDIS_SERVER:?there is no $name-server}
    "$BATON_REDIS_SERVER" --version
    scripts/test.sh --numprocesses "$(nproc)" "${tests[@]}" "$@"
done
