#!/bin/bash
# Usage: scripts/check-applications.sh [ARGUMENT OF pytest]...
# Runs Celery, RQ, BullMQ, django-redis and redis-py's Lock against the node, in `single` and in `wide`.
# scripts/test.sh runs all of them but BullMQ, for which this installs Node.js.
set -euo pipefail
cd "$(dirname "$0")/.."

command -v npm >/dev/null || scripts/install-deps.sh node
npm install --silent --no-save --ignore-scripts --prefix build/bullmq bullmq@6.9.0 ioredis@5.9.2
BATON_BULLMQ_MODULES=$PWD/build/bullmq/node_modules exec scripts/test.sh tests/system/test_applications.py "$@"
