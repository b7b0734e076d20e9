"""Makes docs/session.svg, from the real Claude Code and a real daemon, with a scripted model: `make recording`."""

import re
import tempfile
from contextlib import closing
from html import escape
from itertools import groupby

import pyte

from driver import ClaudeTerminalSession
from support import needs
from support.installing import install_without_memory_tools
from support.pages import ROOT
from support.sandbox import Sandbox
from support.texts import FILLER
from support.waiting import until
from terminal_process import TerminalProcess

ROWS, COLUMNS = 50, 96
FRAME_SECONDS, FRAME_ROWS = 4, 17
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 16
RULES = "## Testing\n\n- Run `{}` before each commit.\n\n## Packages\n\n- Install packages with pnpm.{}\n" + FILLER
# Blank lines, the time of each turn, and the status line.
LEFT_OUT = re.compile(r"^\s*$| · done | /effort")
MARK = ' <!-- livectx: deny run "npm install" -->'


class NarrowTerminal(TerminalProcess):
    size = (ROWS, COLUMNS)


class RecordedSession(ClaudeTerminalSession):
    _process_type = NarrowTerminal

    def conversation(self):
        """Return the rows of the screen from the first prompt to the input line, as runs of one colour."""
        screen = pyte.Screen(COLUMNS, ROWS)
        pyte.ByteStream(screen).feed(bytes(self.process.output))
        first = next((at for at, line in enumerate(screen.display) if line.startswith("❯ Hello")), 0)
        last = next((at for at, line in enumerate(screen.display) if at > first and line.startswith("───")), ROWS)
        shown = [at for at in range(first, last) if not LEFT_OUT.search(screen.display[at])][-FRAME_ROWS:]
        cells = ([screen.buffer[row][column] for column in range(COLUMNS)] for row in shown)
        # Many fonts lack the corner that the client draws.
        return [
            [(fg, "".join(c.data for c in run).replace("⎿", "└")) for fg, run in groupby(row, lambda cell: cell.fg)]
            for row in cells
        ]


def record(box):
    """Yield a caption and the conversation for each frame."""
    box.project = box.project.rename(box.user / "shop")
    box.configure()
    box.git("init")
    box.write("CLAUDE.md", RULES.format("pytest", ""))
    install_without_memory_tools(box, "claude-code")
    box.start()
    with RecordedSession(needs.client("claude-code"), box.project, box.user) as session:

        def turn(prompt, *steps):
            session.send(prompt, *steps)
            until(lambda: any(steps[-1] in "".join(text for _, text in row) for row in session.conversation()))
            return session.conversation()

        yield "1. Claude Code is running, and has read CLAUDE.md.", turn("Hello.", "Hello. What shall we work on?")
        box.write("CLAUDE.md", RULES.format("make test", ""))
        caption = "2. You change `pytest` to `make test` in CLAUDE.md. The next prompt brings the change."
        yield caption, turn("How do I run the tests?", "With make test.")
        box.write("CLAUDE.md", RULES.format("make test", MARK))
        steps = (session.shell("npm install left-pad"), "This project uses pnpm, so I will use that.")
        yield f"3. You add{MARK} to a rule. The call is refused.", turn("Add left-pad.", *steps)


def svg_colour(colour):
    return f"#{colour}" if re.fullmatch("[0-9a-f]{6}", colour) else "#e6e6e6"


def frame(number, caption, rows):
    lines = [f'<text x="{MARGIN}" y="{MARGIN + CELL_HEIGHT}" class="caption">{escape(caption)}</text>']
    for at, row in enumerate(rows):
        spans = "".join(f'<tspan fill="{svg_colour(colour)}">{escape(text)}</tspan>' for colour, text in row)
        lines.append(f'<text x="{MARGIN}" y="{MARGIN + (at + 3) * CELL_HEIGHT}">{spans}</text>')
    return f'<g style="animation-delay: {number * FRAME_SECONDS}s">\n' + "\n".join(lines) + "\n</g>"


def picture(frames):
    width = round(COLUMNS * CELL_WIDTH + 2 * MARGIN)
    height = (max(len(rows) for _, rows in frames) + 3) * CELL_HEIGHT + 2 * MARGIN
    # Without animation, only the last frame shows.
    style = f"""text {{ font: 14px monospace; white-space: pre }} .caption {{ fill: #ffd479 }}
g {{ opacity: 0; animation: show {len(frames) * FRAME_SECONDS}s step-end infinite }}
@keyframes show {{ 0% {{ opacity: 1 }} {100 / len(frames):.1f}% {{ opacity: 0 }} }}
@media (prefers-reduced-motion) {{ g {{ animation: none }} g:last-of-type {{ opacity: 1 }} }}"""
    parts = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" xml:space="preserve">',
        f'<style>{style}</style>\n<rect width="100%" height="100%" rx="8" fill="#1b1d22"/>',
        *(frame(number, *one) for number, one in enumerate(frames)),
        "</svg>\n",
    )
    return "\n".join(parts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="lc") as root, closing(Sandbox(root)) as sandbox:
        (ROOT / "docs/session.svg").write_text(picture(list(record(sandbox))))
