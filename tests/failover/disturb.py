"""Disturbs a group of three at random until enough failovers have happened, and writes the clients' history."""

import argparse
import collections
import json
import random
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import redis

from clients import Clients, connect
from machines import ETCD_PORT, NODE_PORT, build_machines

PATIENCE_SECONDS = 120


def kill_the_primary(primary, _backups):
    primary.node.kill()


def pause_the_primary(primary, _backups):
    primary.node.pause()


def wipe_the_primary(primary, _backups):
    primary.wipe()


def cut_the_primary_off(primary, backups):
    for backup in backups:
        primary.ignore(backup)
        backup.ignore(primary)


def let_the_primary_hear_nothing(primary, backups):
    for backup in backups:
        primary.ignore(backup)


def let_nobody_hear_the_primary(primary, backups):
    for backup in backups:
        backup.ignore(primary)


def cut_one_link(primary, backups):
    """Both still reach etcd, and race there."""
    backups[0].ignore(primary, NODE_PORT)


def cut_the_primary_from_etcd(primary, backups):
    for machine in (primary, *backups):
        primary.ignore(machine, ETCD_PORT)


def kill_a_backup(_primary, backups):
    backups[0].node.kill()


def pause_a_backup(_primary, backups):
    backups[0].node.pause()


def wipe_a_backup(_primary, backups):
    backups[0].wipe()


def kill_a_member_of_etcd(primary, backups):
    random.choice([primary, *backups]).etcd.kill()


def pause_etcd(primary, backups):
    """Swaps that are on their way land late."""
    for machine in (primary, *backups):
        machine.etcd.pause()


def kill_everything(primary, backups):
    for machine in (primary, *backups):
        machine.node.kill()
        machine.etcd.kill()


# These need every node to be in sync, so that a copy is left; they only come first, and alone.
WIPES = [wipe_the_primary, wipe_a_backup]
AT_THE_PRIMARY = [
    kill_the_primary,
    pause_the_primary,
    cut_the_primary_off,
    let_the_primary_hear_nothing,
    let_nobody_hear_the_primary,
    cut_one_link,
]
BESIDE = [cut_the_primary_from_etcd, kill_a_backup, pause_a_backup, kill_a_member_of_etcd, pause_etcd, kill_everything]


def await_primary(machines, copies):
    """Returns the primary and its term, once that many nodes are in sync."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        for machine in machines:
            machine.node.revive()
            with suppress(redis.RedisError), connect(machine, 0.5) as client:
                info = client.info("replication")
                online = [each for each in info.values() if isinstance(each, dict) and each["state"] == "online"]
                if info["role"] == "master" and min(info["in_sync"], 1 + len(online)) >= copies:
                    client.delete("never there")
                    return machine, info["term"]
        time.sleep(0.05)
    raise AssertionError(f"the group did not mend itself in {PATIENCE_SECONDS} s")


class Disturber:
    def __init__(self, machines, baton):
        self.machines = machines
        self.baton = baton
        self.faults = collections.Counter()
        self.failovers = 0
        self.primary, self.term = await_primary(machines, len(machines))

    def switch_over(self, primary, _backups):
        """It may be refused, or be cut short by the next fault."""
        password = ["--password-file", primary.folder.parent / "password"]
        command = [self.baton, "cluster", "switchover", "--host", primary.host, "--timeout", "1", *password]
        subprocess.run(command, capture_output=True, check=False)

    def play_round(self):
        if random.random() < 0.1:
            self.await_primary(len(self.machines))
            faults = [random.choice(WIPES)]
        else:
            faults = [random.choice(AT_THE_PRIMARY), *random.sample([*BESIDE, self.switch_over], random.randrange(3))]
            random.shuffle(faults)
        print(time.strftime("%T"), f"term {self.term}, {self.primary.name}:", *(each.__name__ for each in faults))
        backups = [machine for machine in self.machines if machine != self.primary]
        for fault in faults:
            fault(self.primary, random.sample(backups, len(backups)))
            self.faults[fault.__name__] += 1
            time.sleep(random.choice((0, random.uniform(0, 1.3))))
        time.sleep(random.uniform(0.8, 2.5))
        for machine in self.machines:
            machine.heal()
        self.await_primary(random.randint(2, len(self.machines)), counts=self.switch_over not in faults)

    def await_primary(self, copies, *, counts=False):
        primary, self.term = await_primary(self.machines, copies)
        self.failovers += counts and primary != self.primary
        self.primary = primary


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "etcd", "batond", "baton"):
        parser.add_argument(name, type=Path)
    parser.add_argument("failovers", type=int)
    options = parser.parse_args()

    machines = build_machines(options.folder, options.etcd, options.batond, ["single", "wide", "single"])
    for machine in machines:
        machine.heal()
    disturber = Disturber(machines, options.baton)
    clients = Clients(machines)
    while disturber.failovers < options.failovers:
        disturber.play_round()
    disturber.await_primary(len(machines))
    history = clients.finish(disturber.primary)
    (options.folder / "history.json").write_text(json.dumps([vars(operation) for operation in history]))
    print(f"{disturber.failovers} failovers to another machine, in {disturber.term} terms:", dict(disturber.faults))


if __name__ == "__main__":
    main()
