#!/bin/bash
# Usage: scripts/run-shards.sh FOLDER [ARGUMENT OF batond]...
# Runs a durable node for each server in the proxy's configuration, and twemproxy before them, until Ctrl-C.
# Each node keeps its data, log and process id in FOLDER, and is started again if it is killed.
#   PROXY_CONFIG       default: conf/sharding/twemproxy.yml
#   PROXY_STATS_PORT   default: 22222
set -euo pipefail
root=$(dirname "$0")/..

if [[ ${1:--} == -* ]]; then
    sed -n '2,6s/^# //p' "$0" >&2
    exit 2
fi
folder=$1
node_arguments=("${@:2}")
proxy_config=${PROXY_CONFIG:-$root/conf/sharding/twemproxy.yml}
batond=${BATON_BUILD:-$root/build}/batond
declare -A address_of

if [[ ! -v BATON_BUILD ]]; then
    "$root/scripts/install-deps.sh" build proxy
    make -C "$root" -s -j "$(nproc)" >&2
fi

# shellcheck source=scripts/programs.sh
source "$root/scripts/programs.sh"

start_node() {
    start "$1" "$batond" --config "$root/conf/sharding/node.conf" --data-dir "$folder/$1" \
        --port "${address_of[$1]##*:}" "${node_arguments[@]}"
    await "$1" grep -q '^batond ready' "$folder/$1.out"
    echo "$1 ready on ${address_of[$1]}"
}

start_proxy() {
    local address
    address=$(awk '$1 == "listen:" { print $2 }' "$proxy_config" | tr -d '\r')
    if accepts_connections "$address" 2>/dev/null; then
        echo "$address is in use; change \"listen\" in $proxy_config" >&2
        exit 3
    fi
    start proxy "$root/build/tools/nutcracker" --conf-file "$proxy_config" --output "$folder/proxy.log" \
        --stats-addr 127.0.0.1 --stats-port "${PROXY_STATS_PORT:-22222}"
    await proxy accepts_connections "$address"
    echo "proxy ready on $address"
}

start_again() {
    [[ $1 != proxy ]] || fail proxy
    start_node "$1"
}

"$root/build/tools/nutcracker" --test-conf --conf-file "$proxy_config" || exit 2

mapfile -t servers < <(awk '$1 == "-" { print $2, $3 }' "$proxy_config" | tr -d '\r')
for server in "${servers[@]}"; do
    read -r address name <<<"$server"
    name=${name:-${address%:*}}
    address_of[$name]=${address%:*}
    start_node "$name"
done
start_proxy
supervise
