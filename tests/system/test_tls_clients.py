"""`baton` and libbaton over TLS, and with a user. The node's side is in test_tls.py."""

import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from certificates import issue
from harness import BATON, BUILD, PATIENCE_SECONDS, ROOT, baton, run
from native import NativeClient, Status
from resp_client import encode
from test_libbaton import COMPILERS, EXAMPLES, SANITIZER_FLAGS

SMALL_LOAD = ["-t", 2, "-con", 2, "-p", 8, "-o", 5]


@pytest.fixture(scope="module")
def strict_node(start_module_node, pki):
    return start_module_node("wide", TlsCaFile=pki.ca, Durability="commit", RedoLogSize="64M", **pki.node.settings)


@pytest.fixture
def access(pki):
    return ["--tls", "--tls-ca", pki.ca, *pki.client.flags]


def test_each_subcommand_works_over_tls_and_fails_without_its_certificate(strict_node, pki, access, tmp_path):
    commands = [
        ["put", "key", "value"],
        ["get", "key"],
        ["del", "key"],
        ["stats"],
        ["table", "list"],
        ["checkpoint"],
        ["backup", tmp_path / "backup"],
        ["reshape", "wide"],
        ["top", "--json", "--count", 1, "--interval", 0.1],
        ["doctor", "--seconds", 0.1],
        ["bench", *SMALL_LOAD],
        ["bench", "--protocol", "resp", *SMALL_LOAD],
        ["compare", "single", "--repeat", 1, "--seconds", 0.02, *SMALL_LOAD],
    ]
    for command in commands:
        assert "certificate required" in strict_node.baton(*command, "--tls-ca", pki.ca, status=3).stderr, command
        result = strict_node.baton(*command, *access, status=None)
        assert result.returncode in ([0, 1] if command[0] == "doctor" else [0]), (command, result.stderr)


@pytest.mark.parametrize("protocol", ["native", "resp"])
@pytest.mark.parametrize("value_bytes", [100, 300_000])
def test_a_checked_load_that_fills_the_sockets_reads_what_it_wrote(start_node, pki, protocol, value_bytes):
    node = start_node("four-stage", **pki.node.settings)
    flags = ["--workload", "mixed", "--keys", 64, "--read-share", 50, "--value-size", value_bytes, "--seconds", 0.2]
    report = node.baton("bench", "--protocol", protocol, *flags, "-t", 2, "-p", 64, "--tls-ca", pki.ca, "--json")
    phase = json.loads(report.stdout)["phases"][-1]
    assert phase["ops"] > 0 and phase["errors"] == 0


@pytest.mark.parametrize(
    ("names", "flags", "complaint"),
    [
        ("DNS:localhost", ["--host", "localhost"], None),
        ("DNS:localhost", ["--host", "127.0.0.1"], "IP address mismatch"),
        ("IP:127.0.0.1", ["--host", "127.0.0.1"], None),
        ("IP:127.0.0.1", ["--host", "localhost"], "hostname mismatch"),
        ("DNS:*.example.com", ["--tls-server-name", "db.example.com"], None),
        ("DNS:*.example.com", ["--tls-server-name", "a.db.example.com"], "hostname mismatch"),
        ("IP:::1", ["--tls-server-name", "::1"], None),
    ],
)
def test_the_nodes_name_or_address_is_verified(start_node, pki, tmp_path, names, flags, complaint):
    node = start_node(**issue(tmp_path, "named", pki.authority, names=names).settings)
    for command in (["stats"], ["bench", "--protocol", "resp", *SMALL_LOAD]):
        result = node.baton(*command, "--tls-ca", pki.ca, *flags, status=3 if complaint else 0)
        assert (complaint or "") in result.stderr


def test_the_systems_authorities_count_unless_a_file_is_named(start_node, pki):
    node, trusting = start_node(**pki.node.settings), {"SSL_CERT_FILE": str(pki.ca)}
    assert "--tls-ca FILE names the authority" in node.baton("stats", "--tls", status=3).stderr
    node.baton("stats", "--tls", env=trusting)
    refused = node.baton("stats", "--tls-ca", pki.other_authority.cert, env=trusting, status=3)
    assert "unable to get local issuer certificate" in refused.stderr


def test_a_node_without_tls_is_named_as_such(node, pki):
    assert "the server answered without TLS" in node.baton("stats", "--tls-ca", pki.ca, status=3).stderr


def test_a_server_that_never_answers_the_handshake_is_given_up_on(pki):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = baton("stats", "--port", silent.getsockname()[1], "--tls-ca", pki.ca, "--timeout", 0.1, status=3)
    assert "the TLS handshake failed: no answer in time" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tls-ca", "absent"], "can't use the CA file absent: No such file"),
        (["--tls-cert", "absent"], "can't use the certificate file absent: No such file"),
        (["--tls-key", "client.key"], "no certificate is given with it"),
        (["--tls-cert", "client.crt", "--tls-key", "absent"], "can't use the key file absent: No such file"),
        (["--tls-cert", "client.crt", "--tls-key", "node.key"], "does not hold the certificate's key"),
        (["--tls-cert", "client.crt", "--tls-key", "locked"], "it is encrypted"),
        (["--tls-ca", "authority.crt", "--tls-server-name", ""], "it is no host name"),
    ],
)
def test_a_wrong_file_or_name_is_a_wrong_call(strict_node, pki, flags, message):
    directory = pki.ca.parent
    run("openssl", "pkey", "-in", pki.client.key, "-aes256", "-passout", "pass:secret", "-out", directory / "locked")
    assert message in strict_node.baton("stats", *flags, cwd=directory, status=2).stderr


def test_files_from_a_windows_editor_work_and_one_may_hold_key_and_certificate(strict_node, pki, tmp_path):
    for name, parts in (("ca", [pki.ca]), ("both", [pki.client.key, pki.client.cert])):
        (tmp_path / name).write_text("".join(part.read_text() for part in parts), encoding="utf-8-sig", newline="\r\n")
    strict_node.baton("stats", "--tls-ca", tmp_path / "ca", "--tls-cert", tmp_path / "both")


@contextmanager
def server_of_one(serve, context=None):
    """Yields a port, whose one client goes to `serve` on another thread."""

    def accept():
        connection = listener.accept()[0]
        with suppress(OSError), context.wrap_socket(connection, server_side=True) if context else connection as client:
            serve(client)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        thread = threading.Thread(target=accept)
        thread.start()
        yield listener.getsockname()[1]
        thread.join()


def answer(client, status):
    """Returns the request, which is small, without the preamble."""
    request = client.recv(4096).removeprefix(NativeClient.PREAMBLE)
    client.sendall(
        NativeClient.REPLY.pack(NativeClient.REPLY.size, NativeClient.REQUEST.unpack_from(request)[1], status, 0)
    )
    return request


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_the_greeting_has_the_user_and_a_missing_right_is_a_wrong_call(pki, password_file, version):
    context, requests = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(*pki.node)
    context.maximum_version = version

    def serve(client):
        requests.extend(answer(client, status) for status in (Status.OK, Status.NO_PERMISSION))

    with server_of_one(serve, context) as port:
        login = ["--user", "ada", "--password-file", password_file]
        result = baton("get", "key", "--port", port, "--tls-ca", pki.ca, *login, status=2)
    assert requests[0] == NativeClient.frame(NativeClient.HELLO, b"ada", b"open sesame", request_id=1)
    assert "the user has no right to that (error 7012)" in result.stderr


def test_bench_gives_the_user_to_a_resp_server(password_file):
    requests = []
    with server_of_one(lambda client: requests.append(client.recv(4096))) as port:
        baton(
            "bench", "--protocol", "resp", "--port", port, "--user", "ada", "--password-file", password_file, status=3
        )
    assert requests == [encode("AUTH", "ada", "open sesame")]


def test_a_node_that_dies_under_a_load_is_an_error_and_no_sigpipe(start_node, pki):
    node = start_node(**pki.node.settings)
    flags = ["--workload", "mixed", "--keys", 64, "--value-size", 300_000, "--read-share", 0, "--seconds", 50]
    command = [str(word) for word in (BATON, "bench", "--port", node.port, "--tls-ca", pki.ca, *flags)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as load:
        while node.stats()["ops"] < 200:
            assert load.poll() is None
        node.kill()
        assert "the connection to the node was lost" in load.communicate()[1]
    assert load.returncode == 3


def build(directory, language, source):
    (directory / f"program.{language}").write_text(source)
    flags = [*SANITIZER_FLAGS, f"-I{ROOT}/include", f"program.{language}", BUILD / "libbaton.a"]
    run(*COMPILERS[language], *flags, "-lssl", "-lcrypto", "-pthread", cwd=directory)
    return directory / "a.out"


OVER_TLS = """
#include <baton/baton.h>
static inline int connect_over_tls(baton_connection **node, int port)
{{
    static baton_options options;
    options.size = sizeof options;
    options.port = port;
    options.tls_ca_file = "{ca}";
    return baton_connect_with(node, &options);
}}
#define baton_connect(node, host, port, password, timeout_ms) connect_over_tls(node, port)
"""


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_guides_programs_with_their_threads_and_event_loop_work_over_tls(start_node, pki, tmp_path, name):
    language, source, output = EXAMPLES[name]
    program = build(tmp_path, language, OVER_TLS.format(ca=pki.ca) + source)
    node = start_node("wide", **pki.node.settings)
    assert run(program, node.port, *[pki.ca] * (name == "options")).stdout == output


OF_OTHER_RELEASES = """
#include <baton/baton.h>
#include <stdio.h>
#include <stdlib.h>

static void try(const baton_options *options)
{
    baton_connection *node;
    printf("%d ", baton_connect_with(&node, options));
    baton_close(node);
}

int main(int argc, char **argv)
{
    struct { baton_options known; long later; } longer = {{.size = sizeof longer, .port = atoi(argv[1])}};
    try(&longer.known);
    longer.later = 1;
    try(&longer.known);
    longer.known.size = 0;
    try(&longer.known);
    try(NULL);
}
"""


def test_options_of_a_later_release_work_unless_an_unknown_one_is_set(node, tmp_path):
    statuses = run(build(tmp_path, "c", OF_OTHER_RELEASES), node.port).stdout.split()
    assert [int(status) for status in statuses] == [Status.OK, *[Status.BAD_CALL] * 3]
