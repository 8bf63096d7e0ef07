"""Disturbs groups of three at random until enough failovers have happened, and writes the clients' history."""

import argparse
import collections
import json
import random
import subprocess
import time
from contextlib import nullcontext, suppress
from pathlib import Path

import redis
from redis.exceptions import MovedError

from clients import Clients, connect
from machines import ETCD_PORT, NODE_PORT, build_machines
from moves import Mover

PATIENCE_SECONDS = 120


class Group:
    """What a fault is aimed at. Its primary is the one that it had when it was last whole."""

    def __init__(self, number, machines):
        self.members = [machine for machine in machines if machine.group == number]
        self.strangers = [machine for machine in machines if machine.group != number]
        self.arbiters = [machine for machine in machines if machine.etcd]
        self.primary = self.term = None

    @property
    def backups(self):
        return [machine for machine in self.members if machine != self.primary]

    def await_primary(self, copies):
        """Once that many nodes are in sync, returns whether the primary is on another machine."""
        former = self.primary
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for machine in self.members:
                machine.node.revive()
                with suppress(redis.RedisError), connect(machine, 0.5) as client:
                    info = client.info("replication")
                    online = [each for each in info.values() if isinstance(each, dict) and each["state"] == "online"]
                    if info["role"] == "master" and min(info["in_sync"], 1 + len(online)) >= copies:
                        with suppress(MovedError):
                            client.delete("never there")
                        self.primary, self.term = machine, info["term"]
                        return machine != former
            time.sleep(0.05)
        raise AssertionError(f"the group did not mend itself in {PATIENCE_SECONDS} s")

    def await_all(self):
        self.await_primary(len(self.members))


def cut(machine, others):
    for other in others:
        machine.ignore(other)
        other.ignore(machine)


def kill_the_primary(group):
    group.primary.node.kill()


def pause_the_primary(group):
    group.primary.node.pause()


def wipe_the_primary(group):
    group.primary.wipe()


def cut_the_primary_off(group):
    """It still reaches another group, so it may go on with a move after it has been deposed."""
    cut(group.primary, group.backups)


def let_the_primary_hear_nothing(group):
    for machine in (*group.backups, *group.strangers):
        group.primary.ignore(machine)


def let_nobody_hear_the_primary(group):
    for machine in (*group.backups, *group.strangers):
        machine.ignore(group.primary)


def cut_one_link(group):
    """Both still reach etcd, and race there."""
    random.choice(group.backups).ignore(group.primary, NODE_PORT)


def cut_the_primary_from_etcd(group):
    for machine in group.arbiters:
        group.primary.ignore(machine, ETCD_PORT)


def cut_the_primary_from_the_other_group(group):
    cut(group.primary, group.strangers)


def kill_a_backup(group):
    random.choice(group.backups).node.kill()


def pause_a_backup(group):
    random.choice(group.backups).node.pause()


def wipe_a_backup(group):
    random.choice(group.backups).wipe()


def kill_a_member_of_etcd(group):
    random.choice(group.arbiters).etcd.kill()


def pause_etcd(group):
    """Swaps that are on their way land late."""
    for machine in group.arbiters:
        machine.etcd.pause()


def kill_everything(group):
    for machine in (*group.members, *group.strangers):
        machine.node.kill()
    for machine in group.arbiters:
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


class Disturber:
    def __init__(self, machines, group_count, baton):
        self.machines = machines
        self.baton = baton
        self.faults = collections.Counter()
        self.failovers = self.failovers_in_a_move = 0
        self.groups = [Group(number, machines) for number in range(group_count)]
        for machine in self.groups[0].arbiters:
            machine.etcd.revive()
        # They start one after another, so that the first gets the slots.
        for group in self.groups:
            group.await_all()
        self.mover = Mover(machines, self.groups[0].primary) if group_count > 1 else None
        self.beside = [*BESIDE, self.switch_over, *([cut_the_primary_from_the_other_group] if self.mover else [])]

    def switch_over(self, group):
        """It may be refused, or be cut short by the next fault."""
        password = ["--password-file", group.primary.folder.parent / "password"]
        command = [self.baton, "cluster", "switchover", "--host", group.primary.host, "--timeout", "1", *password]
        subprocess.run(command, capture_output=True, check=False)

    def draw_faults(self):
        """Pairs of a fault and a group. The primaries of all groups may fail in one round."""
        if random.random() < 0.1:
            group = random.choice(self.groups)
            group.await_all()
            return [(random.choice(WIPES), group)]
        struck = self.groups if random.random() < 0.3 else [random.choice(self.groups)]
        faults = [(random.choice(AT_THE_PRIMARY), group) for group in struck]
        faults += [(fault, random.choice(self.groups)) for fault in random.sample(self.beside, random.randrange(3))]
        return random.sample(faults, len(faults))

    def play_round(self):
        faults = self.draw_faults()
        names = (f"{fault.__name__} ({group.primary.name}, term {group.term})" for fault, group in faults)
        print(time.strftime("%T"), *names)
        hit_in_a_move = set()
        for fault, group in faults:
            with self.mover.aiming() if self.mover else nullcontext() as shot:
                fault(group)
            if shot and shot.has_hit and fault in (*AT_THE_PRIMARY, wipe_the_primary):
                hit_in_a_move.add(group)
            self.faults[fault.__name__] += 1
            time.sleep(random.choice((0, random.uniform(0, 1.3))))
        time.sleep(random.uniform(0.8, 2.5))
        for machine in self.machines:
            machine.heal()
        for group in self.groups:
            if group.await_primary(random.randint(2, len(group.members))) and (self.switch_over, group) not in faults:
                self.failovers += 1
                self.failovers_in_a_move += group in hit_in_a_move


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("folder", "etcd", "batond", "baton"):
        parser.add_argument(name, type=Path)
    for name in ("groups", "failovers"):
        parser.add_argument(name, type=int)
    options = parser.parse_args()

    machines = build_machines(options.folder, options.etcd, options.batond, options.groups)
    disturber = Disturber(machines, options.groups, options.baton)
    groups = disturber.groups
    clients = Clients(machines)
    while disturber.failovers < options.failovers:
        disturber.play_round()
    for group in groups:
        group.await_all()
    terms = sum(group.term for group in groups)
    print(f"{disturber.failovers} failovers to another machine, in {terms} terms:", dict(disturber.faults))
    if disturber.mover:
        moves = disturber.mover.finish([group.primary for group in groups])
        print(f"{moves['done']} moves were done, and {moves['undone']} undone")
        print(f"At least {disturber.failovers_in_a_move} of the failovers came of a fault that hit an open move")
        assert moves["done"], "no slot has moved"
    history = clients.finish(groups[0].primary)
    (options.folder / "history.json").write_text(json.dumps([vars(operation) for operation in history]))


if __name__ == "__main__":
    main()
