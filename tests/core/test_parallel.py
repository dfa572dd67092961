import itertools

import pytest

from seqweft.core.parallel import ordered_map


@pytest.mark.parametrize("threads", [1, 3])
def test_keeps_order_and_reads_only_a_little_ahead(threads):
    source = itertools.count()
    results = ordered_map(lambda n: sum(range(n % 5 * 9000)) * 0 + n, source, threads)
    assert list(itertools.islice(results, 50)) == list(range(50))
    assert next(source) <= 50 + 2 * threads
