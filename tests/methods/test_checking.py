import numpy as np
import pytest

from mesobench import methods
from mesobench.cohorts import InputError, to_networks

NETWORKS = to_networks(np.random.default_rng(0).normal(size=(12, 15)))
GROUPS = np.arange(12) % 2
TESTS = ["nbs", "tfnbs", "cnbs", "fdr", "max_t", "aspu", "mdmr", "kpgd", "contrast"]


def call(name, networks=NETWORKS, **options):
    lobes = {"node_groups": np.arange(6) % 2} if name == "cnbs" else {}
    return getattr(methods, f"{name}_test")(networks, GROUPS, rng=0, **lobes, **options)


def cancelling():
    networks = NETWORKS.copy()
    networks[0, 0, 1] += 1
    networks[1, 1, 0] += 1
    return networks


def spoilt(value):
    networks = NETWORKS.copy()
    networks[3, 1, 2] = value
    return networks


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize(
    ("networks", "message"),
    [
        (spoilt(np.nan), r"finite; entry \(1, 2\)"),
        (spoilt(-np.inf), "finite"),
        (spoilt(9), "symmetric"),
        (cancelling(), "symmetric"),
        (1e-14 * spoilt(9), "symmetric"),
        (NETWORKS[:0], "subjects x nodes x nodes"),
        (NETWORKS[0], "subjects x nodes x nodes"),
        ([*NETWORKS[1:], np.eye(5)], "one size"),
        (np.full((12, 6, 6), "high"), "numbers"),
    ],
)
def test_bad_networks_are_refused(name, networks, message):
    with pytest.raises(InputError, match=message):
        call(name, networks)


@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize(
    "option", [{"n_permutations": 0}, {"n_permutations": 9.5}, {"stop_after": 0}]
)
def test_bad_options_are_named(name, option):
    with pytest.raises(InputError, match=next(iter(option))):
        call(name, **option)


def test_a_misspelt_choice_lists_the_others():
    with pytest.raises(InputError, match="'auto', 'pooled' or 'welch'; got 'Welsh'"):
        call("nbs", variance="Welsh")
    with pytest.raises(InputError, match="alpha"):
        call("contrast", alpha=None)


@pytest.mark.parametrize("name", TESTS)
def test_numpy_scalars_and_any_diagonal_change_nothing(name):
    networks = np.where(np.eye(6, dtype=bool), np.inf, NETWORKS)
    expected = call(name, n_permutations=49).p_value
    assert call(name, networks, n_permutations=np.int64(49)).p_value == expected
