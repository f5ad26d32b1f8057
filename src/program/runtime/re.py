# `re` as CPython means it. Monty hands patterns and templates to another engine, which reads some of them otherwise.
import re as _re

NOFLAG = 0
I = IGNORECASE = _re.IGNORECASE  # noqa: E741
M = MULTILINE = _re.MULTILINE
S = DOTALL = _re.DOTALL
A = ASCII = _re.ASCII
error = PatternError = _re.error
Match = _re.Match
escape = _re.escape

_UNICODE_SETS = {"w": r"\p{L}\p{N}_", "d": r"\p{Nd}", "s": r"\s\x1c-\x1f"}
_ASCII_SETS = {"w": "a-zA-Z0-9_", "d": "0-9", "s": r" \t\n\r\f\v"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b", "\\": "\\"}
_TOKEN = _re.compile(r"(?s)\\.|\{,|\[\^?\]?|.")
_TEMPLATE_TOKEN = _re.compile(r"(?s)\\g<[^>]*>|\\0[0-7]{0,2}|\\[1-7][0-7]{2}|\\[0-9]{1,2}|\\.|[^\\]+|\\")
_INLINE_FLAGS = _re.compile(r"\(\?([a-zA-Z]+)(\)|:|-)")
_compiled = {}


def _escaped(letter, is_ascii, in_set):
    members = (_ASCII_SETS if is_ascii else _UNICODE_SETS).get(letter.lower())
    if members is not None:
        return ("[^" if letter.isupper() else "[") + members + "]"
    if letter in "bB" and is_ascii and not in_set:
        edge = r"(?<=\w)(?!\w)|(?<!\w)(?=\w)".replace(r"\w", "[a-zA-Z0-9_]")
        return f"(?:{edge})" if letter == "b" else f"(?!{edge})"
    return {"<": "<", ">": ">", "Z": r"\z"}.get(letter, "\\" + letter)


def _translated(pattern, flags):
    inline = ""
    for letters, ending in _INLINE_FLAGS.findall(pattern):
        if "a" in letters or (ending != ")" and "m" in letters):
            raise NotImplementedError(f"the sandbox cannot read (?{letters}{ending}; pass re.ASCII or re.MULTILINE")
        inline += letters
    is_multiline = flags & MULTILINE or "m" in inline
    pieces = []
    in_set = False
    for token in _TOKEN.findall(pattern):
        if token[0] == "\\" and len(token) == 2:
            token = _escaped(token[1], flags & ASCII, in_set)
        elif in_set:
            in_set = not token.endswith("]")
            token = "\\" + token if token[0] in "[&~" else token
        elif token[0] == "[":
            in_set = True
            token = token.replace("]", r"\]")
        elif token == "$" and not is_multiline:
            token = r"(?=\n?\z)"
        elif token == "{,":
            token = "{0,"
        pieces.append(token)
    return "".join(pieces)


def _template(text):
    """Literal texts, and groups as lists of one name or number."""
    parts = []
    for token in _TEMPLATE_TOKEN.findall(text):
        rest = token[1:]
        if token[0] != "\\":
            parts.append(token)
        elif rest.startswith("g<"):
            name = rest[2:-1]
            parts.append([int(name) if name.isdigit() else name])
        elif rest.isdigit():
            parts.append(chr(int(rest, 8)) if rest[0] == "0" or len(rest) == 3 else [int(rest)])
        elif rest in _ESCAPES:
            parts.append(_ESCAPES[rest])
        elif rest == "" or (rest.isascii() and rest.isalpha()):
            raise error(f"bad escape {token}")
        else:
            parts.append(token)
    return parts


class Pattern:
    def __init__(self, pattern, flags):
        self.pattern = pattern
        self.flags = flags
        self._native = _re.compile(_translated(pattern, flags), flags & ~ASCII)
        self._empty = self._native.fullmatch("")

    def __repr__(self):
        return repr(_re.compile(self.pattern, self.flags))

    def search(self, string):
        return self._native.search(string)

    def match(self, string):
        return self._native.match(string)

    def fullmatch(self, string):
        return self._native.fullmatch(string)

    def _matches_nothing_at(self, string, at):
        if self._empty is None:
            return False
        if not _re.search(r"[\^$]|\\[AbBZ]|\(\?[=!<]", self.pattern.replace("[^", "")):
            return True
        found = _re.compile(f"(?s:.{{{at}}})(?:{self._native.pattern})", self.flags & ~ASCII).match(string)
        return found is not None and found.end() == at

    def _spans(self, string, most):
        """Each match with its span. The engine leaves out an empty one that follows another match at once."""
        spans = []
        found = list(self._native.finditer(string))
        for index, match in enumerate(found):
            start, end = match.span()
            spans.append((match, start, end))
            is_followed = index + 1 < len(found) and found[index + 1].start() == end
            if start < end and not is_followed and self._matches_nothing_at(string, end):
                spans.append((self._empty, end, end))
        return spans[:most] if most > 0 else spans if most == 0 else []

    def finditer(self, string):
        spans = self._spans(string, 0)
        if any([match.start() != start for match, start, _ in spans]):
            raise NotImplementedError("the sandbox cannot place an empty match after another; use + in place of *")
        return iter([match for match, _, _ in spans])

    def findall(self, string):
        if self._empty is None:
            return self._native.findall(string)
        found = []
        for match, _, _ in self._spans(string, 0):
            groups = tuple([group or "" for group in match.groups()])
            found.append(groups if len(groups) > 1 else groups[0] if groups else match.group())
        return found

    def subn(self, repl, string, count=0):
        parts = _template(repl) if isinstance(repl, str) else None
        pieces = []
        copied = 0
        spans = self._spans(string, count)
        for match, start, end in spans:
            pieces.append(string[copied:start])
            copied = end
            if parts is None:
                pieces.append(repl(match))
            else:
                pieces += [part if isinstance(part, str) else match.group(part[0]) or "" for part in parts]
        return "".join(pieces) + string[copied:], len(spans)

    def sub(self, repl, string, count=0):
        if isinstance(repl, str) and "\\" not in repl and self._empty is None:
            return self._native.sub(repl, string, count)
        return self.subn(repl, string, count)[0]

    def split(self, string, maxsplit=0):
        pieces = []
        copied = 0
        for match, start, end in self._spans(string, maxsplit):
            pieces += [string[copied:start], *match.groups()]
            copied = end
        return [*pieces, string[copied:]]


def compile(pattern, flags=0):
    if isinstance(pattern, Pattern):
        return pattern
    if not isinstance(pattern, str):
        raise TypeError("the sandbox takes only a str as a pattern")
    if (pattern, flags) not in _compiled:
        if len(_compiled) >= 512:
            _compiled.clear()
        _compiled[pattern, flags] = Pattern(pattern, flags)
    return _compiled[pattern, flags]


def search(pattern, string, flags=0):
    return compile(pattern, flags).search(string)


def match(pattern, string, flags=0):
    return compile(pattern, flags).match(string)


def fullmatch(pattern, string, flags=0):
    return compile(pattern, flags).fullmatch(string)


def finditer(pattern, string, flags=0):
    return compile(pattern, flags).finditer(string)


def findall(pattern, string, flags=0):
    return compile(pattern, flags).findall(string)


def sub(pattern, repl, string, count=0, flags=0):
    return compile(pattern, flags).sub(repl, string, count)


def subn(pattern, repl, string, count=0, flags=0):
    return compile(pattern, flags).subn(repl, string, count)


def split(pattern, string, maxsplit=0, flags=0):
    return compile(pattern, flags).split(string, maxsplit)
