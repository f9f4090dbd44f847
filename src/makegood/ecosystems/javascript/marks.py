"""Makes a test file leave a mark when a runner loads it, whether as CommonJS, a module or TypeScript."""


def with_mark(text: str, variable: str, name: str) -> str:
    files = 'typeof require === "function" ? require("fs") : import("fs")'
    write = f'fs.writeFileSync(process.env.{variable} + "/{name}", "")'
    return f"{text}\n// @ts-ignore\n;Promise.resolve({files}).then((fs) => {write});\n"
