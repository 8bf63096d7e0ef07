"""Seeded commands on lists, small and large."""

from random_commands import NOT_INTEGERS, RandomCommands

ELEMENTS = [b"", b"a", b"b", b"7", b"\x00\r\n\xff", b"m" * 127, b"n" * 128, b"o" * 600, b"p" * 4056, b"q" * 9000]
# Some of these are kept as numbers, and all must come back as they were given.
NUMBERS = [0, 9, 10, 255, 256, 65535, 2**24, 2**56 - 1, 2**56, 2**63 - 1, 2**63, -12, "012", "12 ", "1e3", "12\0"]
# Each ends at once, or nearly. A server may round a timeout up to its next tick, so few of these may pass.
TIMEOUTS = ["0.001", "1e-3", "x", "-1", "", "nan", " 1"]
# Redis 7.0 lets these overflow.
ENDLESS_TIMEOUTS = ["inf", "1e300", 2**63]
LEAST, MOST = -(2**63), 2**63 - 1


class RandomLists(RandomCommands):
    OWN_SHARE = 0.93

    def element(self):
        if self.chance(0.15):
            return self.pick(NUMBERS)
        return self.pick(ELEMENTS[:4] if self.chance(0.6) else ELEMENTS)

    def index(self):
        if self.chance(0.05):
            # Redis 7.2's LSET looks only at the low 32 bits.
            return self.pick([*NOT_INTEGERS, 2**62 + 2**30, -(2**62) - 2**30])
        return self.random.randint(-6, 6) if self.chance(0.7) else self.random.randint(-3000, 3000)

    def count(self):
        if self.chance(0.05):
            return self.pick([MOST, -MOST, MOST + 1, "", LEAST if self.peer_version == (7, 2) else "1.0"])
        return self.pick([0, 1, 2, 3, 40, 700, -1, -2, "x"])

    def end(self):
        return self.pick(["LEFT", "right", "Left", "RIGHT"] * 5 + ["up"])

    def multi_pop_arguments(self):
        keys = self.some(self.key, 3)
        count = len(keys) if self.chance(0.9) else self.pick([0, -1, "x", len(keys) + 1, 2**40])
        options = self.pick([[], [], ["COUNT", self.count()], ["count"], ["COUNT", 1, "COUNT", 1], ["x", 1]])
        return [count, *keys, self.end(), *options]

    def position_options(self):
        return [word for _ in range(self.pick([0, 1, 2, 3])) for word in self.position_option()]

    def position_option(self):
        return [self.pick(["RANK", "count", "MAXLEN"] * 5 + ["x"]), self.count()]

    def blocking_command(self):
        timeout = self.pick(TIMEOUTS + (ENDLESS_TIMEOUTS if self.peer_version >= (7, 2) else []))
        return self.pick(
            [
                [self.pick(["BLPOP", "BRPOP"]), *self.some(self.key), timeout],
                ["BLMPOP", timeout, *self.multi_pop_arguments()],
                ["BLMOVE", self.key(), self.key(), self.end(), self.end(), timeout],
                ["BRPOPLPUSH", self.key(), self.key(), timeout],
            ]
        )

    def own_command(self):
        if self.chance(0.02):
            return [self.pick(["LPUSH", "RPUSH"]), self.key(), *(b"e%d" % (i % 9) for i in range(1500))]
        if self.chance(0.04):
            return self.blocking_command()
        return self.pick(
            [
                lambda: [self.pick(["LPUSH", "RPUSH"]), self.key(), *self.some(self.element, 6)],
                lambda: [self.pick(["LPUSH", "RPUSH", "LPUSHX", "RPUSHX"]), self.key(), self.element()],
                lambda: [self.pick(["LPOP", "RPOP"]), self.key(), *self.pick([[], [], [self.count()]])],
                lambda: ["LLEN", self.key()],
                lambda: ["LINDEX", self.key(), self.index()],
                lambda: ["LRANGE", self.key(), self.index(), self.index()],
                lambda: ["LTRIM", self.key(), *self.pick([[1, -2], [0, 900], [self.index(), self.index()]])],
                lambda: ["LSET", self.key(), self.index(), self.element()],
                lambda: ["LINSERT", self.key(), self.pick(["BEFORE", "after", "x"]), self.pivot(), self.element()],
                lambda: ["LREM", self.key(), self.count(), self.pivot()],
                lambda: ["LPOS", self.key(), self.pivot(), *self.position_options()],
                lambda: ["LMPOP", *self.multi_pop_arguments()],
                lambda: ["LMOVE", self.key(), self.key(), self.end(), self.end()],
                lambda: ["RPOPLPUSH", self.key(), self.key()],
            ]
        )()

    def pivot(self):
        return self.element() if self.chance(0.7) else b"e%d" % self.random.randrange(9)

    def sequence(self):
        if self.chance(0.99):
            return super().sequence()
        key = self.key()
        endless = [["BLPOP", key, 0], ["BLMPOP", 0, 1, key, "RIGHT"], ["BRPOPLPUSH", key, self.key(), 0]]
        # These fill the gap between two chunks, until their neighbours must be written anew.
        crowding = [["LINSERT", key, self.pick(["BEFORE", "AFTER"]), "pivot", b"%2100d" % i] for i in range(30)]
        return self.pick([[["MULTI"], *endless, ["EXEC"]], [["RPUSH", key, "pivot", b"z" * 5000], *crowding]])

    def survey(self, key):
        return [*super().survey(key), ["LRANGE", key, 0, -1]]
