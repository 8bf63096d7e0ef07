// ioredis's Cluster, with its defaults. test_applications.py says what `commands` and `load` do.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");
const { Cluster } = require("ioredis");
const { TAGS, runLoad } = require("./cluster_load.cjs");

const seed = { host: "127.0.0.1", port: Number(process.env.BATON_PORT) };
const connect = (options) => new Cluster([seed], { redisOptions: { password: process.env.BATON_PASSWORD }, ...options });
// By default it subscribes to shard channels at any one node. And when a channel's slot moves, it reads the slots only
// once, maybe from a node that has yet to hear of the move.
const connectForShardChannels = () => connect({ shardedSubscribers: true, slotsRefreshInterval: 1000 });
const client = connect();
client.defineCommand("raise", { numberOfKeys: 1, lua: "return redis.call('incr', KEYS[1])" });

async function results(pipeline) {
  return (await pipeline.exec()).map(([error, value]) => {
    if (error) throw error;
    return value;
  });
}

async function useEachType(tag) {
  await client.set(`${tag}string`, 1, "EX", 100);
  assert.deepEqual(await client.mget(`${tag}string`, `${tag}none`), ["1", null]);
  await client.hset(`${tag}hash`, "f", 1);
  assert.deepEqual(await client.hgetall(`${tag}hash`), { f: "1" });
  assert.equal(await client.rpush(`${tag}list`, 1, 2), 2);
  assert.equal(await client.sadd(`${tag}set`, 1), 1);
  assert.equal(await client.zadd(`${tag}zset`, 1, "m"), 1);
  await client.xadd(`${tag}stream`, "*", "f", 1);
  await client.xgroup("CREATE", `${tag}stream`, "group", 0);
}

async function useMovableKeys(tag) {
  assert.equal(await client.zunionstore(`${tag}union`, 1, `${tag}zset`), 1);
  assert.equal(await client.sintercard(1, `${tag}set`), 1);
  assert.deepEqual(await client.lmpop(1, `${tag}list`, "LEFT"), [`${tag}list`, ["1"]]);
  assert.ok(await client.xread("STREAMS", `${tag}stream`, 0));
  assert.ok(await client.xreadgroup("GROUP", "group", "me", "STREAMS", `${tag}stream`, ">"));
}

async function pop(waiter, tag, seconds) {
  const push = sleep(20).then(() => client.rpush(`${tag}queue`, "job"));
  return (await Promise.all([waiter.blpop(`${tag}queue`, seconds), push]))[0];
}

async function runCommands() {
  const [waiter, listener, shardListener] = [connect(), connect(), connectForShardChannels()];
  for (const tag of TAGS) {
    await useEachType(tag);
    await useMovableKeys(tag);
    assert.equal(await client.raise(`${tag}string`), 2);
    assert.deepEqual(await results(client.pipeline().raise(`${tag}string`).get(`${tag}string`)), [3, "3"]);
    assert.deepEqual(await results(client.multi().incr(`${tag}string`).get(`${tag}string`)), [4, "4"]);
    assert.deepEqual(await pop(waiter, tag, 30), [`${tag}queue`, "job"]);

    await listener.subscribe(tag);
    for (const node of client.nodes("master"))
      assert.deepEqual((await Promise.all([once(listener, "message"), node.publish(tag, "news")]))[0], [tag, "news"]);
    await shardListener.ssubscribe(tag);
    const [heard] = await Promise.all([once(shardListener, "smessage"), client.spublish(tag, "news")]);
    assert.equal(heard[1], "news");
  }

  const keys = Array.from({ length: 200 }, (_, number) => `key:${number}`);
  await Promise.all(keys.map((key) => client.set(key, key)));
  const found = await Promise.all(client.nodes("master").map((node) => node.scanStream({ match: "key:*" }).toArray()));
  assert.deepEqual(found.flat(2).sort(), keys.sort());
  await Promise.all(client.nodes("master").map((node) => node.flushall()));
  await Promise.all([client, waiter, listener, shardListener].map((each) => each.quit()));
}

async function load() {
  const waiters = Object.fromEntries(TAGS.map((tag) => [tag, connect()]));
  const listener = connectForShardChannels();
  const heard = new Set();
  listener.on("smessage", (tag) => heard.add(tag));
  for (const tag of TAGS) await listener.ssubscribe(tag);
  await runLoad({
    command: (tag) => client.incr(`${tag}command`),
    pipeline: (tag) => results(client.pipeline().incr(`${tag}pipeline`).get(`${tag}none`)),
    multi: (tag) => results(client.multi().incr(`${tag}multi`).get(`${tag}multi`)),
    script: (tag) => client.raise(`${tag}script`),
    pop: (tag) => pop(waiters[tag], tag, 1),
    "shard channel": (tag) => client.spublish(tag, "news").then(() => heard.delete(tag)),
  });
}

({ commands: runCommands, load })[process.argv[2]]().then(() => process.exit());
