"""Real headless Neovim with the plugin, driven over its RPC socket."""

import subprocess
from contextlib import suppress

from end_to_end.editors.programs import EDITORS, installed
from support.needs import library
from support.waiting import until


class Neovim:
    def __init__(self, box, cleanup):
        self.box, self.cleanup, self.program = box, cleanup, installed("nvim")
        self.pynvim = library("pynvim")

    def open(self, folder=None, env=None, **options):
        # Where the manual says to put it.
        package = self.box.user / ".local/share/nvim/site/pack/livectx/start"
        package.mkdir(parents=True)
        (package / "livectx").symlink_to(EDITORS / "neovim")
        address = self.box.root / "nvim.sock"
        process = subprocess.Popen(
            [self.program, "--headless", "-n", "--listen", address],
            cwd=folder or self.box.project,
            env=self.box.env | (env or {}),
            stdin=subprocess.DEVNULL,
        )
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)

        def attach():
            with suppress(OSError):
                return self.pynvim.attach("socket", path=str(address))

        until(address.exists)
        self.nvim = until(attach)
        self.cleanup.callback(self.nvim.close)
        until(lambda: self.nvim.vvars["vim_did_enter"])
        # With a screen, Neovim stops at "Press ENTER" as it would for a user.
        self.nvim.ui_attach(120, 30, ext_linegrid=True)
        self.lua("vim.o.statusline = [[%{v:lua.require'livectx'.statusline()}]]")
        self.lua("require('livectx').setup(...)", {"poll_seconds": 3600} | options)
        return self

    def lua(self, code, *arguments):
        assert not self.nvim.api.get_mode()["blocking"], "Neovim waits for a key"
        return self.nvim.exec_lua(code, *arguments)

    def indicator(self):
        """What is drawn on the last status line."""
        cells = "vim.tbl_map(function(column) return vim.fn.screenstring(29, column) end, vim.fn.range(1, 120))"
        return "".join(self.lua(f"return {cells}")).strip()

    def messages(self):
        """Lua's own errors are among them."""
        lines = self.lua("return vim.fn.execute('messages')").splitlines()
        return [line for line in lines if line]

    def refresh(self, force=False):
        self.nvim.command("LivectxRefresh" + "!" * force)

    def show_diff(self):
        self.nvim.command("LivectxDiff")

    def text(self):
        return "\n".join(self.lua("return vim.api.nvim_buf_get_lines(0, 0, -1, false)"))

    def add_line(self, name, line):
        """Put a line at the top of a file, and save it."""
        self.nvim.command(f"silent edit {name}")
        self.nvim.current.buffer.append(line, 0)
        self.nvim.command("silent write")
