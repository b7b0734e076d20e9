import pytest

from livectx.plumbing.home import Home


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("refresh:\n  debounce: 2", "`refresh.debounce` is not a known key; the nearest is `debounce_seconds`"),
        ("projects:\n  - {path: a, ouput: b}", "`projects[0].ouput` is not a known key; the nearest is `output`"),
        ("MQTT: {}", "the nearest is `mqtt`"),
        ("refresh: {debounce_seconds: -1}", "`refresh.debounce_seconds` is wrong: it must be greater than or equal"),
        ("exclude: ~/private", "`exclude` is wrong: it must be a list"),
        ("mqtt: {url: 'http://me:hunter2@host'}", "`mqtt.url` is wrong: it must look like mqtt://"),
        ("mqtt:\n  url: [mqtt://me:hunter2@host", "is not valid YAML on line 2"),
        ("node: a/#", "`node` is wrong"),
        ("- a", "the file is wrong"),
        ("node: caf\xe9".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(box, text, message):
    path = box.write(box.home / "config.yaml", text)
    said = box.run("start", status=2).stderr
    assert str(path) in said
    assert message in said
    assert "hunter2" not in said
    assert said.count("\n") == 1, said


@pytest.mark.each_python
def test_a_file_as_people_save_it(box):
    box.write(box.home / "config.yaml", "\ufeffnode: 42\r\nprojects:\r\n  - ~/../shop\r\nrefresh:\r\nexclude:")
    status = box.start().status()
    assert (status["node"], status["projects"][0]["path"]) == ("42", str(box.project))


def test_a_repeated_key_is_refused_rather_than_undoing_the_first(box):
    box.write(box.home / "config.yaml", "exclude: [/srv/a]\nnode: desk\nexclude: [/srv/b]\n")
    assert "line 3 (`exclude` is given twice)" in box.run("memory", "check", status=2).stderr


def test_commands_that_change_a_setting_at_the_same_time_all_take_effect(box):
    def all_at_once(*commands):
        processes = [box.spawn(*command) for command in commands]
        assert [process.wait() for process in processes] == [0] * len(commands)

    folders, names = [box.root / f"project-{n}" for n in range(8)], [f"RULES-{n}.md" for n in range(8)]
    for folder in folders:
        folder.mkdir()
    all_at_once(*(("off", folder) for folder in folders), *(("share", name) for name in names))
    all_at_once(*(("on", folder) for folder in folders[:4]), *(("unshare", name) for name in names[:4]))
    assert Home(box.home).folders_off() == set(map(str, folders[4:]))
    assert sorted(box.run("share").stdout.split()) == names[4:]
