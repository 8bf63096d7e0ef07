# shellcheck shell=bash
# For a script that runs several servers until Ctrl-C. Each keeps its log and process id in $folder.
: "${folder:?}"
declare -A name_of

fail() {
    echo "$1 has stopped. The end of $folder/$1.log:" >&2
    tail -n 5 "$folder/$1.log" >&2
    exit 3
}

stop_all() {
    kill "${!name_of[@]}" 2>/dev/null || true
    wait
}

# start NAME COMMAND...
start() {
    mkdir -p "$folder"
    : >"$folder/$1.out"
    "${@:2}" >"$folder/$1.out" 2>>"$folder/$1.log" &
    name_of[$!]=$1
    echo $! >"$folder/$1.pid"
}

# await NAME COMMAND...: waits for the command to succeed, as long as NAME lives.
await() {
    until "${@:2}" 2>/dev/null; do
        kill -0 "$(<"$folder/$1.pid")" 2>/dev/null || fail "$1"
        sleep 0.05
    done
}

accepts_connections() {
    (: <>"/dev/tcp/${1%:*}/${1##*:}")
}

# Never returns. It calls the script's `start_again NAME` for each that has ended.
supervise() {
    local pid name
    while sleep 0.2; do
        for pid in "${!name_of[@]}"; do
            kill -0 "$pid" 2>/dev/null && continue
            name=${name_of[$pid]}
            unset "name_of[$pid]"
            echo "$name has stopped" >&2
            start_again "$name"
        done
    done
}

trap stop_all EXIT
trap 'exit 0' INT TERM
