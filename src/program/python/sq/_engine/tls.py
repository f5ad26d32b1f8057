"""TLS. The script shakes hands with `sq`, which checks the real server by the script's own authorities."""

from __future__ import annotations

from . import callers, link, network, paths, strands
from .patching import method_of, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _trust_of(context: Any) -> dict[str, Any]:
    empty: dict[str, Any] = {"files": [], "folders": [], "pem": [], "certificate": None, "key": None}
    trust: dict[str, Any] = context.__dict__.setdefault("_sq_trust", empty)
    return trust


def _patch(ssl: Any) -> None:
    load_authority = ssl.SSLContext.load_verify_locations
    of_context = method_of(ssl.SSLContext)
    of_socket = method_of(ssl.SSLSocket)

    def add_locations(context: Any, file: Any, folder: Any) -> None:
        if file:
            _trust_of(context)["files"].append(paths.absolute(file))
        if folder:
            _trust_of(context)["folders"].append(paths.absolute(folder))

    def reading(*names: Any) -> None:
        for name in names:
            if name and link.settings["watches_reads"] and not strands.is_free():
                link.ask("pass", {"path": link.as_text(paths.absolute(name))})

    @of_context
    def load_verify_locations(
        original: Any, context: Any, cafile: Any = None, capath: Any = None, cadata: Any = None
    ) -> None:
        reading(cafile, capath)
        original(context, cafile, capath, cadata)
        add_locations(context, cafile, capath)
        if cadata:
            _trust_of(context)["pem"].append(cadata if isinstance(cadata, str) else ssl.DER_cert_to_PEM_cert(cadata))

    @of_context
    def set_default_verify_paths(original: Any, context: Any) -> None:
        usual = ssl.get_default_verify_paths()
        reading(usual.cafile, usual.capath)
        original(context)
        add_locations(context, usual.cafile, usual.capath)

    @of_context
    def load_cert_chain(original: Any, context: Any, certfile: Any, keyfile: Any = None, password: Any = None) -> None:
        reading(certfile, keyfile)
        original(context, certfile, keyfile, password)
        _trust_of(context).update(certificate=paths.absolute(certfile), key=paths.absolute(keyfile or certfile))

    def introduce(context: Any) -> None:
        trust = {**_trust_of(context), "verifies": context.verify_mode != ssl.CERT_NONE}
        spelled = repr(trust)
        with link.sending:
            if context.__dict__.get("_sq_introduced") != spelled:
                answer = link.ask("trust", trust)
                load_authority(context, cadata=answer["authority"])
                context.__dict__.update(_sq_introduced=spelled, _sq_token=answer["token"])
        # A handshake in memory has no socket to tell whose it is, so it says so itself.
        context.set_alpn_protocols(["http/1.1", context.__dict__["_sq_token"]])

    def wrap(original: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        if not strands.is_free() and not kwargs.get("server_side"):
            introduce(context)
        return original(context, *args, **kwargs)

    method_of(ssl.SSLContext, "wrap_socket")(wrap)
    method_of(ssl.SSLContext, "wrap_bio")(wrap)

    def sending(original: Any, sock: Any, *args: Any) -> Any:
        network.before_sending(sock)
        return original(sock, *args)

    method_of(ssl.SSLSocket, "send")(sending)
    method_of(ssl.SSLSocket, "write")(sending)

    @of_socket
    def read(original: Any, sock: Any, *args: Any) -> Any:
        return network.receiving(sock, lambda: original(sock, *args))

    @of_socket
    def getpeercert(original: Any, sock: Any, *args: Any, **kwargs: Any) -> Any:
        if callers.direct_caller() and network.connection_at(sock.fileno()) is not None:
            link.refuse("look at a server's certificate")
        return original(sock, *args, **kwargs)


def install() -> None:
    when_imported("ssl", _patch)
