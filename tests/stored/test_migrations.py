"""Files that an earlier livectx really wrote."""

import gzip
from pathlib import Path


def test_a_home_of_format_1_opens_whole(box, tools):
    for packed in (Path(__file__).parent / "format-1").iterdir():
        box.write(box.home / "data" / packed.stem, gzip.decompress(packed.read_bytes()))
    box.start()
    assert "Ask first." in box.json("sent", "one")[0]["text"]
    assert tools.found("cents", project="*") == ["Store money as cents."]
    assert (tools.get_context(key="db")["value"], tools.rows("SELECT * FROM hosts")) == (
        {"is": "sqlite"},
        [{"name": "nas"}],
    )
    tools.log(tools.thread(), "A new one.")
    assert (box.json("memory", "check")["ok"], box.problems()) == (True, "")
