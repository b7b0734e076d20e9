import shutil

import pytest

from end_to_end.editors.expecting import becomes, has_said, shows
from support.waiting import until


def test_callbacks_get_the_event_whatever_another_one_does(shop, neovim):
    shop.start()
    neovim.open(announce=False).lua("""
        seen = {}
        detach = require('livectx').on_refresh(function(event)
          event.changes_detected = { 'spoilt' }
          error('broken', 0)
        end)
        require('livectx').on_refresh(function(event)
          vim.api.nvim_get_current_line() -- fails anywhere but on the main loop
          table.insert(seen, event.changes_detected[1])
        end)
    """)
    shows(neovim, "no sessions")
    shop.write("CLAUDE.md", "- Use spaces.\n")
    becomes(lambda: neovim.lua("return seen"), ["CLAUDE.md"])
    neovim.lua("detach()")
    shop.write(".livectx/rules/a.md", "A rule.\n")
    becomes(lambda: neovim.lua("return seen"), ["CLAUDE.md", ".livectx/rules/a.md"])
    has_said(neovim, "a callback failed: broken")


def test_messages_in_a_row_never_wait_for_a_key(shop, neovim):
    shop.start()
    neovim.open().lua("for _ = 1, 2 do require('livectx').on_refresh(function() error('one\\ntwo', 0) end) end")
    shows(neovim, "no sessions")
    shop.write(f".livectx/rules/{'語' * 70}.md", "A rule.\n")
    until(lambda: len(neovim.messages()) == 3)
    cut, *failures = neovim.messages()
    assert cut.startswith("livectx: refreshed .livectx/rules/語語")
    assert cut.endswith("語>")
    assert failures == ["livectx: a callback failed: one two"] * 2


def test_names_and_rules_are_plain_text(shop, neovim):
    shop.start().session(session_id="%{1+1}\nx")
    neovim.open()
    shows(neovim, "1 current")
    neovim.nvim.command("LivectxStatus")
    becomes(neovim.text, "livectx: 1 current\nclaude-code %{1+1} x: current")

    shop.write(".livectx/rules/%{1+1}.md", "Start files with\n vim: set tabstop=3 :\n")
    has_said(neovim, "refreshed .livectx/rules/%{1+1}.md")
    neovim.lua("vim.o.modeline = true")
    neovim.show_diff()
    until(lambda: "tabstop=3" in neovim.text())
    # Modelines are read again whenever a plugin's `doautocmd` finds something to run.
    neovim.lua("vim.cmd('autocmd User Other let g:ran = 1'); vim.cmd('doautocmd User Other')")
    assert neovim.lua("return { vim.bo.tabstop, vim.bo.filetype }") == [8, "diff"]
    assert neovim.lua("return vim.bo.modifiable") is False


def test_a_diff_of_many_reads_arrives_whole_and_can_be_shown_again(shop, neovim):
    shop.start()
    neovim.open()
    shows(neovim, "no sessions")
    lines = [f"- Règle {number}: {'é' * 100}" for number in range(1000)]
    shop.write("CLAUDE.md", "\n".join(lines) + "\n")
    has_said(neovim, "refreshed CLAUDE.md")
    for _ in range(2):
        neovim.show_diff()
        until(lambda: neovim.text().splitlines()[-1000:] == [f"+{line}" for line in lines])
        neovim.nvim.command("close")
        assert neovim.text() == ""


def test_the_project_follows_the_working_folder(shop, neovim):
    plain = shop.write(shop.root / "plain/CLAUDE.md", "- Be brief.\n").parent
    shop.start().session()
    neovim.open()
    shows(neovim, "1 current")
    neovim.nvim.command(f"cd {plain}")
    shows(neovim, "no sessions")
    # Merely looking at a folder that is no work tree does not make it a project.
    assert [project["path"] for project in shop.status()["projects"]] == [str(shop.project)]

    shutil.rmtree(plain)
    neovim.refresh(force=True)
    assert "is not the absolute path of a folder" in until(neovim.messages)[0]


def test_setup_again_replaces_the_connection(shop, neovim):
    shop.start()
    neovim.open(env={"LIVECTX_HOME": ""}).lua(
        "seen = {}; require('livectx').on_refresh(function(event) table.insert(seen, event.changes_detected) end)"
    )
    shows(neovim, "no sessions")
    neovim.lua("require('livectx').setup({ home = '~/nowhere' })")
    neovim.refresh()
    has_said(neovim, "the daemon does not answer; run `livectx start`.")
    neovim.lua("require('livectx').setup({ home = '~/.livectx' })")
    shows(neovim, "no sessions")
    for count, name in enumerate(("a", "b"), 1):
        shop.write(f".livectx/rules/{name}.md", "A rule.\n")
        until(lambda count=count: len(neovim.lua("return seen")) >= count)
    assert neovim.lua("return seen") == [[".livectx/rules/a.md"], [".livectx/rules/b.md"]]


@pytest.mark.parametrize("options", [{"poll_seconds": 0}, {"poll_seconds": "often"}, {"home": ""}, {"home": 1}])
def test_a_bad_option_is_refused_by_name(neovim, options):
    with pytest.raises(neovim.pynvim.NvimError, match=f"livectx: {next(iter(options))} must be"):
        neovim.open(**options)
