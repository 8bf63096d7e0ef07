#!/bin/bash
# Usage: scripts/soak.sh SECONDS [--seed N]
# Runs a nearly full node for that long with strings, large hashes and an indexed table, under changing value sizes,
# expiry, checkpoints, reshapes and kills. It checks every value that it reads, and that the node's memory stays within
# the allowance of docs/reference/limits.md.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-deps.sh build test
make -s -j "$(nproc)" >&2
exec build/venv/bin/python -B tests/system/soak.py "$@"
