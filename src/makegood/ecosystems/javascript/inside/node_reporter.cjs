// Loaded into a node:test file's own process, first with --require and then as its reporter.
// It writes the report that task.py describes.
"use strict";
const { appendFileSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { inspect } = require("node:util");

const { MAKEGOOD_REPORT: file, MAKEGOOD_TEST: testFile, MAKEGOOD_OWN: ownPaths } = process.env;
const root = process.cwd() + "/";
const own = JSON.parse(ownPaths ?? "[]").map((path) => root + path);

function report(event, name = "", more = {}) {
  appendFileSync(file, JSON.stringify({ event, name, ...more }) + "\n");
}

// ES modules are named by URL, with escapes.
function withPaths(text) {
  return String(text).replace(/file:\/\/(\/\S+)/g, (url, path) => {
    try {
      return decodeURIComponent(path);
    } catch {
      return url;
    }
  });
}

function isOwn(place = "") {
  const from = place.slice(Math.max(place.indexOf(root), 0));
  return own.some((path) => from.startsWith(path) && /^($|[/:])/.test(from.slice(path.length)));
}

function fault(error, frames) {
  if (/^(ERR_)?MODULE_NOT_FOUND$/.test(error?.code)) {
    return isOwn(error.requireStack?.[0] ?? / imported from (.*)/.exec(error.message)?.[1]) ? "absent" : null;
  }
  if (error?.name === "ReferenceError") return isOwn(frames[0]) ? "wrong" : null;
  if (error?.name === "SyntaxError" && !/does not provide an export|Named export/.test(error.message)) {
    return isOwn(withPaths(error.stack).split("\n")[0]) ? "wrong" : null;
  }
  return null;
}

function fail(name, error) {
  while (error?.code === "ERR_TEST_FAILURE" && error.cause) error = error.cause;
  const lines = withPaths(error?.stack ?? (typeof error === "string" ? error : inspect(error))).split("\n");
  const isFrame = (line) => /^\s+at /.test(line);
  const frames = lines.filter((line) => isFrame(line) && line.includes(root));
  const said = lines.filter((line) => !isFrame(line));
  report("failed", name, {
    summary: (error?.message ? `${error.name}: ${error.message}` : said.join(" ")).slice(0, 1000),
    detail: [...said, ...frames].join("\n").slice(0, 20000),
    fault: fault(error, frames),
  });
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
