"""The node's side of docs/guides/tls.md. The tools and libbaton are in test_tls_clients.py."""

import json
import os
import random
import select
import shutil
import socket
import ssl
import subprocess
import threading
import urllib.request
from contextlib import suppress

import pytest

from capped import MIB
from certificates import LOCAL_NAMES, ByHand, connect, issue, native_over_tls, resp_over_tls
from harness import BATON, FAULTY_NODE, PATIENCE_SECONDS, batond, frozen, run, wait_until
from native import Status
from resp_client import OK, PONG, RespClient, encode, error

TLS_1_2, TLS_1_3 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
NO_DEADLINE = 10 * PATIENCE_SECONDS * 1000

each_layout = pytest.mark.parametrize("layout", ["single", "wide", "four-stage"])
each_version = pytest.mark.parametrize("version", [TLS_1_2, TLS_1_3], ids=["1.2", "1.3"])


@pytest.fixture
def start(start_node, pki):
    return lambda layout="single", **settings: start_node(layout, **{**pki.node.settings, **settings})


def assert_served(node, context):
    with resp_over_tls(node, context) as client:
        assert client("PING") == PONG


def assert_refused(node, context, reason):
    with pytest.raises(ssl.SSLError, match=reason):
        assert_served(node, context)


def await_close(connection):
    with suppress(ConnectionResetError):
        while connection.recv(1 << 16):
            pass


@each_layout
@each_version
def test_one_port_serves_each_protocol_over_tls_and_plain_on_loopback(start, pki, layout, version):
    node, context = start(layout), pki.context(version=version)
    with resp_over_tls(node, context) as client, native_over_tls(node, context) as native:
        assert client.socket.version() == version.name.replace("_", ".")
        assert client("SET", "key", "value") == OK
        assert native.get(b"key") == b"value"
    with urllib.request.urlopen(f"https://localhost:{node.port}/health", context=context) as response:
        assert response.read() == b"ok\n"
    with RespClient(node.port) as plain:
        assert plain("GET", "key") == b"value"
    assert "closing" not in node.log()


def test_redis_py_redis_cli_and_curl_work_with_an_rsa_certificate_and_its_chain(start, pki, tmp_path):
    middle = issue(tmp_path, "middle", pki.authority)
    own = issue(tmp_path, "own", middle, names=LOCAL_NAMES, key=["rsa:2048"])
    own.cert.write_text(own.cert.read_text() + middle.cert.read_text())
    node = start("wide", **own.settings)
    with node.redis(ssl=True, ssl_ca_certs=pki.ca) as client:
        assert client.set("key", "value")
    assert run("redis-cli", "-p", node.port, "--tls", "--cacert", pki.ca, "GET", "key").stdout == "value\n"
    metrics = run("curl", "-fsS", "--noproxy", "*", "--cacert", pki.ca, f"https://localhost:{node.port}/metrics")
    assert "baton_" in metrics.stdout


@pytest.mark.parametrize("flags", [["-tls1_1"], ["-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA"]], ids=" ".join)
def test_old_versions_and_ciphers_are_refused(start, flags):
    node = start()
    command = ["openssl", "s_client", "-connect", f"127.0.0.1:{node.port}", "-cipher", "ALL:@SECLEVEL=0", *flags]
    assert "alert" in run(*command, status=1).stderr


def test_what_the_systems_configuration_forbids_stays_forbidden(start, pki, tmp_path):
    policy = tmp_path / "openssl.cnf"
    sections = "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = policy\n[policy]\n"
    policy.write_text(sections + "Ciphersuites = TLS_AES_256_GCM_SHA384\nCipherString = AES256-SHA\n")
    node = start(env={"OPENSSL_CONF": str(policy)})
    with connect(node, pki.context()) as connection:
        assert connection.cipher()[0] == "TLS_AES_256_GCM_SHA384"
    assert_refused(node, pki.context(version=TLS_1_2), "PROTOCOL_VERSION")


@each_layout
def test_large_values_and_long_pipelines_arrive_whole_at_a_client_that_reads_late(start, pki, layout):
    node, chance = start(layout), random.Random(1)
    values = [chance.randbytes(size) for size in (0, 1, 16383, 16384, 16385, 65536, 300_000, 5 * MIB)]
    keys = [*range(len(values))] * 3 + [1] * 5000
    with resp_over_tls(node, pki.context()) as client:
        assert set(client.pipeline(["SET", key, value] for key, value in enumerate(values))) == {OK}
        assert client.pipeline(["GET", key] for key in keys) == [values[key] for key in keys]


@each_version
@pytest.mark.parametrize("piece_bytes", [1, 1 << 20], ids=["byte by byte", "at once"])
def test_requests_are_served_however_their_records_are_cut(start, pki, version, piece_bytes):
    count = 20 if piece_bytes == 1 else 5000
    with ByHand(start(), pki.context(version=version)) as client:

        def flush():
            while piece := client.outgoing.read(piece_bytes):
                client.socket.sendall(piece)

        client.flush = flush
        client.shake_hands()
        for _ in range(count):
            client.tls.write(encode("PING"))
        flush()
        assert client.read(7 * count) == b"+PONG\r\n" * count


@each_layout
@each_version
@pytest.mark.parametrize("says_goodbye", [True, False], ids=["close_notify", "only FIN"])
def test_a_client_that_closes_its_half_gets_its_replies_and_a_goodbye(start, pki, layout, version, says_goodbye):
    value = bytes(2 * MIB)
    with ByHand(start(layout), pki.context(version=version)) as client:
        client.shake_hands()
        client.tls.write(encode("SET", "key", value) + encode("GET", "key") * 4)
        if says_goodbye:
            with suppress(ssl.SSLWantReadError):
                client.tls.unwrap()
        client.flush()
        if not says_goodbye:
            client.socket.shutdown(socket.SHUT_WR)
        assert client.read() == b"+OK\r\n" + b"$%d\r\n%s\r\n" % (len(value), value) * 4


def test_quit_and_a_stop_end_with_a_goodbye(start, pki):
    node = start()
    with resp_over_tls(node, pki.context()) as quitter, resp_over_tls(node, pki.context()) as stayer:
        assert (quitter("QUIT"), stayer("PING")) == (OK, PONG)
        assert quitter.replies.read() == b""
        node.stop()
        assert stayer.replies.read() == b""


def test_clients_that_vanish_with_replies_on_their_way_harm_nobody(start, pki):
    node = start("wide")
    for _ in range(10):
        with resp_over_tls(node, pki.context()) as client:
            assert client("SET", "key", bytes(MIB)) == OK
            client.send(encode("GET", "key") * 20)
    wait_until(lambda: node.stats()["connections"] == 1, "their end")
    assert_served(node, pki.context())


def test_a_damaged_record_ends_its_connection_and_does_not_run(start, pki):
    node = start()
    with ByHand(node, pki.context()) as client:
        client.shake_hands()
        client.tls.write(encode("SET", "key", "value"))
        sealed = client.outgoing.read()
        client.socket.sendall(sealed[:-1] + bytes([sealed[-1] ^ 1]))
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            client.read()
    assert node.stats()["rows"] == 0


def s_client(stack, node, *flags):
    command = ["openssl", "s_client", "-brief", "-connect", f"127.0.0.1:{node.port}", *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = stack.enter_context(subprocess.Popen(command, bufsize=0, **pipes))
    stack.callback(process.kill)
    return process


def test_a_client_may_change_its_keys(start, stack):
    client = s_client(stack, start("wide"), "-tls1_3")
    for _ in range(3):
        client.stdin.write(b"K\n")
        assert b"KEYUPDATE\n" in iter(client.stderr.readline, b"")
        client.stdin.write(b"ping\n")
        assert client.stdout.readline() == b"+PONG\r\n"


def test_a_client_may_not_renegotiate(start, stack):
    node = start()
    client = s_client(stack, node, "-tls1_2")
    client.stdin.write(b"R\n")
    assert b"no renegotiation" in client.stderr.read()
    wait_until(lambda: "it asked to renegotiate" in node.log(), "the log's line")


@each_layout
def test_no_byte_of_a_reply_leaves_before_its_write_is_on_disk(start, pki, layout):
    node = start(layout, program=FAULTY_NODE, Durability="commit", RedoLogSize="4M")
    with resp_over_tls(node, pki.context()) as client:
        assert client("SET", "first", 1) == OK
        with node.steered_by("slow-disk"):
            client.send(encode("SET", "second", 2))
            wait_until(lambda: node.stats()["rows"] == 2, "the write to run")
            assert not client.is_answered(0.1)
        assert client.receive() == OK


def test_connections_and_unfinished_handshakes_live_through_reshapes(start, pki, stack):
    node, value = start(LoginTimeout=NO_DEADLINE), random.Random(2).randbytes(MIB)
    admin = stack.enter_context(native_over_tls(node, pki.context()))
    client, subscriber = (stack.enter_context(resp_over_tls(node, pki.context())) for _ in range(2))
    assert client("SET", "key", value) == OK
    assert subscriber("SUBSCRIBE", "news") == [b"subscribe", b"news", 1]
    for layout in ("wide", "four-stage", "query", "single"):
        with ByHand(node, pki.context()) as newcomer:
            newcomer.shake_hands()
            client.send(encode("GET", "key") * 12)
            assert admin.reshape(layout).status == Status.OK
            newcomer.tls.write(encode("PUBLISH", "news", layout))
            newcomer.flush()
            assert newcomer.read(4) == b":1\r\n"
        assert subscriber.receive() == [b"message", b"news", layout.encode()]
        assert [client.receive() for _ in range(12)] == [value] * 12


def stall(stack, node, context, hello_bytes=-1):
    client = stack.enter_context(ByHand(node, context))
    client.socket.sendall(client.outgoing.read(hello_bytes))
    return client.socket


@each_layout
def test_stalled_handshakes_hold_up_nobody(start, pki, stack, layout):
    node, context = start(layout, LoginTimeout=NO_DEADLINE), pki.context()
    for hello_bytes in [1, 5, 100, -1] * 20:
        stall(stack, node, context, hello_bytes)
    assert_served(node, context)


def test_the_oldest_stalled_handshakes_give_way_so_that_their_memory_is_bounded(start, pki, stack):
    node, context = start(LoginTimeout=NO_DEADLINE, ClientBufferMemory="16M"), pki.context()
    stalled = [stall(stack, node, context) for _ in range(100)]
    assert_served(node, context)
    await_close(stalled[0])
    wait_until(lambda: node.stats()["connections"] <= 64 + 1, "all but 64 to be closed")
    assert "others wait for its place" in node.log()


@pytest.mark.parametrize("hello_bytes", [1, 100, -1])
def test_a_handshake_has_a_deadline_even_without_a_password(start, pki, stack, hello_bytes):
    node = start(LoginTimeout=100)
    await_close(stall(stack, node, pki.context(), hello_bytes))
    assert "has not finished its TLS handshake within LoginTimeout" in node.log()


def test_a_request_passes_the_handshakes_that_came_before_it(start, pki, stack):
    node, context = start(LoginTimeout=NO_DEADLINE), pki.context()
    client = stack.enter_context(resp_over_tls(node, context))
    crowd = [stack.enter_context(ByHand(node, context)) for _ in range(200)]
    wait_until(lambda: node.stats()["connections"] == len(crowd) + 2, "the crowd to be accepted")
    # epoll lists sockets in the order in which they became readable.
    arrivals = stack.enter_context(select.epoll())
    for member in (client, *crowd):
        arrivals.register(member.socket, select.EPOLLIN | select.EPOLLONESHOT)
    with frozen(node.process):
        for member in crowd:
            member.flush()
        client.send(encode("PING"))
    order = []
    while len(order) <= len(crowd):
        order += [descriptor for descriptor, _ in arrivals.poll()]
    assert order.index(client.socket.fileno()) < len(crowd) / 2


def test_failed_handshakes_are_logged_but_not_each(start, pki):
    node = start()
    for _ in range(20):
        with pytest.raises(ssl.SSLCertVerificationError):
            assert_served(node, ssl.create_default_context(cafile=pki.other_authority.cert))
    wait_until(lambda: node.stats()["connections"] == 1, "their end")
    assert 1 <= node.log().count("its TLS handshake failed: tlsv1 alert unknown ca") < 10


def test_a_full_node_answers_probes_and_turns_clients_away_over_tls(start, pki):
    node = start(MaxClients=1)
    with resp_over_tls(node, pki.context()) as first:
        assert first("PING") == PONG
        with urllib.request.urlopen(f"https://localhost:{node.port}/ready", context=pki.context()) as response:
            assert response.read() == b"ready\n"
        with resp_over_tls(node, pki.context()) as second:
            assert second("PING") == error("ERR max number of clients reached")


def test_a_node_without_tls_turns_a_tls_client_away_and_logs_why(node, pki):
    assert_refused(node, pki.context(), "WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE")
    assert "it asks for TLS, which needs TlsCertFile and TlsKeyFile" in node.log()


@each_version
def test_with_a_ca_file_a_client_needs_a_certificate_that_it_signed(start, pki, version):
    node = start("wide", TlsCaFile=pki.ca)
    assert_refused(node, pki.context(version=version), "CERTIFICATE_REQUIRED|HANDSHAKE_FAILURE")
    assert_refused(node, pki.context(pki.stranger, version), "UNKNOWN_CA")
    assert_served(node, pki.context(pki.client, version))


@pytest.mark.parametrize("bound", ["0.0.0.0", "::"])
def test_another_machine_needs_tls_and_is_told_so_in_its_protocol(start, pki, in_own_network, password_file, bound):
    prefix = in_own_network("PATH=$PATH:/usr/sbin; ip link set lo up; ip address add 192.0.2.1/32 dev lo")
    node = start(prefix=prefix, BindAddress=bound, PasswordFile=password_file)
    inside = ["nsenter", "--target", node.pid, "--user", "--net", "--preserve-credentials"]
    redis_cli = [*inside, "env", "REDISCLI_AUTH=open sesame", "redis-cli", "-p", node.port]
    curl = [*inside, "curl", "-sSi", "--noproxy", "*", "--cacert", pki.ca]
    stats = [*inside, BATON, "stats", "--port", node.port, "--password-file", password_file]
    refusal = "this node takes only TLS from other machines"

    assert f"ERR {refusal}" in run(*redis_cli, "-h", "192.0.2.1", "SET", "key", 1, status=None).stderr
    response = run(*curl, f"http://192.0.2.1:{node.port}/metrics").stdout
    assert response.startswith("HTTP/1.1 400") and refusal in response
    assert f"{refusal}; add --tls" in run(*stats, "--host", "192.0.2.1", status=2).stderr
    assert node.log().count(refusal) >= 1

    assert run(*redis_cli, "-h", "192.0.2.1", "--tls", "--cacert", pki.ca, "DBSIZE").stdout == "0\n"
    assert run(*curl, f"https://192.0.2.1:{node.port}/health").stdout.startswith("HTTP/1.1 200")
    run(*stats, "--host", "192.0.2.1", "--tls-ca", pki.ca)
    for loopback in ["127.0.0.1", "127.0.0.2"] + ["::1"] * (bound == "::"):
        assert run(*redis_cli, "-h", loopback, "PING").stdout == "PONG\n"


def common_name(node, context):
    with connect(node, context) as connection:
        return connection.getpeercert()["subject"][0][0][1]


@each_layout
def test_sighup_changes_the_certificate_and_drops_no_connection(start, pki, tmp_path, layout):
    own = issue(tmp_path, "first", pki.authority, names=LOCAL_NAMES)
    node, context, counts, is_over = start(layout, **own.settings), pki.context(), [], threading.Event()
    with resp_over_tls(node, context) as client, ByHand(node, context) as halfway:

        def count():
            while not is_over.is_set():
                counts.extend(client.pipeline([["INCR", "count"]] * 50))

        halfway.shake_hands()
        counter = threading.Thread(target=count)
        counter.start()
        try:
            for name in ("second", "third"):
                for new, old in zip(issue(tmp_path, name, pki.authority, names=LOCAL_NAMES), own, strict=True):
                    new.replace(old)
                assert "were read again" in node.reload()
                assert common_name(node, context) == name
        finally:
            is_over.set()
            counter.join()
        assert [*counts, client("INCR", "count")] == list(range(1, len(counts) + 2))
        halfway.tls.write(encode("PING"))
        halfway.flush()
        assert halfway.read(7) == b"+PONG\r\n"


def test_a_failed_reload_keeps_the_old_certificate(start, pki, tmp_path):
    own = issue(tmp_path, "first", pki.authority, names=LOCAL_NAMES)
    node = start(**own.settings)
    shutil.copy(pki.node.cert, own.cert)
    assert "changes nothing: TlsKeyFile: the key in" in node.reload()
    own.cert.unlink()
    os.mkfifo(own.cert)
    assert f"changes nothing: TlsCertFile: {own.cert} is not a regular file" in node.reload()
    assert common_name(node, pki.context()) == "first"


def test_sighup_turns_tls_on_and_off(start_node, pki, tmp_path):
    file = tmp_path / "node.conf"
    file.write_text("MaxClients = 100;\n")
    node = start_node("wide", arguments=["--config", file])
    file.write_text("".join(f'{name} = "{path}";\n' for name, path in pki.node.settings.items()))
    node.reload()
    with resp_over_tls(node, pki.context()) as client:
        file.write_text("MaxClients = 100;\n")
        node.reload()
        assert client("PING") == PONG
    assert_refused(node, pki.context(), "WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE")


@each_version
def test_no_session_outlives_a_change_of_the_ca(start, pki, tmp_path, version):
    ca = shutil.copy(pki.ca, tmp_path)
    node, context = start(TlsCaFile=ca), pki.context(pki.client, version)
    with resp_over_tls(node, context) as client:
        assert client("PING") == PONG
        shutil.copy(pki.other_authority.cert, ca)
        node.reload()
        with (
            pytest.raises(ssl.SSLError, match="UNKNOWN_CA"),
            resp_over_tls(node, context, session=client.socket.session) as again,
        ):
            again("PING")
        assert client("PING") == PONG
    assert_served(node, pki.context(pki.stranger, version))


def assignments(settings):
    return [word for name, value in settings.items() if value for word in ("--set", f"{name}={value}")]


@pytest.fixture(scope="module")
def odd_files(pki):
    directory = pki.ca.parent
    run("openssl", "pkey", "-in", pki.node.key, "-aes256", "-passout", "pass:secret", "-out", directory / "locked")
    lines = pki.node.cert.read_text().splitlines(keepends=True)
    (directory / "cut").write_text("".join(lines + lines[:3] + lines[-1:]))
    (directory / "empty").touch()
    return directory


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"TlsKeyFile": None}, "TlsCertFile: a certificate needs its key; set TlsKeyFile too"),
        ({"TlsCertFile": None}, "TlsKeyFile: a key needs its certificate; set TlsCertFile too"),
        ({"TlsCertFile": None, "TlsKeyFile": None, "TlsCaFile": "authority.crt"}, "TlsCaFile: clients can show"),
        ({"TlsCertFile": "absent"}, "TlsCertFile: can't read absent: No such file"),
        ({"TlsCertFile": "node.key"}, "TlsCertFile: node.key has no certificate in it"),
        ({"TlsCertFile": "cut"}, "TlsCertFile: a certificate in cut is damaged"),
        ({"TlsKeyFile": "client.key"}, "TlsKeyFile: the key in client.key does not belong"),
        ({"TlsKeyFile": "locked"}, "TlsKeyFile: the key in locked is encrypted"),
        ({"TlsKeyFile": "node.crt"}, "TlsKeyFile: node.crt has no private key"),
        ({"TlsCaFile": "empty"}, "TlsCaFile: empty has no certificate in it"),
    ],
)
def test_a_wrong_file_is_named_with_its_setting_at_a_start_and_by_check(pki, odd_files, changes, message):
    arguments = assignments({**pki.node.settings, "Durability": "none", **changes})
    for action in (["--check"], ["--port", 0]):
        assert batond(*arguments, *action, cwd=odd_files, status=2).stderr.startswith(f"batond: --set: {message}")


def test_one_file_from_a_windows_editor_may_hold_both_key_and_certificate(start, pki, tmp_path):
    both = tmp_path / "both.pem"
    both.write_text(pki.node.key.read_text() + pki.node.cert.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert_served(start(TlsCertFile=both, TlsKeyFile=both), pki.context())


def notices_of(settings):
    return " ".join(json.loads(batond(*assignments(settings), "--check", "--json").stdout)["notices"])


def test_an_expired_certificate_gets_a_notice(pki, tmp_path):
    run("openssl", "x509", "-in", pki.node.cert, "-key", pki.node.key, "-days", -1, "-out", tmp_path / "old")
    assert "has expired" in notices_of({**pki.node.settings, "TlsCertFile": tmp_path / "old"})


def test_a_credential_of_the_service_can_be_checked_outside_it_but_not_run(pki):
    settings = {**pki.node.settings, "TlsKeyFile": "/run/credentials/absent.service/tls-key"}
    assert "only the service can read" in notices_of(settings)
    assert "TlsKeyFile: can't read" in batond(*assignments(settings), "--port", 0, status=2).stderr
