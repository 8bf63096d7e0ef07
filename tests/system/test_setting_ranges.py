"""Every setting and ThreadConfig attribute works at both ends of its range, or is said to have no effect.

The settings and their ranges come from batond, so a new one is covered at once, but for its row in EFFECTS.
"""

import json
import os
import re
import resource

import pytest

from harness import BATOND, ROOT, SANITIZED, batond, free_port, run

CPUS = sorted(os.sched_getaffinity(0))
UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}
NUMBER_MAX = 2**32 - 1


def ends_of(name):
    """The refusal of a wrong value tells the range, from the settings table. A text has none."""
    refusal = batond("--check", "--set", f"{name}=?", status=None).stderr
    if limits := re.search(r" from (\d+)([KMGT]?) to (\d+)([KMGT]?)", refusal):
        return [int(limits[1]) * UNITS.get(limits[2], 1), int(limits[3]) * UNITS.get(limits[4], 1)]
    if choices := re.search(r"is not valid; use (.* or [\w-]+)$", refusal):
        return re.split(", | or ", choices[1])
    return [str(CPUS[0]), str(CPUS[-1])] if "a CPU list" in refusal else []


NAMES = list(json.loads(batond("--check", "--json").stdout)["settings"])
ENDS = {name: ends_of(name) for name in NAMES}

# What else it takes for a setting to have its effect.
COMPANIONS = {"TimeBetweenGlobalCheckpoints": {"Durability": "epoch"}}

# For each setting, a test that would fail if the node took it and did nothing with it.
EFFECTS = {
    "ThreadConfig": "test_cpubind_deals_out_cpus_and_cpuset_shares_them",
    "SchedulerResponsiveness": "test_the_batches_follow_the_responsiveness_unless_their_size_is_fixed",
    "MaxBatchSize": "test_the_batches_follow_the_responsiveness_unless_their_size_is_fixed",
    "MaxSendDelay": "test_max_send_delay_spaces_the_writes_and_strands_no_reply",
    "SchedulerSpinTimer": "the_spin_method_chooses_between_fixed_and_adaptive",
    "SpinMethod": "the_spin_method_chooses_between_fixed_and_adaptive",
    "RealtimeScheduler": "attributes_win_over_the_settings_that_are_their_defaults",
    "AutomaticThreadConfig": "ndbs_other_thread_settings_give_layouts_too",
    "NumCPUs": "ndbs_other_thread_settings_give_layouts_too",
    "MaxNoOfExecutionThreads": "ndbs_other_thread_settings_give_layouts_too",
    "LockExecuteThreadToCPU": "ndbs_other_thread_settings_give_layouts_too",
    "BindAddress": "test_the_node_listens_on_just_the_listed_addresses",
    "Port": "test_the_node_listens_on_its_port_and_keeps_its_files_in_its_data_directory",
    "UnixSocket": "test_the_path_serves_each_protocol_beside_the_port",
    "TlsCertFile": "test_one_port_serves_each_protocol_over_tls_and_plain_on_loopback",
    "TlsKeyFile": "test_one_port_serves_each_protocol_over_tls_and_plain_on_loopback",
    "TlsCaFile": "test_with_a_ca_file_a_client_needs_a_certificate_that_it_signed",
    "UsersFile": "test_every_command_is_refused_to_a_user_who_may_run_all_others",
    "PasswordFile": "test_password_guards_every_request",
    "MaxClients": "test_connections_past_max_clients_are_told_why_until_one_leaves",
    "LoginTimeout": "test_a_login_may_take_as_long_as_it_is_set_to_and_idling_after_it_any_time",
    "VanishedClientTimeout": "test_a_vanished_client_loses_its_locks_and_one_that_only_stopped_reading_does_not",
    "ClientOutputLimit": "test_a_client_that_never_reads_is_closed_at_client_output_limit",
    "ClientBufferMemory": "test_an_arriving_request_leaves_an_eighth_of_its_half",
    "DataMemory": "test_full_memory_refuses_growth_whole_and_lets_reads_and_deletes_go_on",
    "EvictionPolicy": "test_every_policy_takes_many_times_its_memory_and_stays_full",
    "KeyspaceEvents": "test_an_eviction_is_an_event_and_breaks_a_watch",
    "PartitionsPerNode": "test_the_partitions_bound_the_ldms_of_a_reshape",
    "Durability": "test_a_node_serves_with_a_setting_at_the_end_of_its_range",
    "DataDir": "test_the_node_listens_on_its_port_and_keeps_its_files_in_its_data_directory",
    "RedoLogSize": "test_a_change_past_a_quarter_of_the_redo_log_is_refused_whole_by_the_settings_name",
    "BackgroundCpuShare": "test_a_running_checkpoint_shows_in_stats_and_does_not_hold_up_a_stop",
    "TimeBetweenGlobalCheckpoints": "test_durability_epoch_syncs_as_seldom_as_it_is_set_to",
    "ScriptKeys": "test_with_declared_keys_a_script_gets_no_other",
    "ScriptTimeLimit": "test_a_long_script_does_not_trip_the_watchdog",
    "ScriptMemoryLimit": "test_a_memory_bomb_ends_alone",
    "TransactionDeadlockDetectionTimeout": "test_a_wait_for_a_lock_lasts_as_long_as_it_is_set_to",
    "TransactionInactiveTimeout": "test_a_transaction_may_idle_as_long_as_it_is_set_to",
    "TimeBetweenWatchDogCheck": "test_a_blocked_and_then_stopped_node_is_warned_of_and_lives",
    "Arbiter": "test_killing_the_primary_again_and_again_loses_nothing",
    "ArbiterUser": "test_nodes_use_tls_with_each_other_and_with_an_etcd_that_wants_a_password",
    "ArbiterPasswordFile": "test_nodes_use_tls_with_each_other_and_with_an_etcd_that_wants_a_password",
    "ArbiterCaFile": "test_nodes_use_tls_with_each_other_and_with_an_etcd_that_wants_a_password",
    "ClusterSecretFile": "test_a_node_with_another_secret_is_kept_out",
    "ClusterName": "test_a_directory_with_other_data_is_refused_and_not_wiped",
    "NodeGroup": "test_nodes_with_another_number_are_a_group_of_their_own",
    "AdvertiseAddress": "test_a_second_node_at_one_address_is_kept_out",
    "MinInSync": "test_with_too_few_copies_new_writes_are_refused_and_admitted_ones_wait",
    "FailoverTimeout": "test_a_paused_primary_serves_no_old_value_and_comes_back_as_a_backup",
    "BackupReads": "test_a_backup_refuses_data_commands_until_readonly_and_writes_always",
    "Sharded": "test_each_node_sends_a_client_to_the_primary_that_has_the_slot",
    "LogLevel": "test_the_log_level_chooses_what_is_logged",
    "SlowLogThreshold": "test_the_threshold_picks_the_slow_command_from_a_pipeline",
    "SlowLogLength": "test_the_length_keeps_the_newest",
}


def assert_serves(node):
    """Also after a restart. One connection at a time, and small replies, fit the lowest limits."""
    with node.redis() as client:
        # Enough to reach every partition.
        for first in range(0, 5000, 1000):
            assert client.mset({f"k{i}": i for i in range(first, first + 1000)})
        assert client.incr("k7") == 8
        # A busy machine could use up the shortest time limit.
        if node.settings.get("ScriptTimeLimit") != ENDS["ScriptTimeLimit"][0]:
            assert client.eval("return redis.call('GET', KEYS[1])", 1, "k7") == b"8"
    node.restart()
    with node.redis() as client:
        assert client.get("k7") == (None if node.settings["Durability"] == "none" else b"8")


def test_only_texts_have_no_range():
    assert {name for name in NAMES if not ENDS[name]} == {
        *("ThreadConfig", "BindAddress", "UnixSocket", "DataDir", "KeyspaceEvents"),
        *("TlsCertFile", "TlsKeyFile", "TlsCaFile", "UsersFile", "PasswordFile"),
        *("Arbiter", "ArbiterUser", "ArbiterPasswordFile", "ArbiterCaFile"),
        *("ClusterSecretFile", "ClusterName", "AdvertiseAddress"),
    }


def test_each_setting_has_a_test_of_its_effect():
    assert set(EFFECTS) == set(NAMES), "write a test of what the new setting does, and name it in EFFECTS"
    sources = "".join(path.read_text() for path in ROOT.glob("tests/*/test_*.*"))
    assert set(EFFECTS.values()) <= set(re.findall(r"^(?:def|static void) (\w+)\(", sources, re.MULTILINE))


@pytest.mark.parametrize(
    ("settings", "most"),
    [({"SchedulerResponsiveness": 10}, 10), ({"SchedulerResponsiveness": 0, "MaxBatchSize": 3}, 3)],
)
def test_the_batches_follow_the_responsiveness_unless_their_size_is_fixed(start_node, settings, most):
    with start_node(**settings).native() as client:
        client.pipeline([(client.READ, b"key")] * 5000)
        [ldm] = [block for block in client.stats()["threads"][0]["blocks"] if block["type"] == "ldm"]
    assert most / 2 < ldm["signals"] / ldm["batches"] <= most


def test_the_node_listens_on_its_port_and_keeps_its_files_in_its_data_directory(start_node, tmp_path):
    port = free_port()
    node = start_node(Port=port, Durability="commit", DataDir=tmp_path / "here")
    assert node.port == port
    node.baton("put", "key", "value")
    node.stop()
    (tmp_path / "here").rename(tmp_path / "there")
    assert node.restart(Port=0, DataDir=tmp_path / "there").baton("get", "key").stdout == "value\n"


def test_the_partitions_bound_the_ldms_of_a_reshape(start_node):
    node = start_node(PartitionsPerNode=7)
    node.baton("reshape", "ldm={count=7}")
    with node.native() as client:
        assert b"PartitionsPerNode" in client.reshape("ldm={count=8}").body


@pytest.mark.parametrize(("name", "value"), [(name, value) for name in NAMES for value in ENDS[name]])
def test_a_node_serves_with_a_setting_at_the_end_of_its_range(name, value, start_node):
    if name == "Port" and value:
        # The port may be another program's.
        assert json.loads(batond("--check", "--json", "--port", value).stdout)["settings"]["Port"] == value
        return
    if name == "NumCPUs" and value and SANITIZED:
        value = 64  # a sanitizer takes megabytes for each thread
    node = start_node(None, **{"Durability": "commit", **COMPANIONS.get(name, {}), name: value})
    with node.redis() as client:
        shown = client.config_get(name)[name]
    assert shown == {("Port", 0): str(node.port), ("NumCPUs", 0): "auto"}.get((name, value), str(value))
    assert_serves(node)


@pytest.mark.parametrize("kind", ["recv", "tc", "ldm", "query", "send"])
def test_a_node_serves_with_the_most_threads_of_a_type(kind, start_node):
    count = 64 if SANITIZED else 1024
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4 * count:
        pytest.skip("a process may open too few files here")
    node = start_node(f"{kind}={{count={count}}}", Durability="commit")
    assert sum(thread["type"] == kind for thread in node.stats()["threads"]) == count
    assert_serves(node)


@pytest.mark.parametrize(
    "attribute",
    [
        *(f"{name}={value}" for name in ("realtime", "spintime") for value in (0, NUMBER_MAX)),
        "thread_prio=0",
        "thread_prio=10",
        *(f"{name}={cpu}" for name in ("cpubind", "cpuset") for cpu in (CPUS[0], CPUS[-1])),
    ],
)
def test_a_node_serves_with_an_attribute_at_the_end_of_its_range_on_every_thread(attribute, start_node):
    kinds = ["recv", "tc", "ldm", "query", "send", "main", *([] if "spintime" in attribute else ["io", "watchdog"])]
    assert_serves(start_node(",".join(f"{kind}={{{attribute}}}" for kind in kinds), Durability="commit"))


@pytest.mark.parametrize(
    ("settings", "notice"),
    [
        ({"TimeBetweenGlobalCheckpoints": 100}, "TimeBetweenGlobalCheckpoints is ignored"),
        ({"RedoLogSize": "1G"}, "RedoLogSize is ignored"),
        ({"SchedulerResponsiveness": 9, "MaxBatchSize": 64}, "MaxBatchSize is fixed at 64"),
        ({"ThreadConfig": "unbatched", "MaxBatchSize": 64}, "MaxBatchSize is ignored"),
        ({"ClientOutputLimit": "1G", "ClientBufferMemory": "1G"}, "ClientOutputLimit is more than the 512.0 MiB"),
        ({"MaxClients": 1000}, "not MaxClients=1000"),
        ({"ThreadConfig": "ldm={count=0,thread_prio=0}"}, "ldm has count=0, so its other attributes are ignored"),
        ({"ThreadConfig": f"ldm={{cpubind={CPUS[0]},1023}}"}, "uses only 1 of the 2 CPUs"),
        ({"ThreadConfig": "io={thread_prio=0}"}, "starts no io thread"),
        (
            {
                "ThreadConfig": f"recv={{cpubind={CPUS[0]}}},ldm={{count=0}},main={{count=0}}",
                "LockExecuteThreadToCPU": CPUS[0],
            },
            "LockExecuteThreadToCPU is ignored",
        ),
    ],
)
def test_the_log_and_check_both_tell_of_what_has_no_effect(settings, notice, start_node):
    prefix = ["prlimit", "--nofile=500"]
    flags = [f"--set={name}={value}" for name, value in {"Durability": "none", **settings}.items()]
    assert notice in run(*prefix, BATOND, "--check", *flags).stdout
    assert notice in start_node(None, prefix=prefix, **settings).log()
