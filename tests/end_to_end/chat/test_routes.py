from urllib.parse import quote

import pytest

ANN = "/v1/chats/customer/ann"


@pytest.mark.each_python
def test_every_route(box, place):
    box.write("CLAUDE.md", "Be brief.")
    box.write(".livectx/rules/python.md", "---\nglobs: '*.py'\n---\nAnnotate.")
    box.configure(chat={"redis_url": place.get("redis_url")})
    with box.start().http() as http:
        fields = "state pending_actions referenced_files code_blocks summary message_count expired notice degraded"
        assert http.get(ANN).json().keys() >= set(fields.split())
        assert http.patch(ANN, json={"state": {"a": 1}}).json()["state"] == {"a": 1}
        chat = http.post(f"{ANN}/messages", json={"role": "user", "content": "a.py:1-2\n```py\nx\n```"}).json()
        assert chat["referenced_files"] == [{"path": "a.py", "start_line": 1, "end_line": 2}]
        assert (chat["code_blocks"][0]["code"], chat["message_count"]) == ("x", 1)
        for method, end in (("POST", "/confirm"), ("DELETE", "")):
            action = http.post(f"{ANN}/actions", json={"name": "pay", "arguments": {"n": 1}}).json()
            first, second = (http.request(method, f"{ANN}/actions/{action['id']}{end}") for _ in range(2))
            assert (first.json()["arguments"], second.status_code) == ({"n": 1}, 404)
        for file, scoped in (("src/a.py", True), ("a.js", False)):
            asked = {"token_limit": 500, "system_prompt": "Help.", "current_file": file, "project": str(box.project)}
            context = http.post(f"{ANN}/context", json=asked).json()
            system = context["messages"][0]["content"]
            assert "Be brief." in system
            assert ("Annotate." in system) == scoped
            assert context["budget"]["system"] == 100

        refusals = [
            http.get("/v1/chats/nobody/ann"),
            http.patch(ANN, json={"state": {"b": "x" * 6000}}),
            http.post(f"{ANN}/messages", json={"content": "x" * 1_100_000}),
            http.post(f"{ANN}/messages", json={"content": "x" * 9_000_000}),
            http.patch(ANN, content='{"state": "\\ud800"}', headers={"content-type": "application/json"}),
            http.get("/v1/chats/customer/%FF"),
        ]
        assert [answer.status_code for answer in refusals] == [404, 413, 413, 413, 422, 400]
        assert http.delete(ANN).status_code == 204
        assert http.get(ANN).json()["state"] == {}
        assert http.get("/v1/chat-audit?limit=2").json()[1]["operation"] == "reset"
        assert "/v1/chats/{role}/{user}/context" in http.get("/openapi.json").json()["paths"]


def test_no_spelling_of_a_user_reaches_another(box):
    with box.start().http() as http:
        http.patch(ANN, json={"state": {"mine": 1}})
        action = http.post(f"{ANN}/actions", json={"name": "pay"}).json()["id"]
        for user in (
            f"ann/actions/{action}",
            "ann/",
            "x/../ann",
            "ann?",
            "ann#",
            "%61nn",
            "Ann",
            "ann\n",
            "ann/messages",
        ):
            path = f"/v1/chats/customer/{quote(user, safe='')}"
            assert http.get(path).json()["state"] == {}
            assert http.delete(path).status_code == 204
        chat = http.get(ANN).json()
        assert (chat["state"], len(chat["pending_actions"])) == ({"mine": 1}, 1)


def test_the_daemon_without_redis(box, redis_server):
    box.configure(chat={"redis_url": redis_server.url})
    with box.start().http() as http, box.events("problem") as problems:
        redis_server.close()
        assert http.get(ANN).json()["degraded"] is True
        assert http.delete(ANN).json()["degraded"] is True
        assert redis_server.url in box.problems()
        box.reload(chat={"redis_url": redis_server.url, "required": True})
        assert http.get(ANN).status_code == 503
        redis_server.start()
        assert http.get(ANN).json()["degraded"] is False
        assert (box.problems(), problems[0]["source"]) == ("", "chat")
    box.stop()
    redis_server.close()
    assert "`chat.required`" in box.run("run", status=1).stderr
