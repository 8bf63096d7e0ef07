#!/bin/bash
# Usage: scripts/bench-peers.sh [--seconds S] [--repeat N] [--write PAGE] [SECTION]...
# Measures baton beside Valkey and Redis, and prints each figure with its target. --help lists the sections.
# VALKEY_SERVER and REDIS_SERVER may name the peers' programs; else they are found, or fetched into build/peers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# shellcheck source=scripts/peers.sh
source "$root/scripts/peers.sh"

if [[ " $* " != *" --help "* ]]; then
    "$root/scripts/install-deps.sh" build cluster count measure
    make -C "$root" -s -j "$(nproc)" all build/command_load build/cache_load >&2
    export VALKEY_SERVER=${VALKEY_SERVER-$(find_peer valkey)} REDIS_SERVER=${REDIS_SERVER-$(find_peer redis)}
fi
exec python3 -B "$root/scripts/measure/peers.py" "$@"
