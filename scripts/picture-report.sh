#!/bin/bash
# Usage: scripts/picture-report.sh [REPORT.html]
# Redraws docs/compare.png, the README's picture, from the top of a report of baton compare.
# With no report, it makes one as build/compare.html, which wants a quiet machine for a minute or two.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
report=${1:-$root/build/compare.html}
width=1240

"$root/scripts/install-deps.sh" picture
[[ $# -gt 0 ]] || "$root/scripts/quickstart.sh" --repeat 5 --html "$report"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cat "$report" - >"$scratch/top.html" <<'END'
<style> #layouts > :nth-child(n + 5), #layouts ~ * { display: none; } main { padding-bottom: 24px; } </style>
<script> document.title = document.body.offsetHeight; </script>
END

browse() {
    local flags=(--headless --hide-scrollbars --disable-background-networking --user-data-dir="$scratch/profile")
    [[ $EUID -ne 0 ]] || flags+=(--no-sandbox)
    chromium "${flags[@]}" "$@" "file://$scratch/top.html" 2>"$scratch/log" || { cat "$scratch/log" >&2 && exit 3; }
}

height=$(browse --window-size="$width,1000" --dump-dom | sed -n 's|^<title>\([0-9]*\)</title>.*|\1|p')
browse --window-size="$width,$height" --screenshot="$scratch/top.png"
pngquant --force --strip --nofs --output "$root/docs/compare.png" "$scratch/top.png"
echo "Wrote docs/compare.png, $(du -k --apparent-size "$root/docs/compare.png" | cut -f1) KiB"
