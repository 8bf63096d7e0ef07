#!/bin/bash
# Usage: scripts/run-cluster.sh FOLDER [GROUPS] [ARGUMENT OF batond]...
# Runs etcd, and two nodes for each of GROUPS node groups, on this machine until Ctrl-C.
# GROUPS is by default 1, or as many as FOLDER has. With more than one the cluster is sharded, and then stays so.
# Each program keeps its data, log and process id in FOLDER. A node that is killed is started again after a while.
#   FIRST_PORT      of the nodes; default: 7186
#   ETCD_PORT       etcd takes the next one too; default: 7179
#   RESTART_AFTER   seconds; default: 5
set -euo pipefail
root=$(dirname "$0")/..

if [[ ${1:--} == -* || ! ${2:-1} =~ ^([1-9][0-9]?|-.*)$ ]]; then
    sed -n '2,8s/^# //p' "$0" >&2
    exit 2
fi
folder=$1
groups=1
while [[ -e $folder/node-$((2 * groups)) ]]; do
    groups=$((groups + 1))
done
shift
if [[ ${1:--} != -* ]]; then
    groups=$1
    shift
fi
node_arguments=("$@")
is_sharded=
if [[ $groups -gt 1 || -e $folder/sharded || $* == *Sharded=true* ]]; then
    is_sharded=yes
    node_arguments=(--set Sharded=true "$@")
fi
first_port=${FIRST_PORT:-7186}
etcd_port=${ETCD_PORT:-7179}
build=${BATON_BUILD:-$root/build}

if [[ ! -v BATON_BUILD ]]; then
    "$root/scripts/install-deps.sh" build cluster
    make -C "$root" -s -j "$(nproc)" >&2
fi
# shellcheck source=scripts/programs.sh
source "$root/scripts/programs.sh"

start_etcd() {
    local peer=http://127.0.0.1:$((etcd_port + 1)) client=http://127.0.0.1:$etcd_port
    if accepts_connections "127.0.0.1:$etcd_port" 2>/dev/null; then
        echo "port $etcd_port is in use; set ETCD_PORT to another" >&2
        exit 3
    fi
    start etcd "$root/build/tools/etcd" --data-dir "$folder/etcd" --listen-client-urls "$client" \
        --advertise-client-urls "$client" --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
        --initial-cluster "default=$peer"
    await etcd accepts_connections "127.0.0.1:$etcd_port"
    echo "etcd ready on 127.0.0.1:$etcd_port"
}

# launch node-NUMBER
launch() {
    local number=${1#node-}
    start "$1" "$build/batond" --data-dir "$folder/$1" --port $((first_port + number)) \
        --set "Arbiter=http://127.0.0.1:$etcd_port" --set "NodeGroup=$((number / 2))" "${node_arguments[@]}"
}

await_node() {
    await "$1" grep -q '^batond ready' "$folder/$1.out"
    echo "$1 ready on 127.0.0.1:$((first_port + ${1#node-}))"
}

start_again() {
    [[ $1 != etcd ]] || fail etcd
    sleep "${RESTART_AFTER:-5}"
    launch "$1"
    await_node "$1"
}

start_etcd
# In an old group either node may be the one that is in sync. Each such group waits out FailoverTimeout, so all start at once.
old_nodes=0
while [[ $old_nodes -lt $((2 * groups)) && -e $folder/node-$((old_nodes + 1)) ]]; do
    launch "node-$old_nodes"
    launch "node-$((old_nodes + 1))"
    old_nodes=$((old_nodes + 2))
done
# In a new group the first node is the primary. The first group to be sharded gets all slots, so the new ones come last.
for ((number = 0; number < 2 * groups; number++)); do
    [[ $number -lt $old_nodes ]] || launch "node-$number"
    await_node "node-$number"
    [[ ! $is_sharded ]] || touch "$folder/sharded"
done
echo "Try: $build/baton cluster status --port $first_port"
[[ $groups -eq 1 ]] || echo "A new group has no slots until: $build/baton cluster rebalance --port $first_port"
supervise
