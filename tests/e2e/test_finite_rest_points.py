"""Rest points of learning in finite games, with Nash decided by regret."""

import itertools
import math

import numpy as np
import pytest
from games import (
    find_critical_point,
    get_single_critical_point,
    make_bimatrix_game,
    parse_complex_values,
)
from harness import EXAMPLES
from pytest import approx

DILEMMA = np.array([[3, 0], [5, 1]])
RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])
UNIFORM = [1 / 3] * 6


@pytest.mark.parametrize("scale", [1, 1e6, 1e-6])
def test_cooperation_is_rest_point_with_regret(gradplay, scale):
    analysis = gradplay.analyze(
        make_bimatrix_game(scale * DILEMMA, scale * DILEMMA.T, '"hedge"', 0.1 / scale)
    )
    assert len(analysis["critical_points"]) == 4
    cooperation = find_critical_point(analysis, 1, 0, 1, 0)
    assert (cooperation["nash"], cooperation["flow"]) == (False, "unstable")
    assert cooperation["evidence"]["nash"]["measured"] == approx(2 * scale)
    assert cooperation["better_reply"]["action"] == [0, 1]
    assert cooperation["map_radius"] == approx(math.exp(0.2))
    assert cooperation["largest_stable_step"] == 0
    defection = find_critical_point(analysis, 0, 1, 0, 1)
    assert (defection["nash"], defection["flow"], defection["better_reply"]) == (
        True,
        "stable",
        None,
    )
    assert defection["map_radius"] == approx(math.exp(-0.1))


def test_tiny_step_creates_no_spurious_rest_point(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_bimatrix_game(DILEMMA, DILEMMA.T, '"gradient"', 1e-12))
    )
    assert (point["point"], point["nash"], point["flow"]) == ([0, 1, 0, 1], True, "stable")


@pytest.mark.parametrize("beta", [2, 10, 46, 60, 200])
def test_q_learning_rest_point_is_logit_equilibrium(gradplay, beta):
    rule = f'{{ name = "q-learning", beta = {beta} }}'
    points = gradplay.analyze(make_bimatrix_game(DILEMMA, DILEMMA.T, rule))["critical_points"]
    assert (points[0]["point"], points[0]["nash"]) == (approx([0, 1, 0, 1]), True)
    (point,) = [point for point in points if point["flow"]]
    probability = point["point"][0]
    assert math.log(probability / (1 - probability)) == approx(-beta * (1 + probability), rel=1e-8)
    assert point["flow"] == "stable"
    assert point["nash"] is (beta > 10)
    # Each Q-value decays at the step size and is coupled to the change in the opponent's policy.
    assert point["map_radius"] == approx(
        0.9 + 0.1 * beta * probability * (1 - probability), abs=1e-9
    )


def test_probability_underflow_creates_no_spurious_rest_point(gradplay):
    analysis = gradplay.analyze(EXAMPLES / "rps-q-learning.toml", "params.beta=1000")
    assert get_single_critical_point(analysis)["point"] == approx(UNIFORM)


@pytest.mark.parametrize(("beta", "expected_stability"), [(10, "stable"), (16, "saddle")])
def test_q_learning_stability_in_rps_depends_on_beta(gradplay, beta, expected_stability):
    analysis = gradplay.analyze(EXAMPLES / "rps-q-learning.toml", f"params.beta={beta}")
    point = get_single_critical_point(analysis)
    assert point["point"] == approx(UNIFORM)
    assert (point["nash"], point["flow"]) == (True, expected_stability)
    rate = beta / 3 * (0.2 + 0.8j * math.sqrt(3)) - 1
    assert point["map_radius"] == approx(abs(1 + 0.001 * rate), abs=1e-12)


@pytest.mark.parametrize(
    ("rule", "frequency"),
    [
        ('"gradient-bandit"', math.sqrt(3) / 9),
        ('{ name = "gradient-bandit", pinned = [0, 0, 1] }', 1 / 9),
    ],
)
def test_uniform_play_is_centre_for_gradient_bandits(gradplay, rule, frequency):
    point = find_critical_point(gradplay.analyze(make_bimatrix_game(RPS, -RPS, rule)), *UNIFORM)
    assert (point["nash"], point["flow"]) == (True, "marginal")
    assert parse_complex_values(point["flow_eigenvalues"]) == approx(
        frequency * np.array([-1j, -1j, 1j, 1j])
    )


def test_all_equilibria_of_coordination_game_are_found(gradplay):
    payoffs = np.diag([1, 2, 3, 4])
    points = gradplay.analyze(make_bimatrix_game(payoffs, payoffs, '"gradient"'))["critical_points"]
    assert len(points) == 2**4 - 1
    assert all(point["nash"] for point in points)
    assert [max(point["point"]) for point in points if point["flow"] == "stable"] == [1] * 4


def test_non_square_game_equilibrium_matches_closed_form(gradplay):
    row_payoffs = np.array([[3, -1, 5], [-2, 1, 4]])
    analysis = gradplay.analyze(make_bimatrix_game(row_payoffs, -row_payoffs, '"hedge"'))
    (equilibrium,) = [point for point in analysis["critical_points"] if point["nash"]]
    assert equilibrium["point"] == approx([3 / 7, 4 / 7, 2 / 7, 5 / 7, 0])
    assert (equilibrium["flow"], equilibrium["local_minimax"]) == ("marginal", True)
    zero_sum = analysis["games"][0]["zero_sum"]
    assert (zero_sum["holds"], zero_sum["basis"]) == (True, "proved")
    assert analysis["cycles"] == []


def test_shift_of_all_weights_does_not_count_as_neutral_mode(gradplay):
    point = find_critical_point(
        gradplay.analyze(make_bimatrix_game(RPS, -RPS, '"optimistic-hedge"')), *UNIFORM
    )
    step = 0.1 / math.sqrt(3)
    assert point["map_radius"] ** 2 == approx((1 + math.sqrt(1 - 4 * step**2)) / 2, abs=1e-10)


def enumerate_rest_points(row_payoffs, column_payoffs):
    """Yields (point, is_nash) for each pair of equal-size supports that gives indifference."""
    for support_size in range(1, min(row_payoffs.shape) + 1):
        supports = (
            itertools.combinations(range(count), support_size) for count in row_payoffs.shape
        )
        for rows, columns in itertools.product(*supports):
            x, y = np.zeros(row_payoffs.shape[0]), np.zeros(row_payoffs.shape[1])
            x[list(rows)] = np.linalg.solve(
                column_payoffs[np.ix_(rows, columns)].T, np.ones(support_size)
            )
            y[list(columns)] = np.linalg.solve(
                row_payoffs[np.ix_(rows, columns)], np.ones(support_size)
            )
            x, y = x / x.sum(), y / y.sum()
            if min(*x, *y) >= 0:
                regret = max(
                    max(row_payoffs @ y) - x @ row_payoffs @ y,
                    max(x @ column_payoffs) - x @ column_payoffs @ y,
                )
                yield [*x, *y], bool(regret < 1e-9)


@pytest.mark.parametrize("rule", ["gradient", "hedge", "gradient-bandit"])
@pytest.mark.parametrize("seed", range(2))
def test_random_games_agree_with_support_enumeration(gradplay, rule, seed):
    row_payoffs, column_payoffs = np.random.default_rng(seed).normal(size=(2, 3, 4))
    analysis = gradplay.analyze(make_bimatrix_game(row_payoffs, column_payoffs, f'"{rule}"'))
    expected = [
        (point, is_nash)
        for point, is_nash in enumerate_rest_points(row_payoffs, column_payoffs)
        if is_nash or rule != "gradient"
    ]
    assert len(analysis["critical_points"]) == len(expected)
    for point, is_nash in expected:
        assert find_critical_point(analysis, *point, tolerance=1e-9)["nash"] is is_nash


def test_continuum_of_rest_points_is_split_at_nash_boundary(gradplay):
    # Against col = (1, 0) the row player is indifferent, and col is a best reply if row[0] <= 0.2.
    game = make_bimatrix_game([[-2, 1], [-2, 4]], [[1, 5], [3, 2]], '"hedge"')
    points = gradplay.analyze(game)["critical_points"]
    nash_part, other_part = [point for point in points if point["continuum"]]
    assert (nash_part["nash"], nash_part["flow"]) == (True, "marginal")
    assert nash_part["continuum"]["points"] == [[0, 1, 1, 0], [0.2, 0.8, 1, 0]]
    assert (other_part["nash"], other_part["flow"]) == (False, "unstable")
    assert min(member[0] for member in other_part["continuum"]["points"]) > 0.2


def test_equilibria_are_found_for_rule_without_mean_dynamics(gradplay):
    game = make_bimatrix_game(RPS, -RPS, '"regret-matching"')
    point = get_single_critical_point(gradplay.analyze(game))
    assert point["point"] == approx(UNIFORM)
    assert (point["nash"], point["flow"], point["map_radius"]) == (True, None, None)


def test_exp3_rest_points_include_exploration(gradplay):
    rule = '{ name = "exp3", explore = 0.1 }'
    analysis = gradplay.analyze(make_bimatrix_game(DILEMMA, DILEMMA.T, rule))
    equilibrium, *rest_points = analysis["critical_points"]
    assert (equilibrium["point"], equilibrium["flow"]) == ([0, 1, 0, 1], None)
    assert len(rest_points) == 4
    (stable_point,) = [point for point in analysis["critical_points"] if point["flow"] == "stable"]
    assert (stable_point["point"], stable_point["nash"]) == (
        approx([0.05, 0.95, 0.05, 0.95]),
        False,
    )
