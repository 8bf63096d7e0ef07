"""Feast is a large install, so only scripts/check-applications.sh makes it, and names its Python."""

import os

import pytest

from harness import PATIENCE_SECONDS, ROOT, run

FEAST_PYTHON = os.environ.get("BATON_FEAST_PYTHON")


@pytest.mark.skipif(not FEAST_PYTHON, reason="scripts/check-applications.sh runs this")
def test_feast_serves_features_and_tears_down_only_its_own_keys(node):
    with node.redis() as client:
        client.set("unrelated", 1)
        result = run(
            FEAST_PYTHON, ROOT / "examples/feast/serve_features.py", "--port", node.port, timeout=4 * PATIENCE_SECONDS
        )
        assert result.stdout.splitlines()[-3:] == [
            "driver 7: trips=21 rating=4.5",
            "driver 499: trips=1497 rating=5.0",
            "driver 500: trips=None rating=None",
        ]
        assert client.keys() == [b"unrelated"]
