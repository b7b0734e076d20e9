"""The start of the `livectx` command."""

import sys


def main() -> None:
    words = sys.argv[1:]
    options = {"--project": None, "--tools": "all"} | dict(zip(words[1::2], words[2::2], strict=False))
    # Each session keeps a `livectx mcp` running, so its plain forms do without click and the other commands.
    if words[:1] == ["mcp"] and len(words) % 2 and len(options) == 2 and options["--tools"] in ("core", "all"):
        from livectx.mcp.server import serve

        serve(options["--project"], core_only=options["--tools"] == "core")
    else:
        from livectx import cli

        cli.main()


if __name__ == "__main__":
    main()
