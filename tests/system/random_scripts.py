"""Another family's seeded commands, most of them called from a script."""

from resp_client import is_error

CALLS = ["return redis.pcall(unpack(ARGV))", "redis.setresp(3) return redis.pcall(unpack(ARGV))"]
OF_THE_CONNECTION = {"MULTI", "EXEC", "DISCARD", "WATCH", "UNWATCH", "SELECT"}


def with_sorted_maps(reply):
    """A map that has been a Lua table is in no order."""
    if isinstance(reply, dict):
        return {key: with_sorted_maps(reply[key]) for key in sorted(reply)}
    return [with_sorted_maps(each) for each in reply] if isinstance(reply, list) else reply


class InScripts:
    def __init__(self, family, version):
        self.family = family
        self.script = CALLS[version - 2]

    def is_refused_by_peer(self, command):
        if "BLOCK" in [str(word).upper() for word in command]:
            return self.family.peer_version < (8, 0)
        return command[0].upper().startswith("B") and self.family.peer_version < (7, 2)

    def wrap(self, command):
        if command[0] in OF_THE_CONNECTION or self.is_refused_by_peer(command) or self.family.chance(0.1):
            return command
        return ["EVAL", self.script, 0, *command]

    def own_command(self):
        return self.wrap(self.family.own_command())

    def pipeline(self):
        return [self.wrap(command) for command in self.family.pipeline()]

    def survey(self, key):
        return self.family.survey(key)

    def agree(self, command, ours, theirs):
        if command[0] != "EVAL":
            return self.family.agree(command, ours, theirs)
        # Valkey words these two otherwise.
        if is_error(ours, "ERR Wrong number of args calling"):
            return is_error(theirs, "ERR Wrong number of args calling")
        if is_error(ours, "ERR Unknown Redis command"):
            return is_error(theirs, "ERR Unknown") or is_error(theirs, "ERR unknown subcommand")
        return self.family.agree(command[3:], with_sorted_maps(ours), with_sorted_maps(theirs))
