#!/bin/bash
# Usage: packaging/make-man-page.sh PROGRAM <TEMPLATE >PAGE
# Puts the program's --help, and that of each subcommand, in place of the template's line @HELP@.
set -euo pipefail
program=$1

help_as_roff() {
    "$program" "$@" --help | sed -e 's/\\/\\e/g; s/-/\\-/g' -e "s/'/\\\\(aq/g; s/\`/\\\\(ga/g" | awk '
        function end_example() { if (in_example) print ".EE\n.RE"; in_example = 0 }
        /^Usage: /               { print ".PP\n.B " substr($0, 8); in_usage = 1; next }
        /^$/                     { end_example(); in_usage = 0; print ".PP"; next }
        in_usage                 { sub(/^ +/, ""); print ".br\n.B " $0; next }
        /^Examples?:$/           { print ".I " $0 "\n.RS\n.EX"; in_example = 1; next }
        in_example               { sub(/^  /, ""); print "\\&" $0; next }
        /^[^ ].*:$/              { print "\\fI" $0 "\\fR"; next }
        match($0, /^ +[^ ].*  /) { term = substr($0, 1, RLENGTH); gsub(/^ +| +$/, "", term); gsub(/  +/, " ", term)
                                   print ".TP\n\\fB" term "\\fR\n\\&" substr($0, RLENGTH + 1); next }
        /^ /                     { sub(/^ +/, ""); print ".br" }
                                 { print "\\&" $0 }
        END                      { end_example() }'
}

all_help_as_roff() {
    local name
    help_as_roff
    for name in $("$program" --help | awk '/^$/ { on = 0 } on { print $1 } /^Subcommands:/ { on = 1 }'); do
        echo ".SS \"${program##*/} $name\""
        help_as_roff "$name"
    done
}

while IFS= read -r line; do
    if [[ $line == @HELP@ ]]; then
        all_help_as_roff
    else
        printf '%s\n' "$line"
    fi
done
