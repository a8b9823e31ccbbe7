import math
import os

import psutil
import pytest

from strainwise import StrainwiseError, StrainwiseWarning
from strainwise.errors import warn
from strainwise.fatigue import SNCurve
from strainwise.parallel import pool


def test_in_process_draws_items_one_at_a_time():
    drawn = []
    with pool() as here:
        results = here.map(math.sqrt, (drawn.append(n) or n for n in (4, 9, 16)))
        assert (next(results), drawn, here.size) == (2, [4], 1)


def test_workers_and_scheduler_exclude_each_other():
    with pytest.raises(StrainwiseError, match="not both"), pool(2, "tcp://127.0.0.1:1"):
        pass


def test_local_cluster_maps_and_listens_on_loopback_only():
    with pool(workers=2) as workers:
        assert workers.size == 2
        assert list(workers.map(math.sqrt, (n * n for n in range(20)))) == list(range(20))
        assert sorted(workers.map(len, [(abs, -1), [], [1]], ordered=False)) == [0, 1, 2]
        assert os.getpid() not in set(workers.map(lambda _: os.getpid(), range(4)))
        with pytest.raises(StrainwiseError, match="Cannot read the S-N curve"):
            list(workers.map(SNCurve.parse, ["steel"]))
        with pytest.warns(StrainwiseWarning, match="from afar"):
            list(workers.map(warn, ["from afar"]))
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        hosts = {c.laddr.ip for p in family for c in p.net_connections() if c.status == psutil.CONN_LISTEN}
        assert hosts == {"127.0.0.1"}


def test_threads_keep_the_order():
    with pool() as here:
        assert list(here.map(math.sqrt, (n * n for n in range(50)), threads=3)) == list(range(50))
