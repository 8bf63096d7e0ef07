"""Certificates for tests, made by the openssl program, and clients that speak TLS."""

import socket
import ssl
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from harness import PATIENCE_SECONDS, run
from native import NativeClient
from resp_client import RespClient

LOCAL_NAMES = "DNS:localhost,IP:127.0.0.1,IP:192.0.2.1"
CURVE_KEY = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]


class Identity(NamedTuple):
    cert: Path
    key: Path

    @property
    def settings(self):
        return {"TlsCertFile": self.cert, "TlsKeyFile": self.key}

    @property
    def flags(self):
        return ["--tls-cert", self.cert, "--tls-key", self.key]


def issue(directory, name, issuer=None, *, names=None, key=CURVE_KEY):
    """With no `names`, it is an authority."""
    identity = Identity(directory / f"{name}.crt", directory / f"{name}.key")
    command = ["openssl", "req", "-x509", "-noenc", "-subj", f"/CN={name}", "-newkey", *key]
    command += ["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []
    if names:
        command += ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    else:
        command += ["-addext", "keyUsage=keyCertSign"]
    run(*command, "-out", identity.cert, "-keyout", identity.key)
    return identity


class Pki:
    """An authority, with a node and a client that it has signed; and a stranger whom it has not."""

    def __init__(self, directory):
        self.authority = issue(directory, "authority")
        self.ca = self.authority.cert
        self.node = issue(directory, "node", self.authority, names=LOCAL_NAMES)
        self.client = issue(directory, "client", self.authority, names="DNS:client")
        self.other_authority = issue(directory, "other-authority")
        self.stranger = issue(directory, "stranger", self.other_authority, names=LOCAL_NAMES)

    def context(self, identity=None, version=None):
        context = ssl.create_default_context(cafile=self.ca)
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        if identity:
            context.load_cert_chain(*identity)
        if version:
            context.minimum_version = context.maximum_version = version
        return context


def connect(node, context, **options):
    """An end of the socket without TLS's own goodbye raises an error."""
    return context.wrap_socket(node.connect(), server_hostname="localhost", suppress_ragged_eofs=False, **options)


def native_over_tls(node, context):
    return NativeClient(SimpleNamespace(connect=lambda: connect(node, context)))


class RespOver(RespClient):
    def __init__(self, connected):
        self.socket = connected
        self.replies = connected.makefile("rb")


def resp_over_tls(node, context, **options):
    return RespOver(connect(node, context, **options))


def resp_at_path(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(PATIENCE_SECONDS)
    connection.connect(str(path))
    return RespOver(connection)


class ByHand:
    """A TLS client whose sealed bytes the test sends itself, when and how it likes."""

    def __init__(self, node, context):
        self.socket = node.connect()
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_hostname="localhost")
        self.has_shaken_hands()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def has_shaken_hands(self):
        try:
            self.tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    def flush(self):
        self.socket.sendall(self.outgoing.read())

    def pull(self):
        data = self.socket.recv(1 << 20)
        assert data, "the node closed the socket without a goodbye"
        self.incoming.write(data)

    def shake_hands(self):
        """What the client says last stays in `outgoing`."""
        while not self.has_shaken_hands():
            self.flush()
            self.pull()

    def read(self, length=None):
        """That many bytes, or all up to the node's goodbye."""
        data = bytearray()
        while length is None or len(data) < length:
            try:
                piece = self.tls.read(1 << 16)
            except ssl.SSLWantReadError:
                self.pull()
                continue
            except ssl.SSLZeroReturnError:
                break
            if not piece:
                break
            data += piece
        return bytes(data)
