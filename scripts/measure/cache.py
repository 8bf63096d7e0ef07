"""The sections of peers.py for a node that evicts: how often it has a key, and how fast it takes new ones."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lab import MILLION, Figures, Lab
from report import Target, count, rate
from rivals import PEERS, run_each_alone
from servers import BUILD, Baton, Peer, Server, output_of

MIB = 1 << 20
CACHE_BYTES = 128 * MIB
ZIPF_KEYS = 10 * MILLION
READS = 12 * MILLION
# The peers' LRU tells only whole seconds apart, so a key must stay for many.
READS_A_SECOND = 200_000
SCAN_PERCENT = 30
WRITES = 3 * MILLION
POLICIES = [
    *(f"{keys}-{order}" for keys in ("allkeys", "volatile") for order in ("lru", "lfu", "random")),
    "volatile-ttl",
]

floods = itertools.count()


def flood(lab: Lab, server: Server, keys: int, *, with_deadline: bool = False) -> Figures:
    """New keys of 16 bytes, with values of 100."""
    command = f"8 128 SET {next(floods):05}:@1000000000 {'v' * 100}"
    return lab.commands(server, keys, command + (" EX 1@1000000" if with_deadline else ""))


def cache_bytes(lab: Lab) -> int:
    return max(lab.rows(CACHE_BYTES), 8 * MIB)


def resident_bytes_when_full(lab: Lab, server: Server) -> int:
    flood(lab, server, lab.rows(WRITES))
    server.await_idle()
    return server.memory_bytes()


def hit_ratio(lab: Lab, scan_percent: int, server: Server) -> float:
    command = [BUILD / "cache_load", server.port, lab.rows(ZIPF_KEYS), lab.rows(READS), READS_A_SECOND, scan_percent]
    return float(output_of(server.name, command))


def start_peers(lab: Lab, policy: str) -> dict[str, Server]:
    arguments = ["--maxmemory", str(cache_bytes(lab)), "--maxmemory-policy", policy]
    return {name: lab.start(Peer(name, program, lab.cpus, *arguments)) for name, program in PEERS.items()}


def data_memory_within(lab: Lab, layout: str, resident_bytes: int) -> int:
    """The most with which baton's whole process, when full, is no larger than that."""
    data_memory = cache_bytes(lab)
    while data_memory > 2 * MIB:
        with lab.section_end:
            node = lab.start(Baton(lab.cpus, layout, DataMemory=data_memory, EvictionPolicy="allkeys-lru"))
            excess = resident_bytes_when_full(lab, node) - resident_bytes
        if excess <= 0:
            break
        data_memory = max(data_memory - max(excess, MIB), 2 * MIB)
    return data_memory


def measure_hit_ratio(lab: Lab) -> None:
    """the hit ratios of LRU and LFU, at the same resident memory"""
    with lab.section_end:
        least = min(resident_bytes_when_full(lab, peer) for peer in start_peers(lab, "allkeys-lru").values())
    sizes = {layout: data_memory_within(lab, layout, least) for layout in ("single", "wide")}
    rows = []
    for policy, scan_percent in itertools.product(("allkeys-lru", "allkeys-lfu"), (0, SCAN_PERCENT)):
        with lab.section_end:
            nodes = [Baton(lab.cpus, layout, DataMemory=size, EvictionPolicy=policy) for layout, size in sizes.items()]
            servers = [lab.start(nodes[0]), *start_peers(lab, policy).values(), lab.start(nodes[1])]
            with ThreadPoolExecutor(len(servers)) as pool:
                ratios = list(pool.map(partial(hit_ratio, lab, scan_percent), servers))
            cells = [
                f"{ratio:.1%} in {each.memory_bytes() / MIB:.0f} MiB"
                for ratio, each in zip(ratios, servers, strict=True)
            ]
        verdict = Target(1, form="{:.3f}x").judge(ratios[0] / max(*ratios[1:-1], 1e-9))
        rows.append([f"{policy}, Zipf{' and a scan' if scan_percent else ''}", *cells, *verdict])
    note = (
        "The share of reads that found their key, and the size of the server's process at the end, from one run. "
        f"The load is {count(lab.rows(READS))} reads at {count(READS_A_SECOND)} a second, among "
        f"{count(lab.rows(ZIPF_KEYS))} keys whose popularity follows Zipf's law with the exponent 0.99. A miss is "
        f"followed by a SET of 100 bytes. With a scan, {SCAN_PERCENT}% of the reads are of keys that never come again. "
        f"Only the Zipf reads of the second half count. The peers have `maxmemory {cache_bytes(lab) // MIB}mb`, and "
        "baton the largest `DataMemory` with which its process is no larger than theirs."
    )
    lab.report("Hit ratio", ["Policy, keys", "baton", *PEERS, "wide", "Ratio", "Target"], rows, note)


def write_rates(lab: Lab, layout: str, policy: str, durability: str) -> list[str]:
    """Three cells: with room, when full, and their ratio."""
    cpus = lab.server_cpus if layout == "single" else lab.cpus
    with lab.section_end:
        roomy = lab.start(Baton(cpus, layout, Durability=durability))
        full = lab.start(Baton(cpus, layout, Durability=durability, DataMemory=cache_bytes(lab), EvictionPolicy=policy))

        def write(node: Server) -> Figures:
            figures = flood(lab, node, lab.rows(WRITES) // 2, with_deadline=policy.startswith("volatile"))
            if node is roomy:
                node.call("FLUSHALL")
                node.await_idle()
            return figures

        write(full)
        results = run_each_alone(lab, {"roomy": roomy, "full": full}, write)
    ratio = results["full"]["ops_per_sec"] / results["roomy"]["ops_per_sec"]
    return [rate(results["roomy"]), rate(results["full"]), *Target(0.7).judge(ratio)]


def measure_full_cache(lab: Lab) -> None:
    """writes to a full cache, beside writes to a node with room"""
    cases = [*((policy, "none") for policy in POLICIES), ("allkeys-lru", "commit")]
    rows = [
        [
            policy + (", durable" if durability == "commit" else ""),
            *(cell for layout in ("single", "wide") for cell in write_rates(lab, layout, policy, durability)),
        ]
        for policy, durability in cases
    ]
    heading = ["Policy", "With room", "Full", "Ratio", "Target", "wide, with room", "Full", "Ratio", "Target"]
    note = (
        "SETs of new keys a second at 8x128, with a deadline for the volatile policies. The node with room starts each "
        f"run empty, so its index grows meanwhile. The full one has {cache_bytes(lab) // MIB} MiB."
    )
    lab.report("Writes to a full cache", heading, rows, note)
