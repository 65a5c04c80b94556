from threadpoolctl import ThreadpoolController

from lminfer.threads import _blas_libraries, one_blas_thread


def test_blas_gets_its_threads_back_when_the_last_caller_leaves():
    def counts():
        return {library["num_threads"] for library in _blas_libraries().info()}

    with ThreadpoolController().limit(limits=2, user_api="blas"):
        before, first, second = counts(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() <= {1}
        second.__exit__(None, None, None)
        assert counts() == before
