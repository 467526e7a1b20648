"""Work that is spread over threads."""

from threading import Barrier, get_ident

import pytest

from usermodel.threads import spread


def test_every_thread_works_and_results_keep_their_order():
    together = Barrier(3, timeout=30)

    def work(item):
        together.wait()
        return item, get_ident()

    items, threads = zip(*spread(work, range(30), 3), strict=True)
    assert (items, len(set(threads))) == (tuple(range(30)), 3)


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
def test_the_first_error_comes_after_the_results_before_it(kind):
    def work(item):
        if item >= 5:
            raise kind(item)
        return item

    found = []
    with pytest.raises(kind, match="5"):
        found.extend(spread(work, range(50), 4))
    assert found == [0, 1, 2, 3, 4]
