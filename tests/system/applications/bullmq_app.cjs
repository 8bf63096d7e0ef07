// BullMQ: a queue, two workers, a flow and their events.
const assert = require("node:assert/strict");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");
const { Cluster } = require("ioredis");

const seed = { host: "127.0.0.1", port: Number(process.env.BATON_PORT) };
// In a cluster, the tag keeps all keys of a queue in one slot.
const cluster = process.argv[2] === "cluster" && new Cluster([seed]);
const options = cluster ? { connection: cluster, prefix: "{bull}" } : { connection: seed };

async function work(job) {
  if (job.name === "flaky" && job.attemptsMade === 0) throw new Error("the first time");
  if (job.name === "failing") throw new Error("as planned");
  if (job.name === "total") return Object.values(await job.getChildrenValues()).reduce((a, b) => a + b);
  await job.updateProgress(50);
  return job.data.n * job.data.n;
}

async function main() {
  const queue = new Queue("jobs", options);
  const flows = new FlowProducer(options);
  const events = new QueueEvents("jobs", options);
  const workers = [1, 8].map((concurrency) => new Worker("jobs", work, { ...options, concurrency }));
  await Promise.all([events, ...workers].map((each) => each.waitUntilReady()));
  const resultOf = (job) => job.waitUntilFinished(events);

  const numbers = [...Array(300).keys()];
  const squares = await queue.addBulk(numbers.map((n) => ({ name: "square", data: { n }, opts: { priority: n % 5 } })));
  events.setMaxListeners(0);
  queue.setMaxListeners(0);
  assert.deepEqual(await Promise.all(squares.map(resultOf)), numbers.map((n) => n * n));

  assert.equal(await resultOf(await queue.add("delayed", { n: 3 }, { delay: 100 })), 9);
  assert.equal(await resultOf(await queue.add("flaky", { n: 4 }, { attempts: 2, backoff: 20 })), 16);
  await assert.rejects(resultOf(await queue.add("failing", {})), /as planned/);
  const children = [1, 2, 3].map((n) => ({ name: "square", queueName: "jobs", data: { n } }));
  assert.equal(await resultOf((await flows.add({ name: "total", queueName: "jobs", children })).job), 14);

  assert.deepEqual(await queue.getJobCounts("completed", "failed", "active"), { completed: 306, failed: 1, active: 0 });
  assert.equal((await queue.getWorkers()).length, 2);
  await queue.obliterate();
  assert.equal(await queue.getCompletedCount(), 0);
  await Promise.all([...workers, events, flows, queue].map((each) => each.close()));
  if (cluster) await cluster.quit();
}

main();
