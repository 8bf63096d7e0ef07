#!/bin/bash
# Usage: [MODE=release|debug] scripts/check-releases.sh
# Proves that the programs of each release in tests/releases/releases.txt work with today's node and library.
# A release is built from git, once, in build/releases.
set -euo pipefail
cd "$(dirname "$0")/.."
export MODE=${MODE:-release} PYTHONPYCACHEPREFIX=$PWD/build/cache/python PATH=$PWD/build/tools:$PATH

# The files of a release's system tests that are about its `baton` command.
tool_tests=(tests/system/test_{backup,bench,commands,compare,doctor,table_commands,top}.py)
# This one expects the node to refuse a backup of the next file format, which today's node reads.
outdated_tests=test_a_damaged_backup_is_refused

# Without optimisation, which is quickest to build, and without the -Werror that a newer compiler could trip.
build_release() {
    local commit=$1 tree=$2
    [[ ! -e $tree/its-baton ]] || return 0
    rm -rf "$tree" && mkdir -p "$tree"
    git archive "$commit" | tar --extract --directory "$tree"
    make -s -C "$tree" -j "$(nproc)" MODE=release release_FLAGS=-O0 CFLAGS=-w build/{baton,batond,libbaton.so}
    mv "$tree/build/batond" "$tree/its-batond"
    cp "$tree/build/baton" "$tree/its-baton"
}

# The tests, and `baton compare`, look for the node beside `baton`.
run_its_tool_tests() {
    local tree=$1
    mkdir -p "$tree/build/tests/system"
    ln -sfT "$today/batond" "$tree/build/batond"
    ln -sfT "$today/tests/system/programs" "$tree/build/tests/system/programs"
    (cd "$tree" && BATON_BUILD=build "${pytest[@]}" -k "not $outdated_tests" "${tool_tests[@]}")
}

scripts/install-deps.sh build cluster test
today=$PWD/$(make -s print-build-directory)
make -s -j "$(nproc)" all "${today#"$PWD/"}/tests/system/programs/fickle_disk_node"
pytest=("$PWD/build/venv/bin/pytest" --numprocesses 3 --durations 0 --durations-min 10)

while read -r -u 3 version commit; do
    if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
        echo "Skipping $version: there is no git history with its commit here" >&2
        continue
    fi
    echo "Checking the programs of $version"
    tree=$PWD/build/releases/$commit
    build_release "$commit" "$tree"
    run_its_tool_tests "$tree"
    BATON_BUILD=$today BATON_RELEASE=$tree PYTHONPATH=tests/system "${pytest[@]}" --numprocesses 0 tests/releases
done 3< <(grep -v '^#' tests/releases/releases.txt)
