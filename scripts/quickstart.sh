#!/bin/bash
# Usage: scripts/quickstart.sh [ARGUMENT OF baton compare]...
# Installs what is missing, builds, and compares the layouts on this machine.
set -euo pipefail
root=$(dirname "$0")/..

"$root/scripts/install-deps.sh" build
echo "Building" >&2
make -C "$root" -s -j "$(nproc)" >&2
exec "$root/build/baton" compare "$@"
