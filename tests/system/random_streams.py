"""Seeded commands on streams. Redis 7.2 is the measure: what other releases do otherwise is left out for them."""

from random_commands import KEYS, RandomCommands
from resp_client import Typed, as_dict, is_error

MOST = 2**64 - 1
GROUPS = ["h", "streams", b"\x00\r\n", ""]
CONSUMERS = ["alice", "alice", "bob", "streams", "", "c" * 200]
ODD_IDS = [0, "0-0", "0-1", "-", "+", "$", ">", "*", "", "x", "1-", "-1", "1-x", "1-2-3", "5-*", "007-+1", " 5"]
ODD_IDS += [MOST, f"{MOST}-{MOST}", f"{MOST}-{MOST - 1}", f"1-{MOST}", MOST + 1, "0" * 130, "1-2-*", "-*", "("]
# An entry is either fresh or this idle, so both servers agree on whether half as much has passed.
LONG_IDLE_MS = 10**7
FUTURE_MS = 10**14

TIMES = {b"idle", b"inactive", b"seen-time", b"active-time"}
INTERNALS = {b"radix-tree-keys", b"radix-tree-nodes"}
UNLIKE_IN_7_0 = {b"inactive", b"active-time", b"entries-read", b"lag"}
UNLIKE_IN_8 = {b"idmp-duration", b"idmp-maxsize", b"pids-tracked", b"iids-tracked", b"iids-added", b"iids-duplicates"}
UNLIKE_IN_8 |= {b"nacked-count", b"entries-read", b"lag"}


class Time:
    """Equal to one that is near."""

    __hash__ = None

    def __init__(self, ms):
        self.ms = ms

    def __eq__(self, other):
        return (self.ms < 0) == (other.ms < 0) and abs(self.ms - other.ms) < LONG_IDLE_MS / 10


def with_times(pending):
    return [[*entry[:-2], Time(entry[-2]), entry[-1]] for entry in pending]


class RandomStreams(RandomCommands):
    OWN_SHARE = 0.93

    def __init__(self, seed, peer_version):
        super().__init__(seed, peer_version)
        self.ms = 10
        self.is_old, self.is_new = peer_version < (7, 2), peer_version > (7, 2)
        self.ignored = INTERNALS | (UNLIKE_IN_7_0 if self.is_old else UNLIKE_IN_8 if self.is_new else set())

    def stream(self):
        return self.pick(KEYS[:2] if self.chance(0.93) else KEYS)

    def group(self):
        return "g" if self.chance(0.8) else self.pick(GROUPS)

    def consumer(self):
        return self.pick(CONSUMERS)

    def maybe(self, *words, probability=0.3):
        return list(words) if self.chance(probability) else []

    def count(self):
        return self.integer() if self.chance(0.1) else self.pick([1, 2, 3, 10, 120])

    def id(self):
        if self.chance(0.05):
            return self.pick(ODD_IDS)
        ms = max(self.ms - self.random.randrange(self.pick([4, 12, 60])), 0)
        return ms if self.chance(0.3) else f"{ms}-{self.pick([0, 0, 0, 1, 2, 99, 100])}"

    def end(self, extreme):
        return extreme if self.chance(0.5) else self.pick(["", "", "("]) + str(self.id())

    def new_id(self):
        self.ms += self.chance(0.4)
        if self.chance(0.05):
            may_end = self.chance(0.1) and not self.is_old
            return self.pick([odd for odd in ODD_IDS if odd != "*" and (may_end or str(MOST) not in str(odd))])
        return self.pick([f"{self.ms}-*", f"{self.ms}-*", f"{self.ms}-*", self.ms, f"{self.ms}-2"])

    def fields(self):
        return ["job", self.value(), "n", 1] if self.chance(0.6) else self.pairs(self.field)

    def trimming(self):
        """Where chunks end is a server's own affair, so "~" comes only where that makes no difference."""
        return self.pick(
            [
                lambda: ["MAXLEN", *self.maybe("="), self.pick([0, 3, 30, 150, 150, 400, -1, "x"])],
                lambda: ["minid", *self.maybe("="), self.id()],
                lambda: ["MAXLEN", "~", self.pick([0, 10**6, 10**6]), *self.maybe("LIMIT", self.pick([0, -1, "x"]))],
                lambda: ["MINID", "~", 0, "limit", 5],
                lambda: self.pick([["LIMIT", 1], ["LIMIT", 0], ["MAXLEN", 9, "LIMIT", 1], ["MAXLEN", 9, "MINID", 1]]),
                lambda: self.pick([["MAXLEN", "~"], ["MAXLEN"], ["x", "y"]]),
            ]
        )()

    def xadd(self):
        options = [*self.maybe("NOMKSTREAM", probability=0.1), *(self.trimming() if self.chance(0.07) else [])]
        return ["XADD", self.stream(), *options, self.new_id(), *self.fields()]

    def xsetid(self):
        added = self.maybe("ENTRIESADDED", self.pick([0, 5, 1000, -1, "x"]))
        # Redis 7.0 lets it fall below a deleted id.
        self.ms += self.is_old
        last = f"{self.ms}-200" if self.is_old else self.id()
        return ["XSETID", self.stream(), last, *added, *self.maybe("maxdeletedid", self.id())]

    def entry_command(self):
        count = self.maybe("COUNT", self.count())
        return self.pick(
            [
                lambda: ["XLEN", self.stream()],
                lambda: ["XRANGE", self.stream(), self.end("-"), self.end("+"), *count],
                lambda: ["XREVRANGE", self.stream(), self.end("+"), self.end("-"), *count],
                lambda: ["XDEL", self.stream(), *self.some(self.id)],
                lambda: ["XTRIM", self.stream(), *self.trimming()] if self.chance(0.4) else self.xsetid(),
                lambda: ["XREAD", *self.read_options(), *self.sources("$")],
            ]
        )()

    def read_options(self):
        odd = self.pick([["BLOCK", -1], ["BLOCK", "1.5"], ["NOACK"], ["GROUP", "g", "alice"], ["x"]])
        block = self.maybe("BLOCK", 1, probability=0.05)
        return [*self.maybe("COUNT", self.count(), probability=0.7), *block, *self.maybe(*odd, probability=0.1)]

    def sources(self, usual_id):
        streams = self.some(self.stream, self.pick([1, 1, 3]))
        ids = [usual_id if self.chance(0.6) else self.id() for _ in streams]
        return ["STREAMS", *streams, *("x" if each == "+" and self.is_new else each for each in ids)]

    def xreadgroup(self):
        group = self.maybe("GROUP", self.group(), self.consumer(), probability=0.98)
        return ["XREADGROUP", *group, *self.read_options(), *self.sources(">")]

    def xgroup(self):
        target = [self.stream(), self.group()]
        start = [self.pick([0, "$", self.id()]), *self.maybe("ENTRIESREAD", self.pick([0, 3, 500, -1, -2, "x"]))]
        return self.pick(
            [
                ["XGROUP", "CREATE", *target, *start, *self.maybe("MKSTREAM")],
                ["XGROUP", "create", *target, *start, *["mkstream"] * self.pick([1, 1, 2, 4])],
                ["XGROUP", "SETID", *target, *start, *self.maybe("ENTRIESREAD", 1, probability=0.1)],
                ["XGROUP", self.pick(["CREATECONSUMER", "DELCONSUMER"]), *target, self.consumer()],
                ["XGROUP", self.pick(["DESTROY", "nosuch", "CREATE"]), *target],
            ]
        )

    def least_idle(self):
        return self.pick([0, 0, 0, -5, LONG_IDLE_MS // 2, LONG_IDLE_MS // 2, "x"])

    def xclaim(self):
        choices = [["FORCE"], ["force"], ["JUSTID"], ["IDLE", LONG_IDLE_MS], ["IDLE", self.pick([-9, 2**62, "x"])]]
        choices += [["TIME", self.pick([5, -5, FUTURE_MS, "x"])], ["RETRYCOUNT", self.pick([0, 7, -1, "x"])]]
        choices += [["LASTID", self.id()], [], []]
        options = [word for option in self.some(lambda: self.pick(choices), 3) for word in option]
        target = [self.stream(), self.group(), self.consumer()]
        return ["XCLAIM", *target, self.least_idle(), *self.some(self.id, 8), *options]

    def pending_command(self):
        target = [self.stream(), self.group()]
        span = [self.end("-"), self.end("+"), self.count(), *self.maybe(self.consumer())]
        sweep = [self.least_idle(), self.end("-"), *self.maybe("COUNT", self.pick([1, 2, 500, 0, "x", 2**62]))]
        return self.pick(
            [
                ["XACK", *target, *self.some(self.id, 8)],
                ["XPENDING", *target],
                ["XPENDING", *target, *self.maybe("IDLE", self.least_idle()), *span],
                ["XAUTOCLAIM", *target, self.consumer(), *sweep, *self.maybe("JUSTID")],
                self.xclaim(),
            ]
        )

    def xinfo(self):
        full = ["full", *self.maybe(self.pick(["COUNT", "COUNT", "x"]), self.pick([0, 1, 3, -1, "x"]), probability=0.6)]
        return self.pick(
            [
                ["XINFO", "STREAM", self.stream(), *self.maybe(*full, probability=0.6)],
                ["XINFO", "GROUPS", self.stream()],
                ["XINFO", "CONSUMERS", self.stream(), self.group()],
            ]
        )

    def own_command(self):
        makers = [self.xadd, self.entry_command, self.xreadgroup, self.xgroup, self.pending_command, self.xinfo]
        return self.random.choices(makers, [5, 4, 3, 2, 5, 2])[0]()

    def sequence(self):
        stream = self.stream()
        if self.chance(0.02):
            return [["XGROUP", "CREATE", stream, "g", 0, "MKSTREAM"]]
        if self.chance(0.98):
            return super().sequence()
        self.ms += 1
        threshold = self.pick([["MAXLEN", 120], ["MINID", self.ms - 20]])
        return self.pick(
            [
                [["XADD", stream, f"{self.ms}-*", "n", n] for n in range(self.pick([30, 250]))],
                [["XTRIM", stream, threshold[0], "~", threshold[1]], ["xtrim", stream, *threshold]],
                [["DEL", stream], ["XGROUP", "CREATE", stream, "g", 0, "MKSTREAM"]],
                [["XADD", "c", f"{FUTURE_MS}-{MOST}", "a", 1], ["XADD", "c", "*", "a", 2], ["DEL", "c"]],
            ]
        )

    def survey(self, key):
        return [*super().survey(key), ["XINFO", "STREAM", key, "FULL", "COUNT", 0]]

    def description(self, reply):
        """One of XINFO's maps, ready to be compared."""
        described = {name: value for name, value in as_dict(reply).items() if name not in self.ignored}
        for name, value in described.items():
            if name in TIMES:
                described[name] = Time(value)
            elif name == b"pending" and isinstance(value, list):
                described[name] = with_times(value)
            elif name == b"groups" and isinstance(value, list):
                described[name] = [self.description(group) for group in value]
            elif name == b"consumers":
                described[name] = self.consumers(value)
        return type(reply), list(described.items())

    def consumers(self, reply):
        """Redis 7.0 makes a consumer only when it gets an entry."""
        if isinstance(reply, int):
            return None if self.is_old else reply
        return [self.description(each) for each in reply if as_dict(each)[b"pending"] or not self.is_old]

    def comparable(self, command, reply):
        name, subcommand = [*command, None][:2]
        if isinstance(reply, Typed):
            return "unbalanced" if is_error(reply, "ERR Unbalanced") and (self.is_old or self.is_new) else reply
        if name == "XINFO" and subcommand == "CONSUMERS":
            return self.consumers(reply)
        if name == "XINFO":
            return [self.description(each) for each in ([reply] if subcommand == "STREAM" else reply)]
        if name == "XPENDING" and len(command) > 3:
            return with_times(reply)
        if name == "xtrim" or (name == "XTRIM" and "~" in command) or (subcommand == "CREATECONSUMER" and self.is_old):
            return type(reply)
        return reply

    def agree(self, command, ours, theirs):
        return super().agree(command, self.comparable(command, ours), self.comparable(command, theirs))
