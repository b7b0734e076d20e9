from livectx.core.clients import CLIENTS


def test_status_is_silent_on_what_the_user_does_not_have(box):
    box.write("AGENTS.md", "- Use tabs.\n")
    box.configure(projects=[{"path": str(box.project)}])
    printed = box.start().run("status").stdout
    assert "in each request" in printed
    assert [name for name in ("Qdrant", "MQTT", *(f"of {client}" for client in CLIENTS)) if name in printed] == []
    assert {"qdrant", "mqtt"} <= box.json("status").keys()
