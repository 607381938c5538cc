import numpy as np
import pytest

from mesobench.cohorts import InputError
from mesobench.methods import partition_distances
from tests.methods.communities.oracles import SIMILARITIES, sklearn_distances

every_metric = pytest.mark.parametrize("metric", SIMILARITIES)


@every_metric
def test_matches_scikit_learn_from_one_community_to_singletons(metric):
    rng = np.random.default_rng(0)
    partitions = [rng.integers(size, size=20) for size in (1, 1, 2, 3, 5, 12)] + [np.arange(20)] * 2
    expected = sklearn_distances(partitions, metric)
    assert partition_distances(partitions, metric=metric) == pytest.approx(expected, abs=1e-12)


@every_metric
def test_relabelled_partitions_are_exactly_zero_apart(metric):
    rng = np.random.default_rng(1)
    labels = rng.integers(7, size=90)
    renamed = [rng.permutation(list("abcdefg"))[labels] for _ in range(5)]
    assert not partition_distances(renamed, metric=metric).any()


@every_metric
def test_node_order_does_not_matter(metric):
    partitions = np.random.default_rng(2).integers(4, size=(6, 30))
    expected = partition_distances(partitions, metric=metric)
    assert partition_distances(partitions[:, ::-1], metric=metric) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("partitions", "metric", "message"),
    [
        ([[0, 1]], "rand", "metric"),
        ([0, 1], "nmi", "shape"),
        ([[0, np.nan]], "nmi", "missing"),
        ([["a", np.nan]], "nmi", "missing"),
        ([["a", None]], "nmi", "missing"),
    ],
)
def test_refuses_bad_input(partitions, metric, message):
    with pytest.raises(InputError, match=message):
        partition_distances(partitions, metric=metric)
