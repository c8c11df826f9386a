import threading

from threadpoolctl import threadpool_info, threadpool_limits

from retimbre.system.parallel import in_parallel, one_blas_thread


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_work_is_still_spread_while_blas_keeps_to_one_thread():
    both = threading.Barrier(2, timeout=20)
    with threadpool_limits(2, "blas"):
        with one_blas_thread() as threads:
            assert threads == 2 and 1 in blas_threads()
            assert sorted(in_parallel(lambda _: both.wait(), range(2))) == [0, 1]
        assert blas_threads() == {2}
