#!/bin/bash
# Usage: [MODE=release|debug|asan|tsan] scripts/test.sh [ARGUMENT OF pytest]...
# Installs what is missing, builds, and runs the unit tests, the simulation and the system tests.
# With arguments, it runs only the system tests that they select.
set -euo pipefail
cd "$(dirname "$0")/.."
export MODE=${MODE:-release}

scripts/install-deps.sh build cluster count package proxy test
make -s -j "$(nproc)" all test-programs
BATON_BUILD=$(make -s print-build-directory)
export BATON_BUILD UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
# One test packs the source tree, so no other may write into it.
export PYTHONPYCACHEPREFIX=$PWD/build/cache/python
# With that prefix Python ignores the bytecode of its own library, so if it wrote none, each start would compile anew.
unset PYTHONDONTWRITEBYTECODE

# The sanitizers of GCC 12 can't start under the wide address randomisation of some newer kernels.
launch=()
if [[ $MODE == ?san ]] && setarch -R true 2>/dev/null; then
    launch=(setarch -R)
fi

if [[ $# -gt 0 ]]; then
    exec "${launch[@]}" build/venv/bin/pytest "$@"
fi
"${launch[@]}" make -s -j "$(nproc)" --output-sync check
# The system tests often wait, so there is one more of them at a time than there are CPUs.
"${launch[@]}" build/venv/bin/pytest --numprocesses "$(($(nproc) < 8 ? $(nproc) + 1 : 8))"
