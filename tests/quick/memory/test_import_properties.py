"""An export with one part spoilt is either imported soundly, or refused with nothing kept."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from livectx.memory import inspection
from livectx.memory.database import Memory
from livectx.memory.project_ids import project_at
from livectx.memory.transfer import import_export
from livectx.plumbing.errors import LivectxError

SESSIONS = {
    "sessions": [{"id": 1, "name": "Tax", "position": {}, "thoughts": [{"id": 2, "content": "One.", "metadata": {}}]}],
    "projects": [{"id": 3, "name": "shop"}],
}
ODD = [None, True, -1, 2**70, 1.5, float("nan"), "", "\ud800", "[]", "{}", [], [[]], {}, {"$blob": 1}]
FIELDS = ["id", "_class", "project_id", "thread_id", "project", "started_at", "exact", "metadata"]


def imported(memory, path):
    here = project_at(str(path.parent), None)
    return import_export.import_source(memory, str(path), {}, here, lambda total: None, commit=True)


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner)


@pytest.mark.parametrize("form", ["files", "dump"])
def test_a_spoilt_source_is_taken_whole_or_not_at_all(tmp_path, form):
    (source := tmp_path / "in.json").write_text(json.dumps(SESSIONS))
    if form == "dump":
        with closing(Memory(tmp_path / "memory.db")) as memory:
            imported(memory, source)
            source.unlink()
            import_export.export(memory, source, as_files=False)
    clean = source.read_text()

    @settings(max_examples=settings().max_examples // 3)
    @given(st.data(), st.sampled_from(ODD))
    def check(data, odd):
        content = json.loads(clean)
        part = data.draw(st.sampled_from([one for one in containers(content) if one != []]))
        part[data.draw(st.sampled_from([*part, *FIELDS] if isinstance(part, dict) else range(len(part))))] = odd
        source.write_text(json.dumps(content))
        with tempfile.TemporaryDirectory() as folder, closing(Memory(Path(folder, "memory.db"))) as memory:
            try:
                imported(memory, source)
            except LivectxError:
                assert not any(inspection.statistics(memory)["row_counts"].values())
            else:
                assert inspection.check(memory)[0] == []
                assert not imported(memory, source).added.total()

    check()
