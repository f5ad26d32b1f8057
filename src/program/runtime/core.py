# What rewritten programs call. It runs in a namespace of its own, which they know as `_sq`.
import asyncio
import os
import sys
from pathlib import Path

# The place of the latest call that reaches the host, and of the latest call of a function that makes one.
sites = [None, None]
loaded = {}


class Module:
    def __repr__(self):
        return f"<module '{self._names['__name__']}'>"


def load(name):
    if name not in loaded:
        parent, _, child = name.rpartition(".")
        package = load(parent) if parent else None
        if name not in loaded:
            run_module(name)
        if package is not None:
            setattr(package, child, loaded[name])
    return loaded[name]


def run_module(name):
    module = Module()
    module._names = {"__name__": name, "_sq": _sq}
    loaded[name] = module
    exec(sources[name], module._names)
    for key, value in list(module._names.items()):
        if not key.startswith("__"):
            setattr(module, key, value)


def load_top(name):
    load(name)
    return load(name.partition(".")[0])


def load_from(name, item):
    names = load(name)._names
    if item in names:
        return names[item]
    if f"{name}.{item}" in sources:
        return load(f"{name}.{item}")
    raise ImportError(f"cannot import name '{item}' from '{name}'")


def marked(which, site, function):
    def call(*args, **kwargs):
        sites[which] = site
        return function(*args, **kwargs)

    return call


def exit(status=None):
    raise system_exit(status)


def system_exit(status=None):
    if status is None:
        return SystemExit()
    return SystemExit(str(int(status) if isinstance(status, bool) else status))


def getenv(key, default=None):
    return os.getenv(key, default)


def is_set(name):
    return os.getenv(name) is not None


def variable(names):
    value = os.getenv(names[0])
    if value is None:
        raise KeyError(names[0])
    return value


def wraps(wrapped):
    # A function here has no attributes to copy.
    return lambda wrapper: wrapper


async def gather(*awaitables, return_exceptions=False):
    # Monty's own would drop the others at the first exception, between two of their effects.
    failures = []

    async def settle(awaitable):
        try:
            return await awaitable
        except BaseException as error:
            if not return_exceptions or not isinstance(error, Exception):
                failures.append(error)
            return error

    results = await asyncio.gather(*[settle(awaitable) for awaitable in awaitables])
    if failures:
        raise failures[0]
    return results


class Search:
    """Feeds a comprehension until one of its elements settles `any`, `all` or `next`."""

    def __init__(self, settles):
        self.settles = settles
        self.is_settled = False

    def over(self, items):
        return Feed(self, iter(items))

    def see(self, element):
        if self.settles is None:
            self.is_settled = True
            return element
        truth = bool(element)
        self.is_settled = truth == self.settles
        return truth


class Feed:
    def __init__(self, search, items):
        self.search = search
        self.items = items

    def __iter__(self):
        return self

    def __next__(self):
        if self.search.is_settled:
            raise StopIteration
        return next(self.items)


def iterate(items):
    return iter(items)


def open_file(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
    spelling = (encoding or "utf-8").lower().replace("_", "-")
    if spelling not in ("utf-8", "utf8", "utf-8-sig") or errors not in (None, "strict"):
        raise NotImplementedError("files are read and written as strict UTF-8; for anything else, use bytes")
    host["place"](sites)
    opened = open(file, mode) if "b" in mode else open(file, mode, newline=newline)
    if "r" in mode:
        # Loading it now lets `list` and `enumerate` take it.
        opened.seek(0)
        if spelling == "utf-8-sig" and opened.read(1) != "\ufeff":
            opened.seek(0)
    elif spelling == "utf-8-sig" and "w" in mode:
        opened.write("\ufeff")
    return opened


def read_text(path):
    def read(encoding=None, errors=None, newline=None):
        with open_file(path, "r", -1, encoding, errors, newline) as file:
            return file.read()

    return read if isinstance(path, Path) else lambda *args, **kwargs: path.read_text(*args, **kwargs)


def write_text(path):
    def write(data, encoding=None, errors=None, newline=None):
        if not isinstance(data, str):
            raise TypeError(f"data must be str, not {type(data).__name__}")
        with Closing(), open_file(path, "w", -1, encoding, errors, newline) as file:
            return file.write(data)

    return write if isinstance(path, Path) else lambda *args, **kwargs: path.write_text(*args, **kwargs)


def write_bytes(path):
    def write(data):
        with Closing(), open_file(path, "wb") as file:
            return file.write(data)

    return write if isinstance(path, Path) else lambda *args, **kwargs: path.write_bytes(*args, **kwargs)


class Closing:
    """Stands before a file in a `with` statement, since Monty does not say when one is closed."""

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        host["closed"]()
        return False


def close(file):
    def close_and_tell():
        file.close()
        host["closed"]()

    return close_and_tell if is_for_writing(file) else lambda *args, **kwargs: file.close(*args, **kwargs)


def is_for_writing(file):
    return type(file).__name__.endswith(("TextIOWrapper", "BufferedWriter"))


def mkdir(path):
    def make(mode=0o777, parents=False, exist_ok=False):
        host["mode"](None if mode == 0o777 else mode)
        path.mkdir(parents=parents, exist_ok=exist_ok)

    return make if isinstance(path, Path) else lambda *args, **kwargs: path.mkdir(*args, **kwargs)


def make_folder(path, mode=0o777):
    mkdir(Path(path))(mode)


def make_folders(name, mode=0o777, exist_ok=False):
    mkdir(Path(name))(mode, True, exist_ok)


def attribute(owner, name):
    if hasattr(owner, "_work_out") and not hasattr(owner, name):
        return owner._work_out(name)
    return getattr(owner, name)


def writelines(file):
    def write(lines):
        for line in lines:
            file.write(line)

    return write if is_for_writing(file) else lambda lines: file.writelines(lines)


def print_to(*values, sep=" ", end="\n", file=None, flush=False):
    if file is None or file is sys.stdout or file is sys.stderr:
        print(*values, sep=sep, end=end, file=file or sys.stdout)
    else:
        file.write((" " if sep is None else sep).join([str(value) for value in values]) + ("\n" if end is None else end))


def write_stdout(text):
    print(text, end="")
    return len(text)


def write_stderr(text):
    print(text, end="", file=sys.stderr)
    return len(text)


def flush():
    pass
