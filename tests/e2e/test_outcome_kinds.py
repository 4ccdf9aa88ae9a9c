"""Outcomes with exact periods, invariant subspaces, saddles, noise, kinks and biased estimates."""

import math

import numpy as np
import pytest
from games import make_bimatrix_game, make_game
from harness import EXAMPLES
from outcome_assertions import RPS, assert_single_outcome, compute_flow_outcomes, compute_outcomes

NONUNIFORM_INIT_OVERRIDES = ["player.row.init=[0.5, 0.3, 0.2]", "player.col.init=[0.2, 0.2, 0.6]"]

# Palaiopanos, Panageas and Piliouras (2017): two drivers who start alike stay alike.
TWO_DRIVER_GAME = make_game(
    x="x @ ([0.25, 0.35] * (x + y))",
    y="y @ ([0.25, 0.35] * (x + y))",
    defaults='actions = 2\nrule = "hedge"\ninit = [0.3, 0.7]',
)


def test_period_counts_probabilities_far_below_rounding_error(gradplay):
    outcomes = compute_outcomes(gradplay, TWO_DRIVER_GAME, "defaults.step=55", "rounds=2000")
    assert assert_single_outcome(outcomes, "cycle")["period_rounds"] == 4


def test_chaos_on_diagonal_is_not_attracting(gradplay):
    outcomes = compute_outcomes(gradplay, TWO_DRIVER_GAME, "defaults.step=40", "rounds=2000")
    chaos = assert_single_outcome(outcomes, "chaotic")
    assert chaos["attracting"] is False
    # Direct iteration of the logit gives these, and the intervals are narrower than 0.01.
    assert chaos["lyapunov"]["value"] == pytest.approx(0.377, abs=0.01)
    assert chaos["lyapunov"]["transverse"]["value"] == pytest.approx(0.832, abs=0.01)


def test_superstable_cycle_has_exponent_minus_infinity(gradplay):
    game = """
        rounds = 500
        [[player]]
        name = "q"
        count = 4
        space = { box = [0, inf] }
        payoff = "q[i] * (24 - sum(q))"
        init = "uniform(4, 8)"
        step = 0.5
    """
    cycle = assert_single_outcome(compute_outcomes(gradplay, game), "cycle")
    assert (cycle["period_rounds"], cycle["lyapunov"]["minus_infinity"]) == (2, True)


def test_fixed_opponent_is_not_perturbed(gradplay):
    game = make_bimatrix_game(RPS, -RPS, '"hedge"')
    overrides = ["player.col.rule=fixed", "player.col.init=[0.5, 0.25, 0.25]", "rounds=5000"]
    point = assert_single_outcome(compute_outcomes(gradplay, game, *overrides), "point")
    assert (point["point"][:3], point["attracting"], point["nash"]) == ([0, 1, 0], True, False)


def test_lorenz_spectrum_sums_to_divergence(gradplay):
    game = make_game(
        x='gradient = "10 * (x - y)"',
        y='gradient = "y - x * (28 - z)"',
        z='gradient = "8/3 * z - x * y"',
    )
    exponents = assert_single_outcome(compute_flow_outcomes(gradplay, game, 100), "chaotic")
    assert exponents["lyapunov"]["spectrum"] == pytest.approx([0.9056, 0, -14.5723], abs=0.05)


@pytest.mark.parametrize("payoffs", [RPS, np.where(RPS < 0, -2, RPS)])
def test_hedge_in_rock_paper_scissors_is_heteroclinic(gradplay, payoffs):
    game = make_bimatrix_game(payoffs, payoffs.T, '"hedge"')
    outcomes = compute_outcomes(gradplay, game, *NONUNIFORM_INIT_OVERRIDES, "rounds=20000")
    cycle = assert_single_outcome(outcomes, "heteroclinic")
    assert np.allclose(cycle["itinerary"], np.round(cycle["itinerary"]), atol=1e-6)
    assert len(cycle["itinerary"]) >= 3
    assert max(cycle["performance"]["regret"]) < 0.01


def test_fictitious_play_approaches_shapley_polygon(gradplay):
    cycle = assert_single_outcome(
        compute_outcomes(gradplay, EXAMPLES / "shapley.toml"), "heteroclinic"
    )
    # Each of the six stays is longer than the last by the real root of r^3 = r^2 + 1.
    assert cycle["residence_growth"] == pytest.approx(1.4655712**6, rel=0.05)


def test_switching_between_wells_is_stationary(gradplay):
    game = make_game(x="x^4/4 - x^2/2", defaults='noise = "normal(0, 2)"\nstep = 0.05')
    outcomes = compute_outcomes(gradplay, game, "rounds=50000", "replicas=8")
    stationary = assert_single_outcome(outcomes, "stationary")
    assert sorted(basin["point"][0] for basin in stationary["basins"]) == pytest.approx([-1, 1])
    assert stationary["basins"][0]["occupancy"] == pytest.approx(0.5, abs=0.05)
    # The mean passage time between the wells, in the diffusion limit with D = step * 2^2 / 2.
    x, width = np.linspace(-3, 1, 4001, retstep=True)
    weights = np.exp(-(x**4 / 4 - x**2 / 2) / 0.1)
    passage_time = (np.cumsum(weights) / weights)[x >= -1].sum() * width**2 / 0.1
    assert stationary["switching_rate"] == pytest.approx(0.05 / passage_time, rel=0.1)


def test_noise_that_covers_circle_is_stationary(gradplay):
    game = make_game(x="-cos(x)", defaults='space = "circle"\nnoise = "normal(0, 30)"')
    outcomes = compute_outcomes(gradplay, game, "rounds=2000", "replicas=8")
    assert_single_outcome(outcomes, "stationary")


@pytest.mark.parametrize("step", ["0.5 / n^0.6", "0.01"])
def test_constant_bias_shifts_limit(gradplay, step):
    game = make_game(x="x^2/2", defaults='noise = "normal(1, 0.1)"\ninit = 5')
    outcomes = compute_outcomes(gradplay, game, f"defaults.step={step}", "rounds=5000")
    point = assert_single_outcome(outcomes, "point")
    assert (point["reason_code"], point["nash"]) == ("biased_limit", False)
    assert point["point"] == pytest.approx([-1], abs=point["uncertainty"][0])
    assert point["uncertainty"][0] < 0.01


@pytest.mark.parametrize(
    ("cost", "step", "limit"),
    [
        ("(x - 0.5)^2/2 + abs(x)", "0.5 / n^0.7", 0),
        ("max(1 - x, 0) + x^2/8", "0.5 / n^0.7", 1),
        ("(x - 2)^4", "0.02", 2),
        ("(x - where(n % 3 < 1, 3, 0))^2/2", "1/n", 1),
    ],
)
def test_convergence_without_linear_rate(gradplay, cost, step, limit):
    outcomes = compute_outcomes(
        gradplay, make_game(x=cost), f"defaults.step={step}", "rounds=20000"
    )
    assert assert_single_outcome(outcomes, "point")["point"] == pytest.approx([limit], abs=1e-4)


def test_summable_steps_stop_at_product_of_factors(gradplay):
    game = make_game(x="x^2/2", defaults='init = 1\nstep = "0.25 / n^2"')
    point = assert_single_outcome(compute_outcomes(gradplay, game, "rounds=1000"), "point")
    # Euler's product for the sine gives sin(pi/2) / (pi/2).
    assert (point["point"], point["nash"]) == (pytest.approx([2 / math.pi]), False)


def test_growing_logits_do_not_close_cycle(gradplay):
    pennies = np.array([[1, -1], [-1, 1]])
    game = make_bimatrix_game(pennies, -pennies, '"hedge"')
    outcomes = compute_outcomes(gradplay, game, "player.row.init=[0.7, 0.3]", "rounds=20000")
    assert_single_outcome(outcomes, "heteroclinic")


def test_alternating_steps_are_not_decaying_steps(gradplay):
    game = make_game(x="x^2/2", defaults='step = "where(n % 2 < 1, 2.5, 0.5)"')
    point = assert_single_outcome(compute_outcomes(gradplay, game, "rounds=200"), "point")
    assert point["lyapunov"]["value"] == pytest.approx(math.log(1.5 * 0.5) / 2)


def test_noise_stabilises_point_that_repels_on_average(gradplay):
    game = make_game(x='gradient = "x - x * where(uniform(0, 1) < 0.5, 0.1, 2)"')
    outcomes = compute_outcomes(gradplay, game, "defaults.step=1", "rounds=2000")
    point = assert_single_outcome(outcomes, "point")
    exponent = point["lyapunov"]
    assert point["attracting"] is True
    assert exponent["value"] == pytest.approx(math.log(0.2) / 2, abs=2 * exponent["error"])


def test_shrinking_oscillation_of_fictitious_play_is_point(gradplay):
    game = make_bimatrix_game(np.eye(2), np.eye(2), '"fictitious-play"')
    overrides = ["player.row.init=[0.7, 0.3]", "player.col.init=[0.4, 0.6]", "rounds=5000"]
    outcomes = compute_outcomes(gradplay, game, *overrides)
    assert {outcome["kind"] for outcome in outcomes} == {"point"}
