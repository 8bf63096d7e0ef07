// The load of test_applications.py, for any client on Node.js.
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");

const TAGS = ["{a}", "{b}", "{c}", "{d}"];

// Each step takes a tag, and gives something true if it got through.
async function runLoad(steps) {
  const report = {};
  let stoppedAt = Infinity;
  const ended = once(process.stdin.resume(), "end").then(() => (stoppedAt = performance.now()));
  const patience = ended.then(() => sleep(1000 * Number(process.argv[3])));

  async function repeat(seen, step, tag) {
    seen.stuck++;
    for (let succeededAt = performance.now(); succeededAt < stoppedAt; await sleep(20)) {
      try {
        if (!(await step(tag))) continue;
        seen.longest_gap_ms = Math.max(seen.longest_gap_ms, Math.round(performance.now() - succeededAt));
        succeededAt = performance.now();
      } catch (error) {
        seen.errors[error] = (seen.errors[error] ?? 0) + 1;
      }
    }
    seen.stuck--;
  }

  const loops = Object.entries(steps).flatMap(([kind, step]) => {
    report[kind] = { errors: {}, longest_gap_ms: 0, stuck: 0 };
    return TAGS.map((tag) => repeat(report[kind], step, tag));
  });
  console.log("ready");
  await Promise.race([Promise.all(loops), patience]);
  console.log(JSON.stringify(report));
}

module.exports = { TAGS, runLoad };
