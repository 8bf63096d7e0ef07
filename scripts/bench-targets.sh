#!/bin/bash
# Usage: scripts/bench-targets.sh [--seconds S] [--repeat N] [--write PAGE] [SECTION]...
# Measures the speed targets that need no other server, and prints each figure with its target.
# --help lists the sections.
set -euo pipefail
root=$(dirname "$0")/..

if [[ " $* " != *" --help "* ]]; then
    "$root/scripts/install-deps.sh" build cluster measure count
    make -C "$root" -s -j "$(nproc)" all build/command_load >&2
fi
exec python3 -B "$root/scripts/measure/targets.py" "$@"
