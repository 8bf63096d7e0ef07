#!/bin/bash
# Usage: packaging/make-deb.sh VERSION BUILD_FOLDER, from the project's root. `make deb` calls it.
set -euo pipefail
umask 022
version=$1 build=$2

scripts/install-deps.sh package
architecture=$(dpkg --print-architecture)
work=$PWD/$build/deb
root=$work/debian/baton
libraries=/usr/lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)

rm -rf "$work"
make -s install DESTDIR="$root" PREFIX=/usr LIBDIR="$libraries" SYSCONFDIR=/etc UNITDIR=/lib/systemd/system
gzip -9n "$root"/usr/share/man/man1/*
# Function names stay, for the backtrace in a crash trace.
strip --strip-debug "$root"/usr/bin/* "$root$libraries"/libbaton.{a,so."$version"}

install -D -m 644 -t "$root/DEBIAN" packaging/deb/{conffiles,shlibs,triggers}
install -m 755 -t "$root/DEBIAN" packaging/deb/{postinst,postrm,prerm}
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O debian/baton/usr/bin/* "debian/baton$libraries/libbaton.so.$version")
cjson=$(dpkg-query --show --showformat='${source:Package} (= ${source:Version})' "lua-cjson-dev:$architecture")
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@DEPENDS@/${depends#*=}/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f1)/; s/@CJSON@/$cjson/" packaging/deb/control.in >"$root/DEBIAN/control"
(cd "$root" && find usr lib -type f -exec md5sum {} + | sort -k2 >DEBIAN/md5sums)

dpkg-deb --root-owner-group -Zgzip --build "$root" "$build/baton_${version}_$architecture.deb"
