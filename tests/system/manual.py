"""Follows a page of the manual as a reader would. docs/internals/testing.md says how its blocks are marked."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from harness import BUILD, ROOT, run, wait_until

DOCS = ROOT / "docs"
BLOCK = re.compile(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def as_pattern(shown):
    return ".*".join(map(re.escape, shown.strip().split("...")))


class Shell:
    """A reader's terminal. Each command's output goes to a file of its own, where a server's keeps arriving."""

    def __init__(self, prefix, folder, env):
        self.transcripts = folder / "transcripts"
        self.transcripts.mkdir()
        self.count = 0
        # All that the page starts ends with its process namespace.
        apart = [*prefix, "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        if run(*apart, "true", status=None).returncode:
            pytest.skip("process namespaces are not allowed here")
        self.process = subprocess.Popen(
            [*apart, "bash"], stdin=subprocess.PIPE, text=True, cwd=folder / "home", env=env
        )
        # With job control, a command in the background doesn't ignore SIGINT.
        self.type("set -m -o pipefail")

    def type(self, command):
        """Returns the exit status, and the file that has the output."""
        self.count += 1
        output, status = (self.transcripts / f"{self.count}.{kind}" for kind in ("output", "status"))
        print(f"{{ {command}\n}} </dev/null >{output} 2>&1; echo $? >{status}", file=self.process.stdin, flush=True)
        return int(wait_until(lambda: status.exists() and status.read_text(), f"the end of {command}")), output

    def start(self, command, shown):
        _, output = self.type(command)
        with suppress(AssertionError):
            wait_until(lambda: re.search(as_pattern(shown), output.read_text(), re.DOTALL))
        assert re.search(as_pattern(shown), output.read_text(), re.DOTALL), f"{command}\n{output.read_text()}"
        return output

    def run(self, command, shown):
        if command.endswith("&"):
            self.start(command, shown)
            return
        if "^C\n" in shown:
            output = self.start(f"{command} &", shown.partition("^C\n")[0])
            status, _ = self.type("kill -INT $!; wait $!")
            assert status == 0, f"{command}\nended with status {status}, and printed:\n{output.read_text()}"
            shown = shown.replace("\n^C\n", "")
        else:
            status, output = self.type(command)
        printed = output.read_text()
        as_shown = re.fullmatch(as_pattern(shown), printed.strip(), re.DOTALL) if shown else status == 0
        assert as_shown, f"{command}\nended with status {status}, and printed:\n{printed}"

    def close(self):
        self.process.kill()
        self.process.communicate()


def follow(page, folder, in_own_network, **variables):
    """The page has a network of its own, so it can use the ports that it names."""
    home = folder / "home"
    home.mkdir()
    for name, target in {"build": BUILD, "scripts": ROOT / "scripts", "conf": ROOT / "conf"}.items():
        (home / name).symlink_to(target)
    variables |= {
        "PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "BATON_BUILD": BUILD,
        "FAKETTY": 1,  # redis-cli prints as on a terminal
        # libbaton is found as if it were installed.
        "CPATH": ROOT / "include",
        "LIBRARY_PATH": BUILD,
        "LD_LIBRARY_PATH": BUILD,
    }
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    shell = Shell(in_own_network("ip link set lo up"), folder, env)
    try:
        for language, name, text in BLOCK.findall(page.read_text()):
            if name:
                (home / name).write_text(text)
            elif language == "console":
                assert text.startswith("$ "), text
                for command, shown in STEP.findall(text):
                    shell.run(command, shown)
    finally:
        shell.close()
