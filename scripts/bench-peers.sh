#!/bin/bash
# Usage: scripts/bench-peers.sh [--seconds S] [--repeat N] [SECTION]...
# Measures baton beside Valkey and Redis, and prints the tables that the docs hold. --help lists the sections.
# VALKEY_SERVER and REDIS_SERVER may name the peers' programs; else they are found, or fetched into build/peers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# Debian's NAME-tools has the server's program under another name, and starts no service.
fetch() {
    local name=$1 home=$2
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$home" --channel conda-forge "$name-server" && return
    fi
    "$root/scripts/install-deps.sh" "$name" && [[ -x /usr/bin/$name-check-rdb ]] &&
        mkdir -p "$home/bin" && ln -sf "/usr/bin/$name-check-rdb" "$home/bin/$name-server"
}

# Prints the path of a peer's server, or nothing.
find_peer() {
    local name=$1 home=$root/build/peers/$1
    if [[ -x $home/bin/$name-server ]]; then
        echo "$home/bin/$name-server"
    elif ! command -v "$name-server"; then
        echo "Fetching $name into $home" >&2
        if fetch "$name" "$home" >&2; then
            echo "$home/bin/$name-server"
        fi
    fi
}

"$root/scripts/install-deps.sh" build cluster count measure
if [[ " $* " != *" --help "* ]]; then
    make -C "$root" -s -j "$(nproc)" all build/command_load build/cache_load >&2
    export VALKEY_SERVER=${VALKEY_SERVER-$(find_peer valkey)} REDIS_SERVER=${REDIS_SERVER-$(find_peer redis)}
fi
exec python3 -B "$root/scripts/measure/peers.py" "$@"
