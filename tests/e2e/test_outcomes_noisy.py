"""Runs in which noise or message loss changes the outcome of the noise-free dynamics."""

import math

import numpy as np
import pytest
from games import make_game
from harness import EXAMPLES, open_run
from outcome_assertions import assert_single_outcome, compute_outcomes, get_outcome_kinds

SPIRAL = make_game(x="x^2/2 + 2*x*y", y="y^2/2 - 2*x*y")
ENSEMBLE_OVERRIDES = ["rounds=2000", "replicas=8"]


def run_with_multiplicative_noise(gradplay, sigma, *overrides):
    """Returns the outcomes and the mean logarithm of the per-round multiplier of x."""
    game = make_game(x="x^2/2", defaults=f'noise = "x * normal(0, {sigma})"\ninit = 1')
    factors = np.random.default_rng(0).normal(0.9, 0.1 * sigma, 2_000_000)
    log_growth_rate = np.log(abs(factors)).mean()  # The sampling error is about 0.001.
    return compute_outcomes(
        gradplay, game, "rounds=2000", "replicas=32", *overrides
    ), log_growth_rate


@pytest.mark.parametrize(("sigma", "kind"), [(14, "point"), (20, "diverged")])
def test_multiplicative_noise_outcome_follows_sign_of_log_growth(gradplay, sigma, kind):
    outcomes, log_growth_rate = run_with_multiplicative_noise(gradplay, sigma)
    assert (log_growth_rate < 0) == (kind == "point")
    assert_single_outcome(outcomes, kind)


@pytest.mark.parametrize("space", ["real", "{box = [-10, 10]}"])
@pytest.mark.parametrize("sigma", [16.5, 17])
def test_low_variance_interval_is_not_classified_as_point(gradplay, sigma, space):
    outcomes, log_growth_rate = run_with_multiplicative_noise(
        gradplay, sigma, f"defaults.space={space}"
    )
    assert 0 < log_growth_rate < 0.04
    assert get_outcome_kinds(outcomes) <= (
        {"undecided", "diverged"} if space == "real" else {"undecided", "stationary"}
    )


def test_summary_reports_standard_deviation(gradplay):
    game = make_game(x="x^2/2", defaults='noise = "normal(0, 1000)"')
    run = gradplay.record(game, "rounds=2000", "replicas=128")
    # The variance is (step sigma)^2 / (1 - 0.9^2).
    assert "the point x = 0 (noise spreads play by 2.3e+02)" in gradplay("analyze", run).stdout


def test_lossy_run_converges_to_nash(gradplay):
    run = gradplay.record(SPIRAL, "network.loss=0.3", *ENSEMBLE_OVERRIDES)
    point = assert_single_outcome(gradplay.analyze(run)["outcomes"], "point")
    assert (point["point"], point["nash"]) == ([0, 0], True)
    assert "run the game" not in gradplay("analyze", run).stdout


def test_burst_loss_run_converges_to_point(gradplay):
    assert_single_outcome(
        compute_outcomes(
            gradplay, SPIRAL, "network.loss=0.2", "network.burst=2", *ENSEMBLE_OVERRIDES
        ),
        "point",
    )


def test_lossy_noisy_run_has_stationary_variance(gradplay):
    game = make_game(x="x^2/2", defaults='noise = "normal(0, 1)"\nfeedback = "gradient"')
    point = assert_single_outcome(
        compute_outcomes(gradplay, game, "network.loss=0.5", "rounds=2000", "replicas=32"), "point"
    )
    # A lost gradient causes no update, so the standard deviation equals that without loss.
    assert point["spread"] == pytest.approx([0.1 / math.sqrt(1 - 0.9**2)], rel=0.1)


def test_lost_feedback_slows_cycle(gradplay):
    overrides = ["replicas=8", "network.loss=0.5", "defaults.feedback=gradient"]
    cycle = assert_single_outcome(
        compute_outcomes(gradplay, EXAMPLES / "limit-cycle.toml", *overrides), "cycle"
    )
    assert cycle["period_rounds"] == pytest.approx(2 * math.pi / math.asin(0.005), rel=1e-5)


def test_stale_observations_create_cycle_around_stable_point(gradplay):
    run = gradplay.record(
        SPIRAL, "network.loss=0.9", "defaults.space={box = [-1, 1]}", *ENSEMBLE_OVERRIDES
    )
    cycle = assert_single_outcome(gradplay.analyze(run)["outcomes"], "cycle")
    x = open_run(run).x.values
    period_count = np.count_nonzero((x[:-1] < 0) & (x[1:] >= 0)) / x.shape[1]
    # The reported period is that of the mean dynamics, and individual periods vary widely.
    assert cycle["period_rounds"] == pytest.approx(2000 / period_count, rel=0.2)


@pytest.mark.parametrize("burst", [0, 20])
def test_stale_observations_cause_divergence(gradplay, burst):
    overrides = ["network.loss=0.9", f"network.burst={burst}", *ENSEMBLE_OVERRIDES]
    assert_single_outcome(compute_outcomes(gradplay, SPIRAL, *overrides), "diverged")
