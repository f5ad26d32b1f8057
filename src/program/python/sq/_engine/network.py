"""Sockets. A connection's far end is `sq`, which reads the HTTP on it, so that no client library needs a patch."""

from __future__ import annotations

import _socket
import errno
import os

from . import callers, link, readings, strands
from .patching import method_of, replace, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# What these fetch is a credential. It must be fresh after a restart, and stay out of the journal.
LOGINS = (
    "botocore.credentials",
    "botocore.tokens",
    "google.auth._",
    "google.auth.compute",
    "google.oauth2",
    "azure.identity",
)

_ERRNOS = {"refused": errno.ECONNREFUSED, "unreachable": errno.EHOSTUNREACH, "not_allowed": errno.EACCES}


class Connection:
    def __init__(self, number: int, address: tuple[str, int], descriptor: int, timeout: float | None) -> None:
        self.number = number
        self.address = address
        self.inode = os.fstat(descriptor).st_ino
        # `sq` applies it to the server. Applied here, it would fire while a reply is being committed.
        self.timeout = timeout
        self.has_sent = False
        self.awaits_reply = False


_connections: dict[int, Connection] = {}
# Host names by the made-up addresses that stand for them, from a range that is reserved for tests.
_names: dict[str, str] = {}
_addresses: dict[str, str] = {}


def connection_at(descriptor: int) -> Connection | None:
    connection = _connections.get(descriptor)
    return connection if connection is not None and os.fstat(descriptor).st_ino == connection.inode else None


def _address_for(name: str) -> str:
    with link.sending:
        if name not in _addresses:
            number = len(_addresses) + 1
            address = f"198.{18 + (number >> 16)}.{number >> 8 & 255}.{number & 255}"
            _addresses[name] = address
            _names[address] = name
        return _addresses[name]


def _failure(told: dict[str, Any]) -> BaseException:
    kind = told["kind"]
    if kind == "cancelled":
        return KeyboardInterrupt("the order was cancelled")
    if kind == "timed_out":
        return TimeoutError("timed out")
    if kind == "no_such_host":
        return _socket.gaierror(_socket.EAI_NONAME, "Name or service not known")
    if kind == "tls":
        import ssl

        return ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, told["message"])
    number = _ERRNOS.get(kind, errno.ECONNRESET)
    return OSError(number, os.strerror(number))


def _connect(sock: Any, address: Any) -> None:
    host = _names.get(address[0], address[0]) or "127.0.0.1"
    timeout = sock.gettimeout()
    ours, theirs = _socket.socketpair()
    try:
        fields = {"host": host, "port": address[1], "timeout": timeout or None, "is_login": callers.is_within(LOGINS)}
        answer = link.ask("connect", fields, [theirs.fileno()])
        if "failure" in answer:
            raise _failure(answer["failure"])
        os.dup2(ours.fileno(), sock.fileno(), inheritable=False)
    finally:
        ours.close()
        theirs.close()
    _connections[sock.fileno()] = Connection(answer["number"], address[:2], sock.fileno(), timeout)
    sock.settimeout(timeout)


def before_sending(sock: Any) -> None:
    connection = connection_at(sock.fileno())
    if connection is not None and not connection.awaits_reply:
        connection.has_sent = connection.awaits_reply = True
        fields = {
            "number": connection.number,
            "timeout": connection.timeout or None,
            "is_free": strands.is_free() or callers.is_within(LOGINS),
        }
        link.tell("sending", fields, place=callers.place())


def receiving(sock: Any, receive: Callable[[], Any]) -> Any:
    connection = connection_at(sock.fileno())
    if connection is None:
        return receive()
    if not connection.has_sent:
        host = _names.get(connection.address[0], connection.address[0])
        link.refuse(f"speak another protocol than HTTP with {host}:{connection.address[1]}")
    received = receive()
    if received:
        connection.awaits_reply = False
        return received
    told = link.ask("why_closed", {"number": connection.number})
    if told is not None and told["kind"] != "closed":
        raise _failure(told)
    return received


def _journaled_lookup(real: Callable[..., Any], name: str) -> Callable[..., Any]:
    def look_up(*args: Any, **kwargs: Any) -> Any:
        if strands.is_free():
            return real(*args, **kwargs)

        def answer() -> str:
            try:
                return repr((0, real(*args, **kwargs)))
            except (_socket.gaierror, _socket.herror) as error:
                return repr((error.errno, error.strerror))

        from ast import literal_eval

        number, value = literal_eval(readings.recall(f"{name}{ascii(args)}", answer))
        if number:
            raise (_socket.herror if name == "gethostbyaddr" else _socket.gaierror)(number, value)
        return value

    return look_up


def _patch_names(socket: Any) -> None:
    real = socket.getaddrinfo
    for_script = _journaled_lookup(_socket.getaddrinfo, "getaddrinfo")

    def getaddrinfo(host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0) -> Any:
        if strands.is_free() or not host or flags & socket.AI_PASSIVE or type == socket.SOCK_DGRAM:
            return real(host, port, family, type, proto, flags)
        if callers.direct_caller():
            found = for_script(host, port, int(family), int(type), proto, int(flags))
            return [(socket.AddressFamily(row[0]), socket.SocketKind(row[1]), *row[2:]) for row in found]
        try:
            return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)
        except socket.gaierror:
            name = host.decode() if isinstance(host, bytes) else host.encode("idna").decode()
            return real(_address_for(name), port, socket.AF_INET, type, proto, socket.AI_NUMERICHOST)

    socket.getaddrinfo = getaddrinfo
    for name in ("gethostbyname", "gethostbyname_ex", "gethostbyaddr", "gethostname"):
        replace(socket, name, _journaled_lookup(getattr(socket, name), name))


def _patch_socket(socket: Any) -> None:
    _patch_names(socket)
    method = method_of(socket.socket)

    def is_ours(sock: Any) -> bool:
        is_tcp = sock.family in (socket.AF_INET, socket.AF_INET6) and sock.type == socket.SOCK_STREAM
        return is_tcp and not strands.is_free()

    @method
    def connect(original: Any, sock: Any, address: Any) -> None:
        if is_ours(sock):
            return _connect(sock, address)
        original(sock, address)

    @method
    def connect_ex(original: Any, sock: Any, address: Any) -> Any:
        if not is_ours(sock):
            return original(sock, address)
        try:
            _connect(sock, address)
        except socket.gaierror:
            raise
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    @method
    def settimeout(original: Any, sock: Any, timeout: float | None) -> None:
        connection = connection_at(sock.fileno())
        if connection is None:
            return original(sock, timeout)  # type: ignore[no-any-return]
        connection.timeout = timeout
        original(sock, 0 if timeout == 0 else None)

    @method
    def gettimeout(original: Any, sock: Any) -> Any:
        connection = connection_at(sock.fileno())
        return original(sock) if connection is None or original(sock) == 0 else connection.timeout

    @method
    def setsockopt(original: Any, sock: Any, level: int, *rest: Any) -> None:
        if level == socket.SOL_SOCKET or connection_at(sock.fileno()) is None:
            original(sock, level, *rest)

    @method
    def getpeername(original: Any, sock: Any) -> Any:
        connection = connection_at(sock.fileno())
        return original(sock) if connection is None else connection.address

    @method
    def getsockname(original: Any, sock: Any) -> Any:
        return original(sock) if connection_at(sock.fileno()) is None else ("127.0.0.1", 0)

    def sending(original: Any, sock: Any, *args: Any) -> Any:
        before_sending(sock)
        return original(sock, *args)

    def received(original: Any, sock: Any, *args: Any) -> Any:
        return receiving(sock, lambda: original(sock, *args))

    for names, function in [(("send", "sendall", "sendmsg"), sending), (("recv", "recv_into"), received)]:
        for name in names:
            method_of(socket.socket, name)(function)


def install() -> None:
    when_imported("socket", _patch_socket)
