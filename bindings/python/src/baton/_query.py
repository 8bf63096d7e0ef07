"""Which rows a scan, an aggregate or a delete is about, and the parameters of its condition."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timezone
from decimal import Decimal
from typing import Any, NamedTuple, TypedDict, Union

from ._operations import Key
from .errors import BadExpression

Parameters = Union[Sequence[Any], Mapping[str, Any]]


class Selection(TypedDict, total=False):
    """The bounds are values for the first columns of `index`. `low` is the low one in both directions."""

    index: str | None
    low: Key
    above: Key
    high: Key
    below: Key
    equal: Key
    descending: bool
    partition: Key


class Query(NamedTuple):
    """In the order in which the extension reads it."""

    index_name: str | None
    low: Key
    is_low_included: bool
    high: Key
    is_high_included: bool
    is_descending: bool
    partition: Key
    condition: str | None
    columns: tuple[str, ...] | None = None
    terms: tuple[str, ...] | None = None
    limit: int = 0


_QUOTED_OR_MARK = re.compile(r"""(?<!\w)('[^']*'|"[^"]*"|`[^`]*`)|(['"`])|\?|(?<![\w:]):([A-Za-z_]\w*)""")
# The node's grammar takes bare words as text. Anywhere but between these, quotes would not keep a value together.
_BEFORE_VALUE = re.compile(r"([=<>(,]|\b(in|like|ilike|between|and))\s*$", re.IGNORECASE)
_AFTER_VALUE = re.compile(r"\s*($|[),])|\s+(and|or|escape)\b", re.IGNORECASE)
_EQUALITY = re.compile(r"((?<![<>])=|<>)\s*$")


def _literal(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, (bytes, bytearray, memoryview)):
        return f"0x{value.hex()}"
    if isinstance(value, str):
        text = value
    elif isinstance(value, datetime):
        if value.utcoffset() is None:
            raise BadExpression("a datetime needs a time zone")
        text = value.astimezone(timezone.utc).isoformat()
    elif isinstance(value, date):
        text = value.isoformat()
    elif isinstance(value, Decimal):
        text = format(value, "f")
    elif isinstance(value, numbers.Real):
        text = repr(int(value) if isinstance(value, numbers.Integral) else float(value))
    else:
        raise BadExpression(f"a parameter can't be a {type(value).__name__}")
    if "\0" in text:
        raise BadExpression("text in a condition can't hold a NUL character")
    return "'" + text.replace("'", "''") + "'"


def _place(value: Any, before: str, after: str) -> str:
    if not _BEFORE_VALUE.search(before) or not _AFTER_VALUE.match(after):
        raise BadExpression(f'a parameter stands for a whole value, which the one after "{before}" does not')
    if isinstance(value, (list, tuple, set, frozenset)):
        if not value or not re.search(r"\bin\s*$", before, re.IGNORECASE):
            raise BadExpression("a list needs at least one value, and its place is after `in`")
        return f"({', '.join(map(_literal, value))})"
    # To the node NULL is less than all else, so a None that slipped into "age > ?" would match every row.
    if value is None and not _EQUALITY.search(before):
        raise BadExpression("None can be compared only with = and !=")
    return _literal(value)


def bind(condition: str, parameters: Parameters) -> str:
    """Writes a sequence's values in place of each `?`, or a mapping's in place of each `:name`."""
    if isinstance(parameters, (str, bytes)):
        raise BadExpression("give the parameters as a list or a dict")
    unused = [] if isinstance(parameters, Mapping) else list(reversed(parameters))

    def replace(match: re.Match[str]) -> str:
        quoted, stray_quote, name = match.groups()
        if quoted:
            return quoted
        if stray_quote:
            raise BadExpression("with parameters, all text in the condition must be in quotes")
        if name and isinstance(parameters, Mapping) and name in parameters:
            value = parameters[name]
        elif not name and unused:
            value = unused.pop()
        else:
            raise BadExpression(f"there is no parameter for {match[0]}")
        return _place(value, condition[: match.start()], condition[match.end() :])

    bound = _QUOTED_OR_MARK.sub(replace, condition)
    if unused:
        raise BadExpression("there are more parameters than question marks")
    return bound


def _bound(selection: Mapping[str, Any], *names: str) -> tuple[Key, bool]:
    """The last of `names` is the one that leaves the bound itself out."""
    given = [name for name in names if name in selection]
    if len(given) > 1:
        raise ValueError(f"give only one of {' and '.join(given)}")
    if not given:
        return None, True
    value = selection[given[0]]
    return (None,) if value is None and given[0] == "equal" else value, given[0] != names[-1]


def query_of(where: str | None, params: Parameters | None, selection: Selection) -> Query:
    if unknown := selection.keys() - Selection.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    if params is not None:
        if where is None:
            raise BadExpression("there are parameters, but no condition")
        where = bind(where, params)
    elif where and any(match[0] == "?" for match in _QUOTED_OR_MARK.finditer(where)):
        raise BadExpression("there is no parameter for ?")
    low, high = _bound(selection, "low", "equal", "above"), _bound(selection, "high", "equal", "below")
    index, descending = selection.get("index"), selection.get("descending", False)
    if index is None and (descending or low[0] is not None or high[0] is not None):
        raise ValueError("bounds and `descending` need an index")
    return Query(index, *low, *high, descending, selection.get("partition"), where)
