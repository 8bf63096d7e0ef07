#!/bin/bash
# Usage: scripts/install-deps.sh GROUP...
# Installs what is missing of each group, on Debian or Ubuntu. It uses sudo if it isn't root, and only if it must.
# Servers and Python tools go under build/, so no system service is ever installed or started.
set -euo pipefail
cd "$(dirname "$0")/.."

declare -A packages=(
    [build]="gcc make libc6-dev libconfig-dev libcsv-dev libcurl4-openssl-dev libinih-dev libjansson-dev libjemalloc-dev
             libncurses-dev libnuma-dev liburcu-dev libxxhash-dev uthash-dev
             liblua5.1-0-dev lua-bitop-dev lua-cjson-dev libmsgpack-dev libssl-dev"
    [package]="dpkg-dev"
    [proxy]="libyaml-0-2"
    [cluster]="ca-certificates"
    [failover]="nftables util-linux"
    [go]="golang-go"
    [arm64]="gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
    [test]="ca-certificates curl g++ git iproute2 jq libcmocka-dev man-db pkg-config python3 python3-dev python3-venv
            redis-tools tmux"
    [lint]="clang-format clang-tidy shellcheck"
    [fuzz]="clang libclang-rt-dev"
    [model]="spin"
    [node]="nodejs npm"
    [measure]="python3 python3-dev python3-venv util-linux"
    [count]="valgrind"
    [picture]="chromium fonts-inter pngquant"
    [valkey]="valkey-tools"
    [redis]="redis-tools"
    [debootstrap]="debootstrap git"
)

as_root() {
    if [[ $EUID -eq 0 ]]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "$0: there is no sudo; as root, run: $*" >&2
        exit 3
    fi
}

refresh_package_lists() {
    # One unreachable source must not stop an install that the others can serve.
    [[ -v lists_are_fresh ]] || as_root apt-get update -qq || true
    lists_are_fresh=1
}

# A package for another architecture, as a cross build needs them, doesn't count.
is_installed() {
    dpkg-query -W -f '${db:Status-Status} ${Architecture}\n' "$1" 2>/dev/null |
        grep -xE "installed (all|$(dpkg --print-architecture))" >/dev/null
}

install_packages() {
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    echo "Installing ${missing[*]}"
    refresh_package_lists
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l \
        apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# unpack_program PATH PACKAGE...: takes one program out of a package that would start a service if it were installed.
# It uses the first of the packages that this release has.
unpack_program() {
    local target=build/tools/${1##*/} scratch=build/tools/download package
    [[ ! -x $target ]] || return 0
    echo "Unpacking $target"
    refresh_package_lists
    for package in "${@:2}"; do
        [[ -z $(apt-cache madison "$package") ]] || break
    done
    rm -rf "$scratch" && mkdir -p "$scratch"
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package" && dpkg-deb --extract ./*.deb .)
    mv "$scratch$1" "$target"
    rm -rf "$scratch"
}

install_python_tools() {
    local requirements=tests/requirements-$1.txt
    local stamp=build/venv/${requirements##*/}
    ! cmp -s "$requirements" "$stamp" || return 0
    echo "Installing $requirements into build/venv"
    [[ -x build/venv/bin/pip ]] || /usr/bin/python3 -m venv build/venv
    build/venv/bin/pip install --quiet --requirement "$requirements"
    cp "$requirements" "$stamp"
}

install_test_tools() {
    unpack_program /usr/bin/promtool promtool prometheus
    unpack_program /usr/bin/prometheus-redis-exporter prometheus-redis-exporter
    # redis-tools has the server's binary under another name; the redis-server package adds this link and a service.
    ln -sf /usr/bin/redis-check-rdb build/tools/redis-server
    install_python_tools test
}

main() {
    local group wanted=()
    for group in "${@:-none}"; do
        if [[ ! -v packages[$group] ]]; then
            echo "usage: $0 GROUP...   (the groups: ${!packages[*]})" >&2
            exit 2
        fi
        read -rd '' -a words <<<"${packages[$group]}" || true
        wanted+=("${words[@]}")
    done
    if ! command -v apt-get >/dev/null; then
        echo "$0: this is not Debian or Ubuntu; going on as if these were installed: ${wanted[*]}"
        return
    fi
    install_packages "${wanted[@]}"
    for group in "$@"; do
        case $group in
        proxy) unpack_program /usr/sbin/nutcracker nutcracker ;;
        cluster) unpack_program /usr/bin/etcd etcd-server ;;
        test) install_test_tools ;;
        lint) install_python_tools lint ;;
        esac
    done
}

main "$@" >&2
