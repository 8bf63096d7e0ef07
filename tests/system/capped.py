"""For tests of what a node may take. A sanitizer's own memory would hide that, so there they check only the rest."""

import time

from harness import SANITIZED, wait_until

MIB = 1 << 20

# A node that grows without bound fails here, before it harms the machine.
MEMORY_CAP = () if SANITIZED else ("prlimit", f"--as={3 << 30}")


def allowance(data_memory, buffer_memory, partitions=4):
    """What docs/reference/limits.md says that a node may take."""
    return 1.3 * data_memory + buffer_memory + 16 * MIB + partitions * (192 << 10)


def assert_peak_below(node, mebibytes):
    peak = node.resident_bytes(peak=True) // MIB
    assert SANITIZED or peak < mebibytes, f"the node took {peak} MiB"


def assert_cpu_below(node, seconds, since=0):
    """`since` is an earlier node.cpu_seconds()."""
    used = node.cpu_seconds() - since
    assert SANITIZED or used < seconds, f"the node took {used:.2f} s of CPU"


def assert_idle(node, seconds=10):
    """Within `seconds`. CPU time is counted in ticks of 10 ms, and a thread that polled or spun would take dozens."""

    def rests():
        before = node.cpu_seconds()
        time.sleep(0.5)
        return node.cpu_seconds() - before < 0.015

    wait_until(rests, "the node to rest", seconds)
