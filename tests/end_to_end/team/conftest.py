from contextlib import closing

import pytest

from support.etcd import Cluster
from support.team import Machines


@pytest.fixture
def machines(popen):
    with Machines(popen) as made:
        yield made


@pytest.fixture
def etcd(tmp_path):
    with closing(Cluster(tmp_path, options=["--election-timeout=500"])) as cluster:
        yield cluster.start()
