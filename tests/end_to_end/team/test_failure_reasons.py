"""What `status` says while no member of etcd can be used."""

from contextlib import closing

from support.broker import free_port
from support.etcd import Cluster
from support.waiting import until


def test_one_members_new_reason_is_shown_while_another_member_stays_away(box, tmp_path):
    with closing(Cluster(tmp_path)) as cluster:
        away = f"http://127.0.0.1:{free_port()}"
        password = box.write(box.home / "etcd-password", "swordfish")
        box.configure(team={"etcd": [*cluster.urls, away], "user": "livectx", "password_file": str(password)})
        box.start()
        until(lambda: away in box.problems())
        cluster.start()
        until(lambda: "authentication is not enabled" in box.problems())
        assert away in box.problems()
