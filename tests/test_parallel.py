import math
import os
import subprocess
import sys
import threading
import time

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from strainwise import StrainwiseError, StrainwiseWarning
from strainwise.errors import collected_warnings, warn
from strainwise.fatigue import SNCurve
from strainwise.plumbing.blas import one_blas_thread
from strainwise.plumbing.parallel import pool


def test_in_process_draws_items_one_at_a_time():
    drawn = []
    with pool() as here:
        results = here.map(math.sqrt, (drawn.append(n) or n for n in (4, 9, 16)))
        assert (next(results), drawn, here.size) == (2, [4], 1)


def test_workers_and_scheduler_exclude_each_other():
    with pytest.raises(StrainwiseError, match="not both"), pool(2, "tcp://127.0.0.1:1"):
        pass


@pytest.mark.slow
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


def test_warnings_stay_with_their_thread():
    with collected_warnings() as messages, pool() as here:
        list(here.map(warn, ["ours"], threads=2))
        with pytest.warns(StrainwiseWarning, match="theirs"):  # noqa: PT031
            (other := threading.Thread(target=warn, args=["theirs"])).start()
            other.join()
    assert messages == ["ours"]


@pytest.fixture
def threaded():
    """A cluster with one worker of three threads, as `dask worker` starts one."""
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    quiet["worker_dashboard_address"] = "127.0.0.1:0"
    with LocalCluster(
        n_workers=1, threads_per_worker=3, processes=False, protocol="tcp://", host="127.0.0.1", **quiet
    ) as cluster:
        yield cluster


@pytest.mark.slow
def test_seeds_do_not_cross_between_a_workers_threads(threaded):
    import torch

    def draw(seed):
        torch.manual_seed(seed)
        time.sleep(0.02)
        return torch.rand(1).item()

    with pool(scheduler=threaded.scheduler_address) as workers:
        assert list(workers.map(draw, range(6))) == [draw(seed) for seed in range(6)]


@pytest.mark.slow
def test_work_ends_when_no_worker_is_left(threaded, monkeypatch):
    with pool(scheduler=threaded.scheduler_address) as workers:
        monkeypatch.setattr("strainwise.plumbing.parallel._PATIENCE", 0.5)
        assert list(workers.map(time.sleep, [0.8])) == [None]
        threaded.scale(0)
        while workers.client.nthreads():
            time.sleep(0.05)
        with pytest.raises(StrainwiseError, match="has had no worker"):
            list(workers.map(abs, [1]))


@pytest.mark.slow
def test_compiling_needs_no_cache_folder():
    """Numba finds no place for the cache of code that has no file, as for code in a read-only folder."""
    code = "from strainwise.plumbing.jit import jit; assert jit()(lambda x: x + 1)(1) == 2"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_blas_gets_its_threads_back_when_the_last_user_leaves():
    def threads():
        return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
