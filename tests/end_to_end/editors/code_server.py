"""Real code-server with the packaged extension, driven through its page in Chromium.

The two share a network namespace that holds nothing but loopback, so neither can reach another host.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess

from driver import can_isolate
from end_to_end.editors.programs import EDITORS, installed
from netns import IsolatedProcess
from support.needs import browser, lacking, library, program
from support.waiting import until

ADDRESS = "127.0.0.1:18081"
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "git.enabled": False,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
}
# Toasts fade, merge, and are dropped when they come fast, but a screen reader is told of every notification.
NOTE_ALERTS = """
window.alerts = [];
new MutationObserver((changes) => {
  for (const {target, addedNodes} of changes) {
    if (target.classList?.contains('monaco-alert')) addedNodes.forEach((node) => window.alerts.push(node.textContent));
  }
}).observe(document, {childList: true, subtree: true});
"""


def _environment(home):
    return {"HOME": str(home), "PATH": f"{installed('code-server').parent}:/usr/bin:/bin", "EXTENSIONS_GALLERY": "{}"}


def install_extension(folder):
    """Package a copy of the extension, install that .vsix, and return the extensions folder."""
    server, source, modules = installed("code-server"), folder / "source", EDITORS / "vscode/node_modules"
    if not modules.exists():
        lacking("`npm install` has not been run in editors/vscode")
    if not can_isolate():
        lacking("no network namespace can be made, and code-server never runs without one")
    shutil.copytree(EDITORS / "vscode", source, ignore=shutil.ignore_patterns("node_modules", "out", "*.vsix"))
    (source / "node_modules").symlink_to(modules)
    for command in (
        [installed("npm"), "run", "--offline", "package", "--", "--out", "livectx.vsix"],
        [server, "--extensions-dir", folder / "extensions", "--install-extension", "livectx.vsix"],
    ):
        subprocess.run([program("unshare"), "-rn", *command], cwd=source, env=_environment(folder), check=True)
    return folder / "extensions"


class CodeServer:
    def __init__(self, box, cleanup, extensions):
        self.box, self.cleanup, self.extensions, self.browser = box, cleanup, extensions, browser()
        self.data = box.root / "code"

    def open(self, folder=None, env=None, poll_seconds=3600, **settings):
        self.box.write(self.data / "User/settings.json", json.dumps(QUIET))
        self.configure(pollSeconds=poll_seconds, **settings)
        playwright = self.cleanup.enter_context(library("playwright.sync_api").sync_playwright())
        launcher = self._launcher_beside(self._serve(env or {}))
        chromium = playwright.chromium.launch(executable_path=launcher, env=self.box.env)
        self.cleanup.callback(chromium.close)
        self.page = chromium.new_page()
        self.page.add_init_script(NOTE_ALERTS)
        folder = folder or self.box.project
        self.page.goto(f"http://{ADDRESS}/?{'folder' if folder.is_dir() else 'workspace'}={folder}")
        self.item = self.page.locator('[id="livectx.livectx.status"]')
        self.item.wait_for(timeout=90_000)
        return self

    def configure(self, **settings):
        named = {f"livectx.{name}": value for name, value in settings.items()}
        self.box.write(self.data / "Machine/settings.json", json.dumps(named))

    def indicator(self):
        return self.item.inner_text().strip()

    def messages(self):
        alerts = (re.fullmatch("(?:Info|Warning|Error): (.*livectx.*)", one) for one in self.page.evaluate("alerts"))
        return [found[1] for found in alerts if found]

    def refresh(self, force=False):
        self.pick(">", "livectx: Force Refresh" if force else "livectx: Refresh Now")

    def show_diff(self):
        self.pick(">", "livectx: Show Diff")

    def text(self):
        # The editor keeps its lines in any order, and places each with `top`.
        lines = self.page.locator(".editor-instance .view-line").evaluate_all(
            "lines => lines.sort((a, b) => a.offsetTop - b.offsetTop).map(line => line.textContent)"
        )
        return "\n".join(lines).replace("\xa0", " ")

    def add_line(self, name, line):
        """Put a line at the top of a file, and save it."""
        self.pick("", name)
        self.page.locator(f'.monaco-editor.focused[data-uri$="{name}"]').wait_for()
        self.page.keyboard.insert_text(line + "\n")
        until(lambda: line in self.text())
        self.page.keyboard.press("Control+s")

    def pick(self, prefix, label):
        """Choose a command or a file in the palette."""
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(prefix + label)
        self.page.locator(".quick-input-list .label-name", has_text=label).first.click()

    def _serve(self, env):
        """Start code-server, and return its process id."""
        log, pid_file = self.box.root / "code-server.log", self.box.root / "code-server.pid"
        command = [
            *("sh", "-c", 'echo $$ > "$0"; exec "$@" >&2', pid_file, installed("code-server")),
            *("--auth", "none", "--bind-addr", ADDRESS, "--disable-workspace-trust"),
            *("--disable-telemetry", "--disable-update-check"),
            *("--user-data-dir", self.data, "--extensions-dir", self.extensions),
        ]
        argv = [program("env"), *map(str, command)]
        server = IsolatedProcess(argv, self.box.user, _environment(self.box.user) | env, log, subprocess.DEVNULL)
        server.model_socket.close()
        self.cleanup.callback(server.close)
        until(lambda: "HTTP server listening" in log.read_text())
        pid = int(pid_file.read_text())
        self.cleanup.callback(os.killpg, pid, signal.SIGKILL)
        return pid

    def _launcher_beside(self, pid):
        """A script that runs the browser in the network namespace of that process."""
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        command = shlex.join([program("nsenter"), f"--target={pid}", "--net", *as_user, self.browser])
        script = self.box.write(self.box.root / "browser", f'#!/bin/sh\nexec {command} "$@"\n')
        script.chmod(0o700)
        return script
