#!/usr/bin/env python3
"""Checks that the includes of the given C files run one way. Run it from the project's root."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each folder of src/ may include itself and those before it. Blocks speak only through signals/.
NODE_LAYERS = [
    "baton",
    "base",
    "machine",
    "config",
    "net",
    "runtime",
    "protocol",
    "store",
    "types",
    "tables",
    "disk",
    "commands",
    "script",
    "cluster",
    "signals",
    "blocks",
    "node",
]
# The tools reach a node only as a client, so they see none of its insides.
TOOL_LAYERS = ["baton", "base", "machine", "config"]
# Their RESP goes through libbaton's sockets and TLS.
TRANSPORT = Path("client/transport.h")
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<(baton/[^>]+)>)')


def may_include(source: Path, header: Path) -> bool:
    top, folder = source.parts[:2]
    layer = header.parts[0]
    if ".." in header.parts:
        return False
    if top == "include":
        return layer == "baton"
    if top == "tools":
        return layer in TOOL_LAYERS or header == TRANSPORT or ("tools" / header).exists()
    if top != "src":
        return True
    if folder == "client":
        is_header_only = not ("src" / header).with_suffix(".c").exists()
        return layer in ("baton", "client") or (layer == "base" and is_header_only)
    if folder == layer == "blocks":
        return source.parts[2] == header.parts[1]
    return layer in NODE_LAYERS[: NODE_LAYERS.index(folder) + 1]


def includes(source: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(source.read_text().splitlines(), start=1):
        if match := INCLUDE.match(line):
            yield number, Path(match[1] or match[2])


def upward_includes(source: Path) -> Iterator[str]:
    for number, header in includes(source):
        if not may_include(source, header):
            order = " < ".join(NODE_LAYERS)
            yield f"{source}:{number}: may not include {header}; the order is {order}, and no block includes another"


def circles(sources: list[Path]) -> Iterator[str]:
    """`#pragma once` would hide a circle of headers from the compiler."""
    graph = {Path(*source.parts[1:]): [header for _, header in includes(source)] for source in sources}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        yield f"these headers include each other: {' < '.join(map(str, error.args[1]))}"


def main() -> int:
    sources = [Path(name) for name in sys.argv[1:]]
    found = [*(violation for source in sources for violation in upward_includes(source)), *circles(sources)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
