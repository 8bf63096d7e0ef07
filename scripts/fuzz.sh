#!/bin/bash
# Usage: scripts/fuzz.sh LENGTH [TARGET]...
# Fuzzes each target of tests/fuzz (default: all), as many at a time as there are CPUs.
#   LENGTH as 600s   runs that long from a random seed, and keeps the corpus in build/fuzz for the next run
#   LENGTH as 20000  runs that many inputs from a fixed seed and a fresh corpus, or as many as fit in 5 s
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ! ${1:-} =~ ^[0-9]+s?$ ]]; then
    sed -n '2,5s/^# //p' "scripts/${0##*/}" >&2
    exit 2
fi
length=$1
shift
targets=("$@")
[[ $# -gt 0 ]] || mapfile -t targets < <(find tests/fuzz -name 'fuzz_*.c' | sed 's|.*/fuzz_||; s|\.c$||' | sort)

fuzz() {
    local length=$1 name=$2 work=build/fuzz/work/$2
    local options=(-artifact_prefix="$work/" -timeout=60 -close_fd_mask=2) corpus=("$work/corpus")
    if [[ $length == *s ]]; then
        options+=(-max_total_time="${length%s}")
    else
        options+=(-runs="$length" -seed=1 -reload=0 -max_total_time=5)
        corpus=("$work/fresh")
        rm -rf "$work/fresh"
    fi
    [[ ! -f tests/fuzz/$name.dict ]] || options+=(-dict="tests/fuzz/$name.dict")
    [[ ! -d tests/fuzz/seeds/$name ]] || corpus+=("tests/fuzz/seeds/$name")
    mkdir -p "${corpus[0]}"

    if "build/fuzz/tests/fuzz/fuzz_$name" "${options[@]}" "${corpus[@]}" >"$work/log" 2>&1; then
        echo "fuzz_$name: $(grep '^Done' "$work/log")"
    else
        tail -n 60 "$work/log"
        echo "fuzz_$name FAILED; to replay: build/fuzz/tests/fuzz/fuzz_$name $work/FILE"
        return 1
    fi
}
export -f fuzz

jobs=${JOBS:-$(nproc)}
scripts/install-deps.sh build fuzz
make -s -j "$jobs" MODE=fuzz "${targets[@]/#/build/fuzz/tests/fuzz/fuzz_}"
printf '%s\n' "${targets[@]}" | xargs -P "$jobs" -n 1 bash -c 'fuzz "$@"' fuzz "$length"
