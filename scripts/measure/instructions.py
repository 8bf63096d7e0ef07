"""The sections of targets.py that count a node's instructions with callgrind, which no noise of the machine moves."""

import os
import re
from pathlib import Path

from applications import ADDITIONS, UNIQUE
from lab import MILLION, Lab
from report import Target, count
from servers import BUILD, Baton, output_of

KEYS = 200_000
VALUE_BYTES = 100
SIZES = (100_000, 10 * MILLION)
COMMANDS_ON_A_COLLECTION = 10_000
COUNTED = "The instructions that the node's process runs for each command, as callgrind counts them."

# What fills a collection of a size, and then the commands that are counted on it.
COLLECTIONS = {
    ADDITIONS["list"]: [f"LPUSH key fresh{UNIQUE}", "RPOP key", "LINDEX key {middle}"],
    ADDITIONS["set"]: [f"SADD key fresh{UNIQUE}", "SPOP key"],
    ADDITIONS["hash"]: [f"HSET key fresh{UNIQUE} value"],
    "ZADD {key} @{size} member@{size}": ["ZADD key @{size} fresh@{size}", "ZRANK key member@{size}", "ZPOPMIN key"],
    ADDITIONS["stream"]: ["XADD key * field value"],
}


class CountedBaton(Baton):
    def __init__(self, lab: Lab, program: Path = BUILD / "batond") -> None:
        super().__init__(lab.server_cpus, program=program, TimeBetweenWatchDogCheck=3_600_000)
        self.lab = lab

    def command(self) -> list[object]:
        callgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--callgrind-out-file=counts"]
        return [*callgrind, *super().command()]

    def _control(self, option: str) -> None:
        output_of(f"callgrind_control {option}", ["callgrind_control", option, self.pid])

    def run(self, operations: int, command: str, depth: int = 128) -> None:
        self.lab.commands(self, operations, f"8 {depth} {command}")

    def instructions_for_each(self, operations: int, command: str, depth: int = 128) -> float:
        self.await_idle()
        self._control("--instr=on")
        self._control("--zero")
        self.run(operations, command, depth)
        self._control("--dump")
        dump = max(self.directory.glob("counts.*"), key=lambda path: int(path.suffix[1:]))
        return int(re.findall(r"^totals: (\d+)", dump.read_text(), re.MULTILINE)[0]) / operations


def count_get_and_set(lab: Lab, program: Path) -> dict[str, float]:
    keys = lab.rows(KEYS)
    commands = {"GET": f"GET key_16@{keys}", "SET": f"SET key_16@{keys} {'v' * VALUE_BYTES}"}
    with lab.section_end:
        node = lab.start(CountedBaton(lab, program))
        node.run(keys, commands["SET"])
        return {name: node.instructions_for_each(keys, command) for name, command in commands.items()}


def measure_instructions(lab: Lab) -> None:
    """instructions for a GET and a SET; an earlier batond's too, if BASELINE_BATOND names one"""
    programs = {"Instructions": BUILD / "batond"}
    if "BASELINE_BATOND" in os.environ:
        programs["Earlier"] = Path(os.environ["BASELINE_BATOND"]).resolve()
    counts = [count_get_and_set(lab, program) for program in programs.values()]
    rows = [[name, *(f"{each[name]:,.0f}" for each in counts)] for name in counts[0]]
    note = f"{COUNTED} The load is 8x128, on {count(lab.rows(KEYS))} keys with values of {VALUE_BYTES} bytes."
    lab.report("Instructions for a command", ["Command", *programs], rows, note)


def count_on_collection(lab: Lab, filling: str, size: int) -> list[float]:
    words = {"key": "key", "size": size, "middle": size // 2}
    with lab.section_end:
        node = lab.start(CountedBaton(lab))
        node.run(size, filling.format(**words))
        operations = lab.rows(COMMANDS_ON_A_COLLECTION)
        return [node.instructions_for_each(operations, command.format(**words)) for command in COLLECTIONS[filling]]


def measure_large_collections(lab: Lab) -> None:
    """instructions for a command on a collection of 100k elements, and on one of 10M"""
    sizes = [lab.rows(size) for size in SIZES]
    rows = []
    for filling, commands in COLLECTIONS.items():
        counts = [count_on_collection(lab, filling, size) for size in sizes]
        for command, small, large in zip(commands, *counts, strict=True):
            rows.append([command.split()[0], f"{small:,.0f}", f"{large:,.0f}", *Target(at_most=2).judge(large / small)])
    heading = ["Command", *(f"{count(size)} elements" for size in sizes), "Ratio", "Target"]
    lab.report("Instructions on one collection", heading, rows, f"{COUNTED} The load is 8x128.")
