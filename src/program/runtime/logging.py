# As much of `logging` as scripts use. Records go to stderr, and so into the task's log.
import sys
from datetime import datetime

NOTSET, DEBUG, INFO, WARNING, ERROR, CRITICAL = 0, 10, 20, 30, 40, 50
WARN = WARNING
_NAMES = {DEBUG: "DEBUG", INFO: "INFO", WARNING: "WARNING", ERROR: "ERROR", CRITICAL: "CRITICAL"}
_config = {}
_loggers = {}


def _level(level):
    for number, name in _NAMES.items():
        if level == name:
            return number
    if not isinstance(level, int):
        raise ValueError(f"Unknown level: {level!r}")
    return level


def getLevelName(level):
    return _NAMES.get(level, f"Level {level}")


class Logger:
    def __init__(self, name):
        self.name = name
        self.level = NOTSET

    def setLevel(self, level):
        self.level = _level(level)

    def getEffectiveLevel(self):
        name = self.name
        while name and not (name in _loggers and _loggers[name].level):
            name = name.rpartition(".")[0]
        return _loggers[name or "root"].level

    def isEnabledFor(self, level):
        return level >= self.getEffectiveLevel()

    def log(self, level, msg, *args, exc_info=None, extra=None):
        if not self.isEnabledFor(level):
            return
        values = args[0] if len(args) == 1 and isinstance(args[0], dict) and "%(" in str(msg) else args
        record = {"name": self.name, "levelno": level, "levelname": getLevelName(level), **(extra or {})}
        record["message"] = str(msg) % values if args else str(msg)
        layout = _config.get("format", "%(message)s")
        if "%(asctime)" in layout:
            now = datetime.now()
            usual = now.strftime("%Y-%m-%d %H:%M:%S") + f",{now.microsecond // 1000:03}"
            record["asctime"] = now.strftime(_config["datefmt"]) if _config["datefmt"] else usual
        print(layout % record, file=_config.get("stream") or sys.stderr)

    def debug(self, msg, *args, **more):
        self.log(DEBUG, msg, *args, **more)

    def info(self, msg, *args, **more):
        self.log(INFO, msg, *args, **more)

    def warning(self, msg, *args, **more):
        self.log(WARNING, msg, *args, **more)

    def error(self, msg, *args, **more):
        self.log(ERROR, msg, *args, **more)

    def exception(self, msg, *args, **more):
        self.log(ERROR, msg, *args, **more)

    def critical(self, msg, *args, **more):
        self.log(CRITICAL, msg, *args, **more)


def getLogger(name=None):
    name = name or "root"
    if name not in _loggers:
        _loggers[name] = Logger(name)
    return _loggers[name]


root = getLogger()
root.setLevel(WARNING)


def basicConfig(*, level=None, format="%(levelname)s:%(name)s:%(message)s", datefmt=None, stream=None, force=False):
    if _config and not force:
        return
    _config.update({"format": format, "datefmt": datefmt, "stream": stream})
    if level is not None:
        root.setLevel(level)


def log(level, msg, *args, **more):
    basicConfig()
    root.log(level, msg, *args, **more)


def _at(level):
    return lambda msg, *args, **more: log(level, msg, *args, **more)


debug, info, warning, error, exception, critical = map(_at, [DEBUG, INFO, WARNING, ERROR, ERROR, CRITICAL])
