"""Seeded Redis commands, right and wrong, on which Redis 7, Redis 8 and Valkey all agree."""

import random

KEYS = [b"a", b"b", b"c", b"", b"n:1", b"n:2", b"\x00\xff\r\n", b"k" * 300, b"{t}1", b"x{t}2", b"{a}", b"{}t"]
DATABASES = [0, 1, 15]
FIELDS = [b"f", b"g", b"h", b"", b"\x00\r\n\x80", b"n" * 200, *(b"w%d" % i for i in range(3))]
INTEGERS = [0, 1, -1, 7, -40, 2**31, 2**63 - 1, -(2**63)]
NOT_INTEGERS = ["", "x", "1.5", " 1", "01", "+1", "-0", 2**63]
FLOATS = ["1", "-2.5", "0.1", "1e3", "3.0e-5", "0x10", "1e300", "inf", "nan", "", " 1", "1 ", "x"]
PATTERNS = ["*", "?", "n:*", "[a-b]", "[^a]", "*[12]", "k*k", "\\a", "[", b"\x00*", "", "*{t}?"]

# Two servers never run a command at the same instant, so deadlines that are relative lie at least this far apart.
DEADLINE_SPACING_SECONDS = 1000
FAR_FUTURE_SECONDS = 10**10


def times_agree(name, ours, theirs):
    """A deadline that was given as an absolute time must come back exactly."""
    unit = 1000 if name.startswith("P") else 1
    if theirs < 0 or (name.endswith("TIME") and theirs >= FAR_FUTURE_SECONDS * unit):
        return ours == theirs
    return abs(ours - theirs) < DEADLINE_SPACING_SECONDS * unit / 2


class RandomCommands:
    """Strings, hashes and keys. Another family replaces own_command(), and extends survey() and agree()."""

    OWN_SHARE = 0.3

    def __init__(self, seed, peer_version):
        self.peer_version = peer_version
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.unused_lifetimes = self.random.sample(range(1, 100_000), 20_000)

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, make, most=4):
        return [make() for _ in range(self.random.randint(1, most))]

    def key(self):
        return self.pick(KEYS)

    def field(self):
        return self.pick(FIELDS)

    def integer(self):
        return self.pick(NOT_INTEGERS if self.chance(0.1) else INTEGERS)

    def value(self):
        return self.integer() if self.chance(0.5) else self.random.randbytes(self.pick([0, 3, 20, 130, 130, 9000]))

    def offset(self):
        return self.pick([0, 1, 2, 19, 200, 20_000, -1, -2, -150, "x"])

    def database(self):
        return self.pick(DATABASES if self.chance(0.9) else [16, -1, "x"])

    def copy_options(self):
        return self.pick([[], [], ["REPLACE"], ["db", self.database()], ["DB", 1, "replace"], ["DB"], ["x"]])

    def pairs(self, make_name):
        return [word for name in self.some(make_name) for word in (name, self.value())]

    def time(self, *, in_ms, absolute):
        if self.chance(0.15):
            return self.pick([0, -1, "x", "", 2**63 - 1 if not (in_ms and absolute) else -5])
        if absolute:
            seconds = self.pick([1, FAR_FUTURE_SECONDS, FAR_FUTURE_SECONDS + 1])
            return seconds * 1000 + self.pick([0, 499, 500]) if in_ms else seconds
        return self.unused_lifetimes.pop() * DEADLINE_SPACING_SECONDS * (1000 if in_ms else 1)

    def expiry_option(self):
        name = self.pick(["EX", "px", "EXAT", "PxAt"])
        return [name, self.time(in_ms=name[0] in "pP", absolute=len(name) == 4)]

    def options(self, words):
        groups = [self.expiry_option() if self.chance(0.4) else [self.pick(words)] for _ in range(3)]
        return [word for group in groups[: self.pick([0, 1, 1, 2, 3])] for word in group]

    def string_command(self):
        return self.pick(
            [
                lambda: ["SET", self.key(), self.value(), *self.options(["NX", "xx", "GET", "KEEPTTL", "PERSIST"])],
                lambda: ["GETEX", self.key(), *self.pick([[], ["PERSIST"], ["NX"], ["EX", 9, "PX"], ["EXAT", 1]])],
                lambda: ["GETEX", self.key(), "PXAT", FAR_FUTURE_SECONDS * 1000],
                lambda: ["SETEX", self.key(), self.time(in_ms=False, absolute=False), self.value()],
                lambda: ["PSETEX", self.key(), self.time(in_ms=True, absolute=False), self.value()],
                lambda: [self.pick(["SET", "SETNX", "GETSET", "APPEND"]), self.key(), self.value()],
                lambda: [self.pick(["GET", "get", "GETDEL", "STRLEN", "INCR", "DECR"]), self.key()],
                lambda: [self.pick(["INCRBY", "DECRBY"]), self.key(), self.integer()],
                lambda: ["INCRBYFLOAT", self.key(), self.pick(FLOATS)],
                lambda: [self.pick(["GETRANGE", "SUBSTR"]), self.key(), self.offset(), self.offset()],
                lambda: ["SETRANGE", self.key(), self.offset(), self.value()],
                lambda: ["MGET", *self.some(self.key)],
                lambda: [self.pick(["MSET", "MSETNX"]), *self.pairs(self.key)],
            ]
        )()

    def key_command(self):
        return self.pick(
            [
                lambda: [self.pick(["DEL", "UNLINK", "EXISTS", "TOUCH"]), *self.some(self.key)],
                lambda: ["TYPE", self.key()],
                lambda: [self.pick(["RENAME", "RENAMENX"]), self.key(), self.key()],
                lambda: ["COPY", self.key(), self.key(), *self.copy_options()],
                lambda: ["MOVE", self.key(), self.database()],
                lambda: self.pick([["SWAPDB", self.database(), self.database()], ["RANDOMKEY"]]),
                lambda: ["MEMORY", "USAGE", self.key(), *self.pick([[], ["SAMPLES", self.pick([0, -1, "x"])], ["x"]])],
                lambda: ["KEYS", self.pick(PATTERNS)],
                lambda: ["ECHO", self.value()],
                lambda: self.pick([["PING"], ["PING", "x"], ["NOSUCH", "a", "b"]]),
                lambda: ["SELECT", self.pick(DATABASES if self.chance(0.8) else [16, -1, "x", 2**31])],
                lambda: [self.pick(["FLUSHALL", "FLUSHDB"]), *self.pick([[], ["async"], ["SYNC"], ["x"], ["y"]])],
            ]
        )()

    def deadline_command(self):
        if self.chance(0.6):
            return [self.pick(["TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME", "PERSIST"]), self.key()]
        name = self.pick(["EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"])
        conditions = self.some(lambda: self.pick(["NX", "XX", "GT", "lt", "ZZ"]), 2) if self.chance(0.6) else []
        return [name, self.key(), self.time(in_ms=name[0] == "P", absolute=name.endswith("AT")), *conditions]

    def hash_command(self):
        wide = [b"w%d" % i for i in range(self.pick([100, 300]))]
        if self.chance(0.03):
            return self.pick(
                [["HSET", self.key(), *(word for name in wide for word in (name, 1))], ["HDEL", self.key(), *wide]]
            )
        return self.pick(
            [
                lambda: [self.pick(["HSET", "HMSET"]), self.key(), *self.pairs(self.field)],
                lambda: ["HSETNX", self.key(), self.field(), self.value()],
                lambda: [self.pick(["HGET", "HEXISTS"]), self.key(), self.field()],
                lambda: [self.pick(["HMGET", "HDEL"]), self.key(), *self.some(self.field)],
                lambda: [self.pick(["HGETALL", "HKEYS", "HVALS", "HLEN"]), self.key()],
                lambda: ["HINCRBY", self.key(), self.field(), self.integer()],
            ]
        )()

    def own_command(self):
        return self.hash_command()

    def command(self):
        others = [self.string_command, self.string_command, self.key_command, self.deadline_command]
        command = self.own_command() if self.chance(self.OWN_SHARE) else self.pick(others)()
        if self.chance(0.03) and command[0] != "NOSUCH":
            return self.pick([command[:1], command[:2], [*command, "extra"]])
        return command

    def disturbance(self):
        """The servers differ on whether a SET with a deadline in the past touches a watched key that is absent."""
        command = self.command()
        return command[:3] if command[0] == "SET" and {"EXAT", "PxAt"} & set(command[3:]) else command

    def sequence(self):
        """One command, or a transaction and the commands that may disturb its WATCH."""
        if self.chance(0.9):
            return [self.command()] if self.chance(0.99) else [[self.pick(["EXEC", "DISCARD", "UNWATCH"])]]
        opening = [["WATCH", *self.some(self.key, 2)], self.disturbance()] if self.chance(0.4) else []
        body = self.some(self.command, 6) if self.chance(0.95) else self.pick([[], [["UNWATCH"]]])
        return [*opening, ["MULTI"], *body, ["EXEC" if self.chance(0.9) else "DISCARD"]]

    def pipeline(self):
        return [command for sequence in self.some(self.sequence, 30) for command in sequence]

    def survey(self, key):
        """The commands that show all that a key holds."""
        return [[name, key] for name in ("TYPE", "GET", "HGETALL", "PEXPIRETIME")]

    def agree(self, command, ours, theirs):
        name = command[0].upper()
        if isinstance(ours, int) and isinstance(theirs, int) and name.endswith(("TTL", "EXPIRETIME")):
            return times_agree(name, ours, theirs)
        if name in ("RANDOMKEY", "MEMORY") and isinstance(theirs, bytes | int):
            return type(ours) is type(theirs)
        if isinstance(ours, list) and isinstance(theirs, list):
            if name in ("KEYS", "HKEYS", "HVALS"):
                return sorted(ours) == sorted(theirs)
            if name == "HGETALL":
                return sorted(zip(ours[::2], ours[1::2], strict=True)) == sorted(
                    zip(theirs[::2], theirs[1::2], strict=True)
                )
        return ours == theirs
