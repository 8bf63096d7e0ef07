"""Django's cache, through django-redis, at its usual address."""

import os
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.core.cache import cache
from redis import Redis

PORT = int(os.environ["BATON_PORT"])
settings.configure(
    CACHES={"default": {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": f"redis://127.0.0.1:{PORT}/1"}}
)

cache.set("visits", 0, timeout=1000)
with ThreadPoolExecutor(8) as pool:
    counts = list(pool.map(lambda _: cache.incr("visits"), range(400)))
assert sorted(counts) == list(range(1, 401))
assert 0 < cache.ttl("visits") <= 1000

cache.set_many({f"user:{i}": {"id": i} for i in range(100)})
assert cache.get_many(["user:7", "absent"]) == {"user:7": {"id": 7}}
assert (cache.add("user:7", "again"), cache.delete_pattern("user:1*"), len(cache.keys("user:*"))) == (False, 11, 89)
assert (cache.sadd("tags", "a", "b", "a"), cache.smembers("tags")) == (2, {"a", "b"})
with cache.lock("section"):
    assert not cache.lock("section").acquire(blocking=False)

elsewhere = Redis("127.0.0.1", PORT)
elsewhere.set("in database 0", 1)
cache.clear()
assert (cache.get("visits"), elsewhere.exists("in database 0")) == (None, 1)
