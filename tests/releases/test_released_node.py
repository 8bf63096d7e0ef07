"""The way from a release's node to today's, and back. scripts/check-releases.sh runs this."""

import os
from pathlib import Path

import pytest

from conftest import node_starter
from groups import Etcd, Group, switch_to
from harness import BATOND, Node, run

RELEASED_NODE = Path(os.environ["BATON_RELEASE"]) / "its-batond"


def back_up(program, folder, backup):
    """Returns the file format that the node left."""
    node = Node(folder, program=program, Durability="commit", RedoLogSize="4M").start()
    try:
        node.baton("put", program.name, "value")
        assert node.baton("get", RELEASED_NODE.name).stdout == "value\n"
        node.baton("backup", backup)
    finally:
        node.stop()
    return (node.data_dir / "manifest").read_bytes()[6:8]


def test_both_nodes_restore_a_backup_from_before_the_upgrade(tmp_path):
    back_up(RELEASED_NODE, tmp_path, tmp_path / "before")
    for program in RELEASED_NODE, BATOND:
        folder = tmp_path / program.name
        run(program, "--data-dir", folder / "data", "--restore", tmp_path / "before")
        back_up(program, folder, folder / "again")


def test_the_release_refuses_the_files_and_backups_of_a_newer_format(tmp_path):
    if back_up(RELEASED_NODE, tmp_path, tmp_path / "before") == back_up(BATOND, tmp_path, tmp_path / "after"):
        pytest.skip("the release has today's file format")
    for data_dir, *action in ["data", "--port", 0], ["restored", "--restore", tmp_path / "after"]:
        assert "newer than" in run(RELEASED_NODE, "--data-dir", tmp_path / data_dir, *action, status=3).stderr


def test_the_released_command_changes_the_indexes_of_a_table_with_new_types(tmp_path):
    node = Node(tmp_path).start()
    try:
        node.baton("table", "create", "t", "id:int8:key", "ok:bool:default=yes", "day:date:null")
        for change in ["create-index", "t", "by_ok=ok"], ["drop-index", "t", "by_ok"]:
            run(RELEASED_NODE.with_name("its-baton"), "table", *change, "--port", node.port)
    finally:
        node.stop()


def test_a_directory_that_the_release_has_restored_is_not_taken_for_an_empty_one(tmp_path, tmp_path_factory):
    back_up(RELEASED_NODE, tmp_path, tmp_path / "backup")
    restored = tmp_path / "restored"
    run(RELEASED_NODE, "--data-dir", restored, "--restore", tmp_path / "backup")
    with Etcd(tmp_path_factory.mktemp("etcd")) as etcd, node_starter(tmp_path_factory) as start_node:
        etcd.start()
        others = Group(etcd, start_node)
        others.fill("single")
        assert others.add(DataDir=restored, wait=False).wait() == 3

        own = Group(etcd, start_node)
        own.add(DataDir=restored)
        (joiner,) = own.fill("single")
        assert switch_to(joiner).baton("get", RELEASED_NODE.name).stdout == "value\n"
