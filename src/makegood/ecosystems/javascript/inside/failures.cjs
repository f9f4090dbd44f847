// Describes an error for the report, and says whether the check itself is at fault.
"use strict";
const { inspect } = require("node:util");

const root = process.cwd() + "/";
const own = JSON.parse(process.env.MAKEGOOD_OWN ?? "[]").map((path) => root + path);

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

function failure(error) {
  const lines = withPaths(error?.stack ?? (typeof error === "string" ? error : inspect(error))).split("\n");
  const isFrame = (line) => /^\s+at /.test(line);
  const frames = lines.filter((line) => isFrame(line) && line.includes(root));
  const said = lines.filter((line) => !isFrame(line));
  return {
    summary: (error?.message ? `${error.name}: ${error.message}` : said.join(" ")).slice(0, 1000),
    detail: [...said, ...frames].join("\n").slice(0, 20000),
    fault: fault(error, frames),
  };
}

module.exports = { failure };
