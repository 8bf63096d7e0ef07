"""The section of peers.py about TLS."""

import socket
import ssl
import tempfile
from functools import partial
from pathlib import Path

from applications import APPLICATION_HEADING
from lab import MILLION, Lab
from report import Target, count, duration, rate
from rivals import PEERS, alone, fill, load, strings
from servers import PATIENCE_SECONDS, Baton, MeasurementError, Peer, Server, free_port, output_of

CIPHER = "TLS_AES_128_GCM_SHA256"


def make_certificate(lab: Lab) -> tuple[Path, Path]:
    directory = Path(lab.section_end.enter_context(tempfile.TemporaryDirectory()))
    cert, key = directory / "node.crt", directory / "node.key"
    command = "openssl req -x509 -noenc -newkey rsa:2048 -subj /CN=node -addext subjectAltName=IP:127.0.0.1"
    output_of("openssl", [*command.split(), "-out", cert, "-keyout", key])
    return cert, key


def start_servers(lab: Lab, cert: Path, key: Path) -> dict[Server, int]:
    """Each with its port for TLS."""
    ports: dict[Server, int] = {}
    for name, layout, cpus in (("baton", "single", lab.server_cpus), ("wide", "wide", lab.cpus)):
        node = Baton(cpus, layout, TlsCertFile=cert, TlsKeyFile=key)
        node.name = name
        ports[lab.start(node)] = node.port
    for name, program in PEERS.items():
        port = free_port()
        arguments = ["--tls-port", str(port), "--tls-cert-file", str(cert), "--tls-key-file", str(key)]
        arguments += ["--tls-auth-clients", "no", "--tls-protocols", "TLSv1.3", "--tls-ciphersuites", CIPHER]
        ports[lab.start(Peer(name, program, lab.server_cpus, *arguments))] = port
    return ports


def check_cipher(server: Server, port: int, cert: Path) -> None:
    with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
        context = ssl.create_default_context(cafile=cert)
        with context.wrap_socket(connection, server_hostname="127.0.0.1") as sealed:
            chosen = sealed.cipher()
    if not chosen or chosen[0] != CIPHER:
        raise MeasurementError(f"{server.name} chose {chosen}, not {CIPHER}")


def measure_tls(lab: Lab) -> None:
    """GET over TLS, on 1M rows"""
    keys = lab.rows(MILLION)
    cert, key = make_certificate(lab)
    ports = start_servers(lab, cert, key)
    for server, port in ports.items():
        check_cipher(server, port, cert)
    fill(lab, list(ports), strings(keys))

    gets = f"{load(strings(keys), 'GET', 8, 128)} --tls-ca {cert}"
    results = lab.take_turns(
        {
            server.name: partial(alone, server, ports, lab.timed(server, f"{gets} --port {port}"))
            for server, port in ports.items()
        }
    )
    columns = [results[name] for name in ("baton", *PEERS, "wide")]
    ratio = results["baton"]["ops_per_sec"] / max(results[name]["ops_per_sec"] for name in PEERS)
    rows = [
        ["GET 8x128", *map(rate, columns), *Target(2).judge(ratio)],
        ["the server's CPU for each", *(duration(figures["server_ns_per_op"]) for figures in columns), "", ""],
    ]
    note = f"TLS 1.3 with {CIPHER}, on {count(keys)} keys with values of 100 bytes."
    lab.report("Over TLS", ["Load", *APPLICATION_HEADING], rows, note)
