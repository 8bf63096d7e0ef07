# shellcheck shell=bash
# For a script that needs a recent Valkey and Redis. They are fetched into $root/build/peers.
: "${root:?}"

# Debian's NAME-tools has the server's program under another name, and starts no service.
fetch() {
    local name=$1 home=$2
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$home" --channel conda-forge "$name-server" && return
    fi
    "$root/scripts/install-deps.sh" "$name" && [[ -x /usr/bin/$name-check-rdb ]] &&
        mkdir -p "$home/bin" && ln -sf "/usr/bin/$name-check-rdb" "$home/bin/$name-server"
}

# Prints the path of a peer's server, or nothing.
find_peer() {
    local name=$1 home=$root/build/peers/$1
    if [[ -x $home/bin/$name-server ]]; then
        echo "$home/bin/$name-server"
    elif ! command -v "$name-server"; then
        echo "Fetching $name into $home" >&2
        if fetch "$name" "$home" >&2; then
            echo "$home/bin/$name-server"
        fi
    fi
}
