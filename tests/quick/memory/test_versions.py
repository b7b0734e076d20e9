"""The versions that make a merge converge."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from livectx.memory import inspection, sql
from livectx.memory.database import Memory
from livectx.memory.transfer import dump

STEP = st.tuples(st.sampled_from(["set", "set", "delete", "send", "resend"]), st.integers(0, 2), st.integers(0, 2))


@settings(max_examples=40)
@given(st.lists(STEP, max_size=25))
def test_replicas_converge_whatever_is_late_or_repeated(steps):
    def take(memory, content):
        with memory.writing() as writer:
            dump.merge_dump(writer, content, Path("dump"), lambda total: None)

    with tempfile.TemporaryDirectory() as folder:
        replicas, sent = [Memory(Path(folder, f"{number}.db")) for number in range(3)], []
        for number, (action, one, other) in enumerate(steps):
            if action == "set":
                sql.write(
                    replicas[one], "REPLACE INTO timeline_context (key, value) VALUES (?, ?)", [other, number], None
                )
            elif action == "delete":
                sql.write(replicas[one], "DELETE FROM timeline_context WHERE key = ?", [str(other)], None)
            else:
                sent.append(dump.make_dump(replicas[one]))
                take(replicas[other], sent[0 if action == "resend" else -1])
        for content in [dump.make_dump(replica) for replica in replicas]:
            for replica in replicas:
                take(replica, content)
        states = [
            (r.query("SELECT * FROM timeline_context ORDER BY key"), inspection.statistics(r)["checksum"])
            for r in replicas
        ]
        assert states[0] == states[1] == states[2]
        assert inspection.check(replicas[0]) == ([], [])
        for replica in replicas:
            replica.close()
