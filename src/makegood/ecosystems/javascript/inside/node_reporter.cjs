// Loaded into a node:test file's own process, first with --require and then as its reporter.
// It writes the report that task.py describes.
"use strict";
const { appendFileSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { failure } = require("./failures.cjs");

const { MAKEGOOD_REPORT: file, MAKEGOOD_TEST: testFile } = process.env;

function report(event, name = "", more = {}) {
  appendFileSync(file, JSON.stringify({ event, name, ...more }) + "\n");
}

function fail(name, error) {
  while (error?.code === "ERR_TEST_FAILURE" && error.cause) error = error.cause;
  report("failed", name, failure(error));
}

let reporting = false;

if (isMainThread && file) {
  // Processes that the tests start are not the runner.
  process.execArgv.length = 0;
  for (const name of ["MAKEGOOD_REPORT", "MAKEGOOD_TEST", "MAKEGOOD_OWN"]) delete process.env[name];
  process.on("uncaughtExceptionMonitor", (error) => fail(testFile, error));
  // A file that never uses node:test starts no reporter. process.exit() skips this event.
  process.once("beforeExit", () => reporting || report("end"));
}

module.exports = async function* (events) {
  reporting = true;
  const names = [];
  const seen = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const isFileEntry = data.name === data.file || data.name === process.argv[1] || data.name === "<root>";
    let name = isFileEntry ? testFile : `${testFile}::${[...names.slice(0, data.nesting), data.name].join(" > ")}`;
    const isReal = !isFileEntry && data.details?.type !== "suite" && data.name !== "<anonymous>";
    if (isReal) {
      seen.set(name, (seen.get(name) ?? 0) + 1);
      if (seen.get(name) > 1) name += ` #${seen.get(name)}`;
      report("found", name);
    }
    if (data.skip !== undefined || data.todo !== undefined || data.expectFailure) {
      report("skipped", name, { summary: data.todo === undefined ? "" : "it is marked as todo" });
    } else if (type === "test:pass") {
      if (isReal) report("passed", name);
    } else if (data.details.error?.failureType !== "subtestsFailed") {
      fail(name, data.details.error);
    }
  }
  report("end");
};
