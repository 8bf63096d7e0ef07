#!/bin/bash
# Usage: scripts/check-applications.sh [ARGUMENT OF pytest]...
# Runs Celery, RQ, BullMQ, django-redis, redis-py's Lock and Feast against the node, and the cluster clients of redis-py,
# ioredis and go-redis against a sharded cluster. It installs Node.js, Go and Feast for them.
# scripts/test.sh runs all but BullMQ, Feast and the cluster clients.
set -euo pipefail
cd "$(dirname "$0")/.."

command -v npm >/dev/null || scripts/install-deps.sh node
npm install --silent --no-save --ignore-scripts --prefix build/node bullmq@6.9.0 ioredis@6.2.0
export BATON_NODE_MODULES=$PWD/build/node/node_modules

command -v go >/dev/null || scripts/install-deps.sh go
# From 1.21 on, Go fetches the newer toolchain that go-redis needs. With an older one, its tests are skipped.
if [[ -n $(go env GOTOOLCHAIN) ]]; then
    export BATON_GO_REDIS_APP=$PWD/build/go_redis_app
    go build -C tests/system/applications/go_redis -o "$BATON_GO_REDIS_APP" .
fi

scripts/install-deps.sh measure
[[ -x build/feast/bin/pip ]] || /usr/bin/python3 -m venv build/feast
build/feast/bin/pip install --quiet 'feast[redis]'
export BATON_FEAST_PYTHON=$PWD/build/feast/bin/python

exec scripts/test.sh tests/system/test_{applications,feast}.py "$@"
