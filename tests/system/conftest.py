"""Fixtures that start nodes. A test fails if a node of its own crashed, tripped a sanitizer or didn't stop cleanly."""

from contextlib import ExitStack, contextmanager

import pytest

pytest.register_assert_rewrite("harness")

from harness import LAYOUTS, Node  # noqa: E402


@contextmanager
def node_starter(tmp_path_factory):
    def stop(node):
        if node.process:
            node.stop()

    with ExitStack() as cleanup:

        def start(layout="single", *, wait=True, **options):
            node = Node(tmp_path_factory.mktemp("node"), layout, **options)
            cleanup.callback(stop, node)
            return node.start(wait=wait)

        yield start


@pytest.fixture
def start_node(tmp_path_factory):
    """start_node("wide", Durability="commit") gives a ready Node."""
    with node_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="module")
def start_module_node(tmp_path_factory):
    """The same, for a node that all the tests of a file share."""
    with node_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture
def node(start_node):
    return start_node()


@pytest.fixture(params=LAYOUTS)
def layout(request):
    return request.param


@pytest.fixture
def node_in_each_layout(start_node, layout):
    return start_node(layout)
