"""Seeded commands on sets and sorted sets, and those on hashes that work alike."""

from random_commands import KEYS, PATTERNS, RandomCommands
from resp_client import Typed

TEXTS = [b"a", b"b", b"ab", b"k1", b"", b"\x00\xff\r\n", b"-00", b"01", b"m" * 100, b"m" * 300]
NUMBERS = [0, 1, 2, -1, 127, 128, -129, 70_000, 2**40, 2**63 - 1, -(2**63)]
COUNTS = [0, 1, 1, 2, 3, 20, 1000, -1, "x", ""]
# Their sums and products are exact, so every server writes them alike.
SCORES = [0, 1, 1, 2, 3, -1, -7, 1.5, -0.25, "2e3", "+4", "0x10", ".5", 100, 1_700_000_000, "inf", "-inf", "+inf"]
# Redis 7.0 writes these with 17 digits.
FRACTIONS = [0.1, -3.14159, 1234.5678, 1e-4, 1.5e-7, 1e17, 1e21, 2.5e100, 2**53 + 2, 2**63, 5e-324, 1700000000.123456]
NOT_SCORES = ["", "x", "nan", "1x", " 1", "1 ", "1e999", "--1"]


def plain(reply):
    return reply.value if isinstance(reply, Typed) else reply


def in_any_order(reply):
    return type(reply), getattr(reply, "kind", None), sorted(plain(reply), key=repr)


def without_negative_zero(reply):
    """Whether a real server keeps the sign of a score of 0 depends on its release and on the size of the key."""
    if isinstance(reply, list):
        return [without_negative_zero(each) for each in reply]
    if isinstance(reply, Typed):
        return Typed(reply.kind, without_negative_zero(reply.value))
    return b"0" if reply == b"-0" else reply


class RandomFields(RandomCommands):
    """Commands whose answer is left to chance are only compared by its size."""

    OWN_SHARE = 0.85

    def key(self):
        return self.pick(KEYS[:4] if self.chance(0.8) else KEYS)

    def maybe(self, *words, probability=0.5):
        return list(words) if self.chance(probability) else []

    def member(self):
        return self.pick(NUMBERS if self.chance(0.6) else TEXTS)

    def many_members(self):
        prefix = self.pick([b"", b"w"])
        return [b"%s%d" % (prefix, i) for i in range(self.pick([0, 50]), self.pick([100, 140, 600]))]

    def counted_keys(self):
        keys = self.some(self.key, 3)
        return [len(keys) if self.chance(0.9) else self.pick([0, -1, "x", 1, 9]), *keys]

    def scan(self, name):
        wrong = self.pick([["COUNT", 0], ["COUNT", "x"], ["MATCH"], ["x", "y"], ["TYPE", "set"]])
        options = [*self.maybe("match", self.pick(PATTERNS)), *self.maybe(*wrong, probability=0.1)]
        return [name, self.key(), 0 if self.chance(0.95) else "x", "COUNT", 100_000, *options]

    def random_pick(self, name, with_values):
        count = self.pick([*COUNTS, -5, 2**63 - 1] if self.chance(0.9) else [-(2**63), 2**62])
        if self.peer_version < (7, 2) and count == -(2**63):
            count = 1
        return [name, self.key(), *self.maybe(count, *self.maybe(with_values), probability=0.8)]

    def own_command(self):
        steps = [1, -3, 0.5, "1e3", "-2.25", "1e30", "x", "", "nan", " 1", *["inf"] * (self.peer_version >= (7, 2))]
        return self.pick(
            [
                self.hash_command,
                self.hash_command,
                lambda: ["HSTRLEN", self.key(), self.field()],
                lambda: ["HINCRBYFLOAT", self.key(), self.field(), self.pick(steps)],
                lambda: self.scan("HSCAN"),
                lambda: self.random_pick("HRANDFIELD", "withvalues"),
            ]
        )()

    def survey(self, key):
        return [*super().survey(key), ["SMEMBERS", key], ["ZRANGE", key, 0, -1, "WITHSCORES"]]

    def agree(self, command, ours, theirs):
        name = command[0].upper()
        if name.startswith(("Z", "BZ")):
            ours, theirs = without_negative_zero(ours), without_negative_zero(theirs)
        if type(ours) is not type(theirs):
            return False
        if "RAND" in name and isinstance(ours, bytes):
            return True
        if not isinstance(plain(ours), (list, set, frozenset)):
            return super().agree(command, ours, theirs)
        if "RAND" in name:
            return [type(each) for each in ours] == [type(each) for each in theirs]
        if name in ("HSCAN", "SSCAN", "ZSCAN"):
            width = 1 if name == "SSCAN" else 2
            pages = [sorted(page[i : i + width] for i in range(0, len(page), width)) for _, page in (ours, theirs)]
            return ours[0] == theirs[0] and pages[0] == pages[1]
        if name in ("SMEMBERS", "SUNION", "SINTER", "SDIFF", "SPOP"):
            return in_any_order(ours) == in_any_order(theirs)
        return super().agree(command, ours, theirs)


class RandomSets(RandomFields):
    def command(self):
        """A pop of only some members would part the two servers."""
        command = super().command()
        return [*command, 0] if command[0] == "SPOP" and len(command) == 2 else command

    def own_command(self):
        if self.chance(0.06):
            return [self.pick(["SADD", "SADD", "SREM"]), self.key(), *self.many_members()]
        return self.pick(
            [
                lambda: ["SADD", self.key(), *self.some(self.member)],
                lambda: ["SADD", self.key(), *self.some(lambda: self.pick(NUMBERS))],
                lambda: [self.pick(["SADD", "SREM", "SMISMEMBER"]), self.key(), *self.some(self.member)],
                lambda: ["SISMEMBER", self.key(), self.member()],
                lambda: [self.pick(["SCARD", "SMEMBERS"]), self.key()],
                lambda: ["SMOVE", self.key(), self.key(), self.member()],
                lambda: ["SPOP", self.key(), self.pick([0, 0, 100_000, -1, "x"])],
                lambda: [self.pick(["SUNION", "SINTER", "SDIFF"]), *self.some(self.key, 3)],
                lambda: [self.pick(["SUNION", "SINTER", "SDIFF"]) + "STORE", self.key(), *self.some(self.key, 3)],
                lambda: ["SINTERCARD", *self.counted_keys(), *self.maybe("limit", self.pick(COUNTS))],
                lambda: self.scan("SSCAN"),
                lambda: self.random_pick("SRANDMEMBER", "x"),
            ]
        )()


class RandomSortedSets(RandomFields):
    """A range of names is defined only where all scores are equal, so it has a key of its own."""

    LEX_KEY = b"lex"

    def command(self):
        command = super().command()
        return command[:3] if command[0] in ("ZRANK", "ZREVRANK") and self.peer_version < (7, 2) else command

    def scores(self):
        """Unlike 7.2, Redis 8.0 reads no hexadecimal score."""
        return [score for score in SCORES if score != "0x10" or self.peer_version != (8, 0)]

    def score(self):
        return self.pick(NOT_SCORES if self.chance(0.03) else self.scores())

    def rank(self):
        return self.pick([0, 0, 1, 2, 5, 70, 130, -1, -1, -2, -70, -1000] if self.chance(0.9) else [self.integer()])

    def score_end(self):
        return self.pick(["", "", "("]) + str(self.pick(["x", "nan", "1x"] if self.chance(0.03) else self.scores()))

    def name_end(self):
        if self.chance(0.3):
            return self.pick(["-", "-", "+", "+", "a", "", "+a"])
        return self.pick([b"[", b"("]) + self.pick([*TEXTS, b"1", b"w2", b"w77"])

    def limit(self):
        # Redis 8.0 takes a negative offset in a large set, where 7.2 finds nothing.
        offsets = [0, 0, 0, 1, 3, 70, 1000, *[-1] * (self.peer_version != (8, 0)), "x"]
        return self.maybe("LIMIT", self.pick(offsets), self.pick(COUNTS), probability=0.4)

    def add(self):
        flags = self.some(lambda: self.pick(["NX", "xx", "GT", "lt", "CH", "CH", "INCR"]), 2)
        pairs = [word for member in self.some(self.member, 3) for word in (self.score(), member)]
        return ["ZADD", self.key(), *self.maybe(*flags, probability=0.4), *pairs]

    def range_command(self, by, key, end):
        ends, scores = [end(), end()], self.maybe("withscores", probability=0.1 if by == "BYLEX" else 0.5)
        limit = self.limit() if by or self.chance(0.1) else []
        options = [*([by] if by else []), *self.maybe("REV"), *limit, *self.maybe("rev", probability=0.03)]
        return self.pick(
            [
                ["ZRANGE", key, *ends, *options, *scores],
                ["ZRANGESTORE", self.key(), key, *ends, *options, *self.maybe(*scores, probability=0.1)],
                ["ZRANGE" + by, key, *ends, *scores, *limit],
                ["ZREVRANGE" + by, key, *ends, *scores, *limit],
                ["ZREMRANGE" + (by or "BYRANK"), key, *ends],
                ["ZLEXCOUNT" if by == "BYLEX" else "ZCOUNT", key, *ends],
            ]
        )

    def lex_command(self):
        if self.chance(0.7):
            return self.range_command("BYLEX", self.LEX_KEY, self.name_end)
        members = self.many_members() if self.chance(0.1) else self.some(self.member, 8)
        return ["ZADD", self.LEX_KEY, *(word for member in members for word in (0, member))]

    def fraction_command(self):
        """On a key of its own, since no sum may round."""
        if self.peer_version < (7, 2):
            return self.add()
        member = self.pick(TEXTS[:3])
        return self.pick([["ZADD", "fractions", "CH", self.pick(FRACTIONS), member], ["ZSCORE", "fractions", member]])

    def combination(self):
        keys = self.counted_keys()
        name = self.pick(["ZUNION", "ZINTER", "ZDIFF"])
        weights = ["WEIGHTS", *(self.pick([1, 1, 2, -1, 0.5, 0, "inf", "x"]) for _ in keys[1:])]
        options = [
            *self.maybe(*weights, probability=0.3),
            *self.maybe("aggregate", self.pick(["sum", "MIN", "max", "x"]), probability=0.3),
        ]
        return self.pick(
            [
                [name, *keys, *options, *self.maybe("WITHSCORES", probability=0.8)],
                [name + "STORE", self.key(), *keys, *options, *self.maybe("WITHSCORES", probability=0.05)],
                ["ZINTERCARD", *keys, *self.maybe("LIMIT", self.pick(COUNTS))],
            ]
        )

    def pop(self):
        end, timeout = self.pick(["MIN", "max"]), self.pick([0.001, 0.001, 0.001, -1, "x"])
        multi = [*self.counted_keys(), self.pick([end] * 9 + ["x"]), *self.maybe("COUNT", self.pick(COUNTS))]
        return self.pick(
            [
                *[["ZPOP" + end, self.key(), *self.maybe(self.pick(COUNTS))], ["ZMPOP", *multi]] * 6,
                ["BZPOP" + end, *self.some(self.key), timeout],
                ["BZMPOP", timeout, *multi],
            ]
        )

    def own_command(self):
        if self.chance(0.05):
            pairs = [word for member in self.many_members() for word in (self.random.randrange(-9, 200), member)]
            return self.pick([["ZADD", self.key(), *pairs]] * 3 + [["ZREM", self.key(), *pairs[1::2]]])
        with_score = self.maybe(self.pick(["WITHSCORE", "x"])) if self.peer_version >= (7, 2) else []
        return self.pick(
            [
                *[self.add] * 4,
                *[self.lex_command, self.combination] * 2,
                self.pop,
                self.fraction_command,
                lambda: self.range_command("", self.key(), self.rank),
                lambda: self.range_command("BYSCORE", self.key(), self.score_end),
                lambda: ["ZINCRBY", self.key(), self.score(), self.member()],
                lambda: [self.pick(["ZREM", "ZMSCORE", "ZMSCORE", "SADD"]), self.key(), *self.some(self.member)],
                lambda: self.pick([["ZSCORE", self.key(), self.member()], ["ZCARD", self.key()]]),
                lambda: [self.pick(["ZRANK", "ZREVRANK"]), self.key(), self.member(), *with_score],
                lambda: self.pick([self.scan("ZSCAN"), self.random_pick("ZRANDMEMBER", "WITHSCORES")]),
            ]
        )()
