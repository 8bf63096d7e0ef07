#!/bin/bash
# Usage, as root: [RELEASES='12 13'] scripts/check-minimal-debian.sh [STEP]...
# Proves that the committed tree needs nothing but Debian. For each release it makes a minimal tree with
# debootstrap in build/minimal-debian, and there, as an ordinary user with sudo, runs these steps (default: all):
#   quickstart   scripts/quickstart.sh
#   test         scripts/test.sh
#   install      from a git URL makes the tarball; from that, installs and makes the package; then uses both
#   arm64        cross-builds, and runs the result under qemu
# It downloads several hundred megabytes, so it is no part of CI.
set -euo pipefail
cd "$(dirname "$0")/.."
declare -A suites=([12]=bookworm [13]=trixie)
read -ra releases <<<"${RELEASES:-12 13}"

# The mounts and the processes end with the command, since they are in namespaces of their own.
enter() {
    # shellcheck disable=SC2016
    unshare --mount --pid --fork --kill-child sh -ec '
        mount --bind "$0" "$0"
        mount -t proc proc "$0/proc"
        mount -t sysfs -o ro sysfs "$0/sys"
        mount -t devpts -o newinstance,ptmxmode=666 devpts "$0/dev/pts"
        mount -t tmpfs tmpfs "$0/dev/shm"
        exec chroot "$0" "$@"' "$tree" env -i PATH=/usr/sbin:/usr/bin PIP_CERT=/etc/host-certificates.crt "$@"
}

as_root() {
    enter DEBIAN_FRONTEND=noninteractive bash -ec "$1"
}

as_user() {
    enter runuser -u user -- bash -ec "cd; $1"
}

make_tree() {
    rm -rf "$tree"
    mkdir -p "$tree"
    debootstrap --variant=minbase --include=sudo "$1" "$tree" >"$tree.log"
    # The tree reaches the network as this machine does.
    cp /etc/hosts "$tree/etc/hosts"
    cp /etc/ssl/certs/ca-certificates.crt "$tree/etc/host-certificates.crt"
    as_root 'useradd --create-home user; echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user'
    git archive --prefix=baton/ HEAD | as_user 'tar --extract'
}

step_quickstart() {
    as_user 'baton/scripts/quickstart.sh'
}

step_test() {
    as_user 'baton/scripts/test.sh'
}

# use_installed COMMAND: after the command, which sets the environment, uses the programs and the library.
use_installed() {
    # shellcheck disable=SC2016
    as_user "$1"'
             baton compare single two-stage --repeat 1
             coproc batond --port 0 --set Durability=none
             read -r ready <&"${COPROC[0]}"
             for compiler in cc "c++ -x c++"; do
                 $compiler baton/tests/system/programs/installed_client.c $(pkg-config --cflags --libs baton) -o client
                 ./client "${ready##*:}"
             done
             kill "$COPROC_PID"
             wait "$COPROC_PID"'
}

# shellcheck disable=SC2016
step_install() {
    as_root 'apt-get install -y -qq --no-install-recommends git g++ make pkg-config >/dev/null'
    git bundle create --quiet - HEAD | as_user 'cat >baton.bundle'
    as_user 'git clone --quiet --bare baton.bundle baton.git
             git -c advice.detachedHead=false clone --quiet "file://$PWD/baton.git" sources/clone
             cd sources; make -s -C clone dist; tar --extract --file clone/build/baton-*.tar.gz
             cd baton-*; scripts/install-deps.sh build
             make -s -j "$(nproc)" install PREFIX="$HOME/.local"
             make -s deb; cp build/*.deb ~; rm -rf ~/sources'
    use_installed 'export PATH=~/.local/bin:$PATH PKG_CONFIG_PATH=~/.local/lib/pkgconfig LD_LIBRARY_PATH=~/.local/lib'
    as_root 'apt-get install -y -qq --no-install-recommends /home/user/baton_*.deb >/dev/null'
    use_installed ''
    as_root 'dpkg --purge baton'
}

step_arm64() {
    as_user 'baton/scripts/install-deps.sh build arm64'
    as_root 'dpkg --add-architecture arm64
             apt-get update -qq
             apt-get install -y -qq --no-install-recommends qemu-user \
                 lib{config,csv,curl4-openssl,inih,jansson,lua5.1-0,ncurses,numa,ssl,urcu,xxhash}-dev:arm64 \
                 lua-{bitop,cjson}-dev:arm64 libjemalloc2:arm64 >/dev/null'
    # shellcheck disable=SC2016
    as_user 'cd baton; make -s -j "$(nproc)" MODE=arm64
             coproc qemu-aarch64 build/arm64/batond --port 0 --set Durability=none --thread-config three-stage
             read -r ready <&"${COPROC[0]}"
             qemu-aarch64 build/arm64/baton bench -o 20 --port "${ready##*:}"
             kill "$COPROC_PID"
             wait "$COPROC_PID"'
}

usage() {
    sed -n '2,9s/^# //p' "scripts/${0##*/}" >&2
    exit 2
}

steps=("$@")
[[ $# -gt 0 ]] || steps=(quickstart test install arm64)
[[ $EUID -eq 0 ]] || usage
for step in "${steps[@]}"; do
    [[ $(type -t "step_$step") == function ]] || usage
done
for release in "${releases[@]}"; do
    [[ -v suites[$release] ]] || usage
done

scripts/install-deps.sh debootstrap
for release in "${releases[@]}"; do
    tree=$PWD/build/minimal-debian/$release
    make_tree "${suites[$release]}"
    for step in "${steps[@]}"; do
        echo "==> Debian $release: $step"
        "step_$step"
    done
done
echo "All steps passed on Debian ${releases[*]}. build/minimal-debian can be deleted."
