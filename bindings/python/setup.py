"""Builds the extension with its own copy of libbaton. libbaton/ holds links into the repository, and in an sdist the
files themselves."""

import re
from glob import glob
from pathlib import Path

from setuptools import Extension, setup

(VERSION,) = re.findall(r"^VERSION := (.+)$", Path("libbaton/Makefile").read_text(), re.MULTILINE)

native = Extension(
    "baton._native",
    sources=sorted(glob("native/*.c") + glob("libbaton/client/*.c")),
    depends=sorted(glob("native/*.h") + glob("libbaton/*/*.h") + glob("libbaton/include/baton/*.h")),
    include_dirs=["libbaton", "libbaton/include"],
    define_macros=[("_GNU_SOURCE", "1"), ("BATON_VERSION", f'"{VERSION}"')],
    extra_compile_args=["-std=c11", "-fno-strict-aliasing", "-fvisibility=hidden", "-pthread"],
    # The process may have loaded another libbaton.
    extra_link_args=["-pthread", "-Wl,-Bsymbolic"],
    libraries=["ssl", "crypto"],
)

setup(version=VERSION, ext_modules=[native])
