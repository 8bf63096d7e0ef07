#!/bin/bash
# Usage: scripts/lint.sh [FILE_OR_FOLDER]...
# Checks the format and runs the linters, on the whole project or on the paths given from its root.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/build/venv/bin:$PATH

if [[ $# -eq 0 ]]; then
    scripts/install-deps.sh build test lint
    command -v gofmt >/dev/null || scripts/install-deps.sh go
    set -- .
fi
mapfile -t files < <(find "$@" \( -path ./build -o -path ./.git -o -path '*bindings/python/build' \) -prune -o -type f -print |
    sed 's|^\./||' | sort)
status=0

# check PATTERN COMMAND...: runs the command on the files whose paths match, if any do.
check() {
    local pattern=$1
    shift
    printf '%s\n' "${files[@]}" | { grep -P "$pattern" || true; } | xargs -r -d '\n' "$@" || status=1
}

read -ra compile_flags < <(make -s --no-print-directory print-compile-flags | tr -d "'")
compile_flags+=(-isystem "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')")
check '\.[ch]$' clang-format --dry-run --Werror
check '\.[ch]$' python3 scripts/check_includes.py
check '\.c$' -P "${JOBS:-$(nproc)}" -I '{}' clang-tidy --quiet '{}' -- "${compile_flags[@]}" -fno-caret-diagnostics
check '\.(sh|bash)$|^\.ci/run$' shellcheck --external-sources
# shellcheck disable=SC2016
check '\.go$' -I '{}' sh -c 'gofmt "$1" | diff "$1" -' sh '{}'
check '\.pyi?$' ruff check --quiet
check '\.pyi?$' ruff format --quiet --diff
check '^(?!tests/).*\.pyi?$' mypy --no-error-summary
exit "$status"
