// Mocha's reporter, which it loads before the test files. It writes the report that task.py describes.
"use strict";
const { openSync, writeSync } = require("node:fs");
const { failure } = require("./failures.cjs");

const { MAKEGOOD_REPORT: file, MAKEGOOD_TEST: checkPath } = process.env;
for (const name of ["MAKEGOOD_REPORT", "MAKEGOOD_TEST", "MAKEGOOD_OWN"]) delete process.env[name];

// Nothing is written while tests run, since they may mock the file system.
const descriptor = openSync(file, "a");
const lines = [];
const report = (event, name = "", more = {}) => lines.push(JSON.stringify({ event, name, ...more }) + "\n");
const flush = () => lines.length && writeSync(descriptor, lines.splice(0).join(""));
process.on("exit", flush);

function titleOf(test) {
  const title = (test.titlePath?.() ?? [test.fullTitle()]).join(" > ");
  return test.file ? `${test.file}::${title}` : title;
}

module.exports = function (runner) {
  const names = new Map();
  const seen = new Map();
  const waiting = new Set();
  let failed = false;

  function find(test) {
    const title = titleOf(test);
    seen.set(title, (seen.get(title) ?? 0) + 1);
    names.set(test, seen.get(title) > 1 ? `${title} #${seen.get(title)}` : title);
    waiting.add(test);
    report("found", names.get(test));
    return test;
  }

  function settle(event, test, more) {
    // A retried test is a copy. With --parallel, none is known beforehand.
    if (!names.has(test)) test = [...waiting].find((other) => titleOf(other) === titleOf(test)) ?? find(test);
    waiting.delete(test);
    report(event, names.get(test), more);
  }

  runner.suite.eachTest(find);
  runner.on("start", () => (runner.fullStackTrace = true));
  runner.on("pass", (test) => settle("passed", test));
  runner.on("pending", (test) => settle("skipped", test));
  runner.on("fail", (test, error) => {
    failed = true;
    if (test.type === "test") settle("failed", test, failure(error));
    // A hook's title ends with whichever test was next.
    else report("failed", titleOf(test).replace(/(" hook.*?) (for|in) ".*"$/, "$1"), failure(error));
  });
  runner.on("end", () => {
    const summary = "`only` or `grep` left it out";
    if (checkPath && !failed) waiting.forEach((test) => settle("skipped", test, { summary }));
    report("end");
    flush();
  });
};
