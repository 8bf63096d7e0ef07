#!/bin/bash
# Usage: scripts/bench-targets.sh [--seconds S] [--repeat N] [SECTION]...
# Measures the speed targets that need no other server, and prints the tables that the docs hold.
# --help lists the sections.
set -euo pipefail
root=$(dirname "$0")/..

"$root/scripts/install-deps.sh" build cluster measure count
make -C "$root" -s -j "$(nproc)" all build/command_load >&2
exec python3 -B "$root/scripts/measure/targets.py" "$@"
