"""For tests of what a node may take. A sanitizer's own memory would hide that, so there they check only the rest."""

from harness import SANITIZED

MIB = 1 << 20

# A node that grows without bound fails here, before it harms the machine.
MEMORY_CAP = () if SANITIZED else ("prlimit", f"--as={3 << 30}")


def assert_peak_below(node, mebibytes):
    peak = node.resident_bytes(peak=True) // MIB
    assert SANITIZED or peak < mebibytes, f"the node took {peak} MiB"
