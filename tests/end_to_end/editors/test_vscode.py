import json
import shutil

from end_to_end.editors.expecting import becomes, has_said, shows
from support.waiting import until

# Another extension, which writes down each call that it gets.
NEIGHBOUR = """
const vscode = require("vscode");
exports.activate = () => {
  const note = (...call) => require("fs").appendFileSync(process.env.HOME + "/calls", JSON.stringify(call) + "\\n");
  vscode.commands.registerCommand("neighbour.note", (given) => note("command", given.changes_detected ?? given));
  const livectx = vscode.extensions.getExtension("livectx.livectx").exports;
  const once = livectx.onRefresh(async (event) => {
    once.dispose();
    event.changes_detected = ["spoilt"];
    throw new Error("broken");
  });
  livectx.onRefresh((event) => note("api", event.changes_detected));
  note("ready");
};
"""


def add_neighbour(shop, vscode):
    """Returns a function that lists the neighbour's calls."""
    # Without its index, the folder is scanned afresh.
    ignore = shutil.ignore_patterns("extensions.json")
    vscode.extensions = shutil.copytree(vscode.extensions, shop.root / "extensions", ignore=ignore)
    manifest = {
        "name": "neighbour",
        "publisher": "test",
        "version": "1.0.0",
        "engines": {"vscode": "^1.90.0"},
        "main": "main.js",
        "activationEvents": ["onStartupFinished"],
        "extensionDependencies": ["livectx.livectx"],
    }
    shop.write(vscode.extensions / "test.neighbour-1.0.0/package.json", json.dumps(manifest))
    shop.write(vscode.extensions / "test.neighbour-1.0.0/main.js", NEIGHBOUR)
    calls = shop.write(shop.user / "calls", "")
    return lambda: sorted(map(json.loads, calls.read_text().splitlines()), key=str)


def test_callbacks_and_the_home_are_the_users_alone(shop, vscode):
    calls = add_neighbour(shop, vscode)
    note = {"command": "neighbour.note"}
    theirs = {
        "livectx.plumbing.home": str(shop.root / "nowhere"),
        "livectx.callbacks": [note | {"args": ["workspace"]}],
    }
    shop.write(".vscode/settings.json", json.dumps(theirs))
    shop.start()
    vscode.open(announce=False, callbacks=[{"command": "missing"}, note, note | {"args": ["mine"]}])
    shows(vscode, "no sessions")
    becomes(calls, [["ready"]])

    shop.write("CLAUDE.md", "- Use spaces.\n")
    first = [["api", ["CLAUDE.md"]], ["command", "mine"], ["command", ["CLAUDE.md"]], ["ready"]]
    becomes(calls, first)
    failures = ["livectx: a callback failed: broken", "livectx: a callback failed: command 'missing' not found"]
    becomes(lambda: sorted(vscode.messages()), failures)

    vscode.configure(home="~/nowhere")
    shows(vscode, "down")
    vscode.configure(announce=False)
    shows(vscode, "no sessions")
    shop.write(".livectx/rules/a.md", "A rule.\n")
    becomes(calls, [["api", [".livectx/rules/a.md"]], *first])
    assert sorted(vscode.messages()) == failures


def test_each_folder_has_its_project_and_names_are_plain_text(shop, vscode):
    other = shop.write(shop.root / "other/NOTES.md", "").parent
    shop.git("init", cwd=other)
    folders = {"folders": [{"path": "shop"}, {"path": "other"}]}
    shop.start().session(session_id="**$(x)**")
    vscode.open(shop.write(shop.root / "both.code-workspace", json.dumps(folders)))
    shows(vscode, "1 current")
    vscode.item.hover()
    becomes(vscode.page.locator(".workbench-hover").all_inner_texts, ["claude-code **$(x)**: current"])

    shop.write(other / ".livectx/rules/[a](command:livectx.showDiff).md", "Be brief.\n")
    has_said(vscode, "refreshed .livectx/rules/[a] (command:livectx.showDiff).md (other)")
    toast = vscode.page.locator(".notification-list-item-message", has_text="refreshed")
    toast.wait_for()
    assert toast.locator("a").count() == 0
    vscode.page.get_by_role("button", name="Show Diff").click()
    until(lambda: "+Be brief." in vscode.text())
    shows(vscode, "no sessions")
    vscode.pick("", "CLAUDE.md")
    shows(vscode, "1 current")
