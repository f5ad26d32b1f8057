# Built-ins and operators as CPython means them, where Monty's own give another answer.
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path


class Lazy:
    """Makes items as they are asked for. `more` gives the next few, or raises StopIteration."""

    def __init__(self, more):
        self.more = more
        self.ready = []

    def __iter__(self):
        return self

    def __next__(self):
        while not self.ready:
            self.ready = self.more()[::-1]
        return self.ready.pop()


def generate(comprehension):
    """`comprehension` is a generator expression as a list, whose first iterable goes through the function it is given."""
    source = []

    def begin(make_iterable):
        source.append(iter(make_iterable()))
        return []

    comprehension(begin)

    def more():
        item = next(source[0])
        return comprehension(lambda _: [item])

    return Lazy(more)


def lazy_enumerate(iterable, start=0):
    items = iter(iterable)
    count = [start - 1]

    def more():
        item = next(items)
        count[0] += 1
        return [(count[0], item)]

    return Lazy(more)


def lazy_zip(*iterables, strict=False):
    if strict or not iterables:
        return iter(zip(*iterables, strict=strict))
    sources = [iter(iterable) for iterable in iterables]
    return Lazy(lambda: [tuple([next(source) for source in sources])])


def lazy_map(function, *iterables):
    rows = lazy_zip(*iterables)
    return Lazy(lambda: [function(*next(rows))])


def lazy_filter(function, iterable):
    items = iter(iterable)
    return Lazy(lambda: [item for item in [next(items)] if (item if function is None else function(item))])


def lazy_reversed(sequence):
    if not isinstance(sequence, list):
        return iter(reversed(sequence))
    index = [len(sequence)]

    def more():
        index[0] -= 1
        if not 0 <= index[0] < len(sequence):
            raise StopIteration
        return [sequence[index[0]]]

    return Lazy(more)


def exact_round(number, ndigits=None):
    if not isinstance(number, float) or ndigits is None or number - number != 0:
        return round(number, ndigits)
    if ndigits >= 0:
        return float(f"{number:.{min(ndigits, 400)}f}")
    # A fraction decides a tie of the whole part.
    whole = int(number)
    nudge = (number > whole) - (number < whole)
    return float(round(whole * 10 + nudge, ndigits - 1) // 10) or number * 0.0


def _comparable(value):
    if isinstance(value, Path):
        return list(value.parts)
    return tuple([_comparable(item) for item in value]) if isinstance(value, tuple) else value


def sorted_with_paths(iterable, /, *, key=None, reverse=False):
    items = list(iterable)
    keys = [_comparable(item if key is None else key(item)) for item in items]
    return [items[index] for index in sorted(range(len(items)), key=lambda index: keys[index], reverse=reverse)]


def in_place(target, operator, other):
    """`target` after an augmented assignment, which changes a set or a list and does not make another."""
    is_mutable = isinstance(target, list if operator == "*" else set)
    result = target
    if operator == "|":
        result |= other
    elif operator == "&":
        result &= other
    elif operator == "^":
        result ^= other
    elif operator == "-":
        result -= other
    else:
        result *= other
    if not is_mutable or result is target:
        return result
    target.clear()
    if operator == "*":
        target.extend(result)
    else:
        target.update(result)
    return target


_MONTHS = "january february march april may june july august september october november december".split()
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_DIRECTIVES = {
    "Y": r"\d\d\d\d",
    "y": r"\d\d",
    "m": "1[0-2]|0[1-9]|[1-9]",
    "d": r"3[01]|[12]\d|0[1-9]|[1-9]| [1-9]",
    "j": r"36[0-6]|3[0-5]\d|[12]\d\d|0[1-9]\d|00[1-9]|[1-9]\d|0[1-9]|[1-9]",
    "H": r"2[0-3]|[01]\d|\d",
    "I": "1[0-2]|0[1-9]|[1-9]",
    "M": r"[0-5]\d|\d",
    "S": r"6[01]|[0-5]\d|\d",
    "f": "[0-9]{1,6}",
    "p": "am|pm",
    "z": r"[+-]\d\d:?[0-5]\d|(?-i:Z)",
    "Z": "utc|gmt",
    "B": "|".join(_MONTHS),
    "b": "|".join([month[:3] for month in _MONTHS]),
    "A": "|".join(_DAYS),
    "a": "|".join([day[:3] for day in _DAYS]),
}


def _parse_time(text, layout):
    pattern = ""
    for token in re.findall(r"(?s)%.?|\s+|.", layout):
        if token[0] != "%" or token == "%%":
            pattern += r"\s+" if token.isspace() else re.escape(token[0])
        elif token[1:] in _DIRECTIVES:
            pattern += f"(?P<{token[1]}>{_DIRECTIVES[token[1]]})"
        else:
            raise NotImplementedError(f"the sandbox's strptime has no {token}")
    found = re.match(pattern, text, re.IGNORECASE)
    if found is None:
        raise ValueError(f"time data {text!r} does not match format {layout!r}")
    if found.end() < len(text):
        raise ValueError(f"unconverted data remains: {text[found.end() :]}")
    fields = found.groupdict()
    year = int(fields.get("Y", 1900))
    if "y" in fields:
        year = int(fields["y"]) + (2000 if int(fields["y"]) <= 68 else 1900)
    name = fields.get("B", fields.get("b"))
    month = int(fields.get("m", 1)) if name is None else [month[:3] for month in _MONTHS].index(name[:3].lower()) + 1
    hour = int(fields.get("H", 0))
    if "I" in fields:
        hour = int(fields["I"]) % 12 + (12 if fields.get("p", "").lower() == "pm" else 0)
    zone = None
    if "z" in fields:
        digits = fields["z"].replace(":", "").replace("Z", "+0000")
        zone = timezone(timedelta(minutes=int(digits[0] + "1") * (int(digits[1:3]) * 60 + int(digits[3:]))))
    time = (hour, int(fields.get("M", 0)), int(fields.get("S", 0)), int(fields.get("f", "0").ljust(6, "0")))
    if "j" in fields:
        return datetime(year, 1, 1, *time, tzinfo=zone) + timedelta(days=int(fields["j"]) - 1)
    return datetime(year, month, int(fields.get("d", 1)), *time, tzinfo=zone)


def strptime(owner):
    return _parse_time if owner is datetime else lambda *args, **kwargs: owner.strptime(*args, **kwargs)
