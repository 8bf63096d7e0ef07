"""Machines that are network namespaces on one bridge, each with a node. Three have a member of etcd too.

The bridge is in this process's own namespace, which scripts/check-failover.sh makes for it.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from native import NativeClient

NODE_PORT, ETCD_PORT, ETCD_PEER_PORT = 7186, 2379, 2380
CLUSTER_NAME = "disturbed"
LAYOUTS_OF_A_GROUP = ["single", "wide", "single"]
PASSWORD = secrets.token_hex(16)
FILTER = "table inet cuts { chain arriving { type filter hook input priority 0; }; }"


def run(*command):
    subprocess.run([str(word) for word in command], check=True)


class Program:
    def __init__(self, log, command):
        self.log = log
        self.command = [str(word) for word in command]
        self.process = None
        self.was_killed = True

    def revive(self):
        """Starts it, or lets it go on. One that has ended by itself is a failure."""
        if self.was_killed:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
            self.was_killed = False
        assert self.process.poll() is None, f"it stopped with status {self.process.returncode}; see {self.log}"
        self.process.send_signal(signal.SIGCONT)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def kill(self):
        assert self.was_killed or self.process.poll() is None, f"it stopped by itself; see {self.log}"
        self.process.kill()
        self.process.wait()
        self.was_killed = True


class Machine:
    def __init__(self, number, folder):
        self.name = f"m{number}"
        self.group = number // len(LAYOUTS_OF_A_GROUP)
        self.etcd = None
        self.host = f"10.0.0.{number + 1}"
        self.address = f"{self.host}:{NODE_PORT}"
        self.folder = folder / self.name
        self.folder.mkdir()
        holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        namespace = f"/proc/{holder.pid}/ns/net"
        while os.readlink(namespace) == os.readlink("/proc/self/ns/net"):
            time.sleep(0.01)
        self.inside = ["nsenter", f"--net={namespace}"]
        run("ip", "link", "add", "name", self.name, "type", "veth", "peer", "name", "eth0", "netns", holder.pid)
        run("ip", "link", "set", self.name, "master", "switch", "up")
        run(*self.inside, "ip", "address", "add", f"{self.host}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            run(*self.inside, "ip", "link", "set", device, "up")
        run(*self.inside, "nft", FILTER)

    def install_etcd(self, etcd, arbiters):
        client, peer = (f"http://{self.host}:{port}" for port in (ETCD_PORT, ETCD_PEER_PORT))
        members = ",".join(f"{other.name}=http://{other.host}:{ETCD_PEER_PORT}" for other in arbiters)
        flags = ["--name", self.name, "--data-dir", self.folder / "etcd", "--initial-cluster", members]
        flags += ["--listen-client-urls", client, "--advertise-client-urls", client]
        flags += ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--pre-vote"]
        self.etcd = Program(self.folder / "etcd.log", [*self.inside, etcd, *flags])

    def install_node(self, batond, layout, arbiters, *, is_sharded):
        settings = {
            "Arbiter": ",".join(f"http://{other.host}:{ETCD_PORT}" for other in arbiters),
            "ClusterName": CLUSTER_NAME,
            "NodeGroup": self.group,
            "Sharded": str(is_sharded).lower(),
            "BindAddress": self.host,
            "PasswordFile": self.folder.parent / "password",
            "ClusterSecretFile": self.folder.parent / "secret",
            "DataMemory": "256M",
        }
        flags = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
        flags += ["--data-dir", self.folder / "data", "--thread-config", layout]
        self.node = Program(self.folder / "node.log", [*self.inside, batond, *flags])

    def connect(self):
        return socket.create_connection((self.host, NODE_PORT), timeout=0.3)

    def native(self, _password=None):
        """With this, the system tests' helpers take a machine for a node."""
        return NativeClient(self, PASSWORD.encode())

    def wipe(self):
        self.node.kill()
        shutil.rmtree(self.folder / "data")

    def ignore(self, other, port=None):
        """Drops what arrives from `other`: everything, or what goes to or comes from that port."""
        for only in [f"tcp sport {port}", f"tcp dport {port}"] if port else [""]:
            run(*self.inside, "nft", f"add rule inet cuts arriving ip saddr {other.host} {only} drop")

    def heal(self):
        run(*self.inside, "nft", "flush chain inet cuts arriving")
        if self.etcd:
            self.etcd.revive()
        self.node.revive()


def build_machines(folder: Path, etcd, batond, group_count):
    run("ip", "link", "add", "name", "switch", "type", "bridge")
    run("ip", "address", "add", "10.0.0.254/24", "dev", "switch")
    run("ip", "link", "set", "switch", "up")
    for name, text in (("password", PASSWORD), ("secret", secrets.token_hex(32))):
        (folder / name).touch(0o600)
        (folder / name).write_text(text)
    layouts = LAYOUTS_OF_A_GROUP * group_count
    machines = [Machine(number, folder) for number in range(len(layouts))]
    arbiters = machines[::group_count]
    for machine in arbiters:
        machine.install_etcd(etcd, arbiters)
    for machine, layout in zip(machines, layouts, strict=True):
        machine.install_node(batond, layout, arbiters, is_sharded=group_count > 1)
    return machines
