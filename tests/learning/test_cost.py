from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial, multivariate_hypergeom

import napari_cbal as cbal

RATES = {"cancer": 0.04, "benign": 0.96}
CERTAINTIES = st.sampled_from([0.31, 0.52, 0.9, 0.99])


@pytest.mark.parametrize(
    ("cancers", "benign", "rate", "needed"),
    [
        (1, 1, 0.04, [17, 57, 74]),
        (5, 5, 0.04, [117, 198, 227]),
        (2, 8, 0.04, [42, 96, 117]),
        (8, 2, 0.04, [192, 292, 326]),
        (5, 5, 0.5, [12, 16, 17]),
        (2, 8, 0.5, [16, 21, 23]),
    ],
)
def test_known_costs(cancers, benign, rate, needed):
    quota, rates = {"cancer": cancers, "benign": benign}, {"cancer": rate, "benign": 1 - rate}
    assert [cbal.annotations_needed(quota, rates, level) for level in (0.5, 0.9, 0.95)] == needed


@given(st.integers(1, 10**6), st.integers(0, 10**6), st.floats(-6, -0.01), CERTAINTIES)
def test_two_classes_match_the_binomial(cancers, benign, log_rate, certainty):
    rate = 10**log_rate
    quota, rates = {"a": cancers, "b": benign}, {"a": rate, "b": 1 - rate}
    needed = cbal.annotations_needed(quota, rates, certainty)

    def chance(n):
        return binom.cdf(n - benign, n, rate) - binom.cdf(cancers - 1, n, rate)

    assert chance(needed - 1) - 1e-8 < certainty < chance(needed) + 1e-8


@given(
    st.tuples(st.integers(1, 3), st.integers(0, 3), st.integers(0, 3)),
    st.tuples(*[st.integers(3, 12)] * 3),
    CERTAINTIES,
    st.booleans(),
)
def test_three_classes_match_enumeration(quota, members, certainty, is_finite):
    size = sum(members)
    rates = [count / size for count in members]
    needed = cbal.annotations_needed(
        dict(zip("abc", quota, strict=True)),
        dict(zip("abc", rates, strict=True)),
        certainty,
        size if is_finite else None,
    )

    def chance(n):
        pairs = product(range(quota[0], n + 1), range(quota[1], n + 1))
        fills = [(a, b, n - a - b) for a, b in pairs if n - a - b >= quota[2]]
        law = multivariate_hypergeom(members, n) if is_finite else multinomial(n, rates)
        return law.pmf(fills).sum() if fills else 0

    assert chance(needed - 1) < certainty < chance(needed) + 1e-9


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (({}, RATES), "empty"),
        (({"cancer": 0}, RATES), "empty"),
        (({"cancer": -1}, RATES), "whole number"),
        (({"cancer": 1.5}, RATES), "whole number"),
        (({"cancer": 10**30}, RATES), "whole number"),
        (({"stroma": 1}, RATES), "no rate"),
        (({"cancer": 1}, {"cancer": 0, "benign": 1}), "holds 0"),
        (({"cancer": 5}, RATES, 0.95, 100), "holds 4"),
        (({"cancer": 1}, {"cancer": 1e-20}), "out of reach"),
        (({"cancer": 1}, {"cancer": 4, "benign": 96}), "shares"),
        (({"cancer": 1}, {"cancer": float("nan")}), "shares"),
        (({"cancer": 1}, RATES, 95), "certainty"),
        (({"cancer": 1}, RATES, 0.95, 0), "pool_size"),
    ],
)
def test_impossible_settings(arguments, complaint):
    with pytest.raises(cbal.CbalError, match=complaint):
        cbal.annotations_needed(*arguments)


def test_a_budget_buys_the_largest_quota_that_it_covers():
    for row in cbal.budget_buys(227, RATES).itertuples():
        assert row.n_cancer == 5
        assert row.n_cancer + row.n_benign == row.regions_kept
        assert abs(row.n_cancer - row.rare_share * row.regions_kept) <= 0.5
        assert cbal.annotations_needed({"cancer": 5, "benign": row.n_benign}, RATES) <= 227
    assert (cbal.budget_buys(226, RATES).n_cancer == 4).all()
    assert not cbal.budget_buys(20, RATES).regions_kept.any()


def test_a_budget_buys_no_more_than_the_pool_holds():
    assert (cbal.budget_buys(5000, RATES, pool_size=200).n_cancer == 8).all()
