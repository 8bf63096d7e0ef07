"""Sends the same random commands to baton and to a real Redis or Valkey server, and compares the replies.

BATON_REDIS_SERVER names that server's program; without it, PATH is searched. BATON_SEED picks other commands.
"""

import os
import re

from resp_client import QUEUED, Typed

SEED = int(os.environ.get("BATON_SEED", "1"))


def version_of(peer):
    """The release of Redis that the peer is, or follows, such as (7, 0)."""
    info = peer("INFO", "server")
    text = info.value if isinstance(info, Typed) else info
    return tuple(int(number) for number in re.search(rb"redis_version:(\d+)\.(\d+)", text).groups())


def exchanges(commands, our_replies, their_replies):
    """Pairs each command with its two replies, and a queued command with its parts of EXEC's."""
    queued = []
    for command, ours, theirs in zip(commands, our_replies, their_replies, strict=True):
        if command == ["EXEC"] and isinstance(ours, list) and isinstance(theirs, list):
            yield from zip(queued, ours, theirs, strict=True)
        else:
            yield command, ours, theirs
        queued = [*queued, command] if theirs == QUEUED else []


def check_agreement(generator, baton, peer, commands):
    history = []
    for command, ours, theirs in exchanges(commands, baton.pipeline(commands), peer.pipeline(commands)):
        history.append(f"{command!r:.200} -> {ours!r:.200}")
        assert generator.agree(command, ours, theirs), "\n".join([*history[-20:], f"the peer said {theirs!r:.200}"])
