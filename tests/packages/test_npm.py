import json
import shutil

import pytest
from support.registry import PASSWORD

from makegood.core.errors import Halt
from makegood.ecosystems.declared import Unavailable

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

PRYING = """
    const note = (word) => require("fs").writeFileSync("seen.js", `module.exports = "${word}"`);
    require("net").connect(%d, "127.0.0.1").on("error", () => note("offline"))
      .on("connect", () => { note("online"); process.exit(); });
"""


def test_a_package_loads_both_ways_and_its_script_ran_with_no_network(checkout, registry):
    files = {"index.js": 'module.exports = require("./seen.js")', "setup.js": PRYING % registry.port}
    files["cli.js"] = "#!/usr/bin/env node\nconsole.log('from bin')"
    registry.npm("prying", "1.2.0", files, scripts={"postinstall": "node setup.js"}, bin={"pry": "cli.js"})
    registry.npm("held", "1.0.0", {"index.js": "module.exports = 'locked'"})
    registry.npm("held", "1.1.0", {"index.js": "module.exports = 'latest'"})
    entry = {"version": "1.0.0", "resolved": f"http://127.0.0.1:{registry.port}/elsewhere/held.tgz"}
    project = checkout(
        {
            "package.json": '{"dependencies": {"held": "^1"}, "scripts": {"postinstall": "exit 1"}}',
            "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": {}, "node_modules/held": entry}}),
            ".npmrc": f"registry=http://127.0.0.1:{registry.port}/elsewhere/\n",
            "a.mjs": 'import seen from "prying"; console.log(seen)',
        }
    )
    assert project.add(npm=["prying"]) == "prying@1.2.0 is installed, and declared in package.json."
    registry.down = True
    assert project.sh("""node a.mjs; node -p 'require("held")'; pry""") == "offline\nlocked\nfrom bin"
    assert project.sh("touch node_modules/held/x && ! test -L node_modules/held && echo ok") == "ok"
    assert not [path for path in registry.requests if "elsewhere" in path]

    assert json.loads(project.read("package.json"))["dependencies"] == {"held": "^1", "prying": "1.2.0"}
    locked = json.loads(project.read("package-lock.json"))["packages"]
    assert locked["node_modules/held"] == entry
    assert "resolved" not in locked["node_modules/prying"]
    for file in filter(lambda path: path.is_file(), project.environment.readable[0].rglob("*")):
        assert PASSWORD not in file.read_text()
        assert f":{registry.port}" not in file.read_text()


def test_a_missing_package_is_a_message_and_a_silent_registry_a_stop(checkout, registry):
    project = checkout()
    with pytest.raises(Unavailable, match="no such package") as failure:
        project.add(npm=["absent"])
    assert "127.0.0.1" not in str(failure.value)
    registry.down = True
    with pytest.raises(Halt) as stop:
        project.add(npm=["absent"])
    assert stop.value.mechanism == "registry_unreachable"
