"""Random costs are analysed as sample averages, and sampling error must not decide a result."""

import pytest
from games import get_single_critical_point, make_game, make_zero_sum_game
from pytest import approx

FOLLOWER_COST = "(y - x)^2"
# This noise has mean 0, and antithetic samples do not cancel it.
SKEWED_NOISE = "(normal(0, 1)^2 - 1)"
SEED_LINES = [f"seed = {seed}" for seed in range(3)]


@pytest.mark.parametrize("noise", ["normal(0, 1)", "uniform(-3, 3)", "sum(normal(0, 1, 200))"])
def test_additive_noise_cancels(gradplay, noise):
    point = get_single_critical_point(
        gradplay.analyze(make_game(x=f"(x - 2 - {noise})^2", y=FOLLOWER_COST))
    )
    assert point["point"] == approx([2, 2], abs=1e-12)
    assert (point["nash"], point["flow"], point["sampling_error"]) == (True, "stable", 0)


def test_concave_expected_cost_has_no_nash_point(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_game(x="x^2/2 * (-0.3 + normal(0, 6))", y=FOLLOWER_COST))
    )
    assert (point["nash"], point["flow"], point["map_stable"]) == (False, "saddle", False)


@pytest.mark.parametrize("seed_line", SEED_LINES)
def test_rare_event_optimum_is_within_sampling_error(gradplay, seed_line):
    game = make_game(header=seed_line, x="-300 * x * (uniform(0, 1) < 0.005) + x^2/2 + x")
    point = get_single_critical_point(gradplay.analyze(game))
    assert abs(point["point"][0] - 0.5) <= point["sampling_error"] < 0.7
    assert point["nash"] is True


@pytest.mark.parametrize("seed_line", SEED_LINES)
def test_curvature_within_sampling_error_is_undecided(gradplay, seed_line):
    analysis = gradplay.analyze(make_game(header=seed_line, x=f"x^2 * (1e-4 + {SKEWED_NOISE})"))
    point = get_single_critical_point(analysis)
    assert (point["nash"], point["flow"], point["map_stable"]) == (None, "marginal", None)
    assert point["better_reply"] is None
    assert analysis["games"][0]["monotone"]["holds"] is True  # by the exact expectation
    assert analysis["games"][0]["hyperbolic"]["holds"] is None


@pytest.mark.parametrize("seed_line", SEED_LINES)
def test_sampling_error_does_not_refute_game_property(gradplay, seed_line):
    def check_game_property(name, sign):
        game = make_game(header=seed_line, x=f"x*y * (1 + {SKEWED_NOISE})", y=f"{sign}x*y")
        return gradplay.analyze(game)["games"][0][name]["holds"]

    assert check_game_property("zero_sum", "-") is True
    assert check_game_property("potential", "") is True
    assert check_game_property("potential", "-") is False


@pytest.mark.parametrize(("growth", "stable"), [(0.5, True), (1e-4, None)])
def test_cycle_stability_requires_confirmation_by_resampling(gradplay, growth, stable):
    radial_term = "(x^2 + y^2 - rate)"
    cycles = []
    for seed_line in SEED_LINES:
        game = make_game(
            header=f'{seed_line}\n[let]\nrate = "{growth} + {SKEWED_NOISE}"',
            x=f'gradient = "y + x * {radial_term}"',
            y=f'gradient = "-x + y * {radial_term}"',
        )
        cycles += gradplay.analyze(game)["cycles"]
    assert {cycle["stable"] for cycle in cycles} == {stable}


def test_shared_draws_keep_game_zero_sum(gradplay):
    game = make_zero_sum_game("x*y*c", header=f'[let]\nc = "1 + {SKEWED_NOISE}"')
    assert gradplay.analyze(game)["games"][0]["zero_sum"]["holds"] is True


@pytest.mark.parametrize(("target", "mean"), [("normal(0, 1)", 0), ("normal(0, 1)^2", 1)])
def test_all_replicas_converge_to_unique_nash_point(gradplay, target, mean):
    game = make_game(header="replicas = 8", defaults='step = "0.5/n^0.7"', x=f"(x - {target})^2")
    run = gradplay.record(game.replace("rounds = 100", "rounds = 2000"))
    (outcome,) = gradplay.analyze(run)["outcomes"]
    assert (outcome["kind"], outcome["nash"], outcome["share"]) == ("point", True, 1)
    assert outcome["point"] == approx([mean], abs=outcome["sampling_error"] + 1e-9)


def test_cost_that_changes_with_round_is_noted(gradplay):
    (note,) = gradplay.analyze(make_game(x="(x - 0.001*n)^2"))["notes"]
    assert "last round, n = 100" in note
    assert gradplay.analyze(make_game(defaults='step = "1/n"', x="x^2"))["notes"] == []


@pytest.mark.parametrize(
    ("noise", "sample_count"), [("normal(0, 1)", 1024), ("sum(normal(0, 1, 200))", 64)]
)
def test_note_reports_sample_size_and_detection_limit(gradplay, noise, sample_count):
    analysis = gradplay.analyze(make_game(x=f"(x - {noise})^2"))
    assert analysis["games"][0]["draws_averaged"] == sample_count
    (note,) = analysis["notes"]
    assert f"sample of {sample_count}," in note
    assert f"below 1 in {2 * sample_count} " in note


@pytest.mark.parametrize("seed_line", SEED_LINES)
def test_bifurcation_is_located_within_stated_error(gradplay, seed_line):
    game = make_game(
        header=f"{seed_line}\n[params]\na = 0", x=f"x^3/3 - (a - 0.3 + {SKEWED_NOISE}) * x"
    )
    (fold,) = gradplay.analyze(game, flags=["--vary", "a=-1:1"])["bifurcations"]
    assert fold["kind"] == "fold"
    assert abs(fold["value"] - 0.3) <= fold["sampling_error"] < 0.2


@pytest.mark.parametrize(
    ("bonus", "expected_text"), [(1, "(*): (1)"), (-1, "(*): (0)"), (0, "(?): (0) and (1)")]
)
def test_check_marks_equilibrium_only_beyond_error(gradplay, bonus, expected_text):
    game = make_game(
        x=f'actions = 2\ninit = [0.5, 0.5]\npayoff = "x[1] * ({bonus} + {SKEWED_NOISE})"'
    )
    stdout = gradplay("check", gradplay.write(game)).stdout
    assert expected_text in stdout
    assert "averages over 1024 draws" in stdout
