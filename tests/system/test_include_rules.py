"""scripts/check_includes.py, on small trees of its own."""

import sys

import pytest

from harness import ROOT, SANITIZED, run

pytestmark = pytest.mark.skipif(SANITIZED, reason="they run no program of the build")


@pytest.mark.parametrize(
    ("tree", "complaint"),
    [
        ({"src/store/a.c": "base/b.h", "tools/c.c": "config/d.h"}, None),
        ({"src/base/a.c": "store/b.h"}, "src/base/a.c:1: may not include store/b.h"),
        ({"src/blocks/tc/deep/a.c": "blocks/tc/b.h", "src/node/c.c": "blocks/ldm/d.h"}, None),
        ({"src/blocks/tc/a.c": "blocks/ldm/b.h"}, "src/blocks/tc/a.c:1: may not include blocks/ldm/b.h"),
        ({"src/blocks/tc/deep/a.c": "blocks/ldm/deep/b.h"}, "may not include blocks/ldm/deep/b.h"),
        ({"src/commands/deep/a.c": "signals/b.h"}, "may not include signals/b.h"),
        ({"tools/a.c": "store/b.h"}, "may not include store/b.h"),
        ({"src/client/a.c": "base/b.h", "src/base/b.c": "base/b.h"}, "src/client/a.c:1: may not include base/b.h"),
        ({"src/store/a.h": "store/b.h", "src/store/b.h": "store/a.h"}, "include each other"),
    ],
)
def test_only_includes_that_run_one_way_pass(tmp_path, tree, complaint):
    for name, header in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    result = run(sys.executable, ROOT / "scripts/check_includes.py", *tree, cwd=tmp_path, status=1 if complaint else 0)
    assert (complaint or "") in result.stderr
