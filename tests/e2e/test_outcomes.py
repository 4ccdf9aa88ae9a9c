"""Outcome classification of runs whose limit sets are known analytically."""

import json
import math

import numpy as np
import pytest
from games import make_bimatrix_game, make_game, make_zero_sum_game
from harness import EXAMPLES, open_run
from outcome_assertions import (
    DILEMMA,
    RPS,
    assert_single_outcome,
    compute_flow_outcomes,
    compute_outcomes,
    get_outcome_kinds,
)

LIMIT_CYCLE = EXAMPLES / "limit-cycle.toml"
Q_LEARNING = EXAMPLES / "rps-q-learning.toml"
FORSAKEN = EXAMPLES / "forsaken.toml"
DOUBLE_WELL_GAME = make_game(x="x^2/2", y="(y^2 - 1)^2/4")


def test_limit_cycle_has_radius_and_period_of_discrete_rule(gradplay):
    cycle = assert_single_outcome(compute_outcomes(gradplay, LIMIT_CYCLE), "cycle")
    # On the invariant circle, each round rotates the joint action by asin(step).
    assert cycle["period_rounds"] == pytest.approx(2 * math.pi / math.asin(0.01), rel=1e-6)
    assert math.hypot(*cycle["point"]) == pytest.approx(1.024695686563817, rel=1e-6)
    assert cycle["attracting"] is True
    assert cycle["lyapunov"]["value"] == 0
    assert cycle["interval"] == pytest.approx([64 / (64 + 1.96**2), 1], abs=1e-4)
    assert all(
        criterion["holds"] and criterion["threshold"] is not None for criterion in cycle["evidence"]
    )


@pytest.mark.parametrize("noise", ["0", "normal(0, 1)"])
def test_outcomes_are_independent_of_record_interval(gradplay, noise):
    overrides = ["replicas=8", f"defaults.noise={noise}"]
    expected_outcomes = compute_outcomes(gradplay, LIMIT_CYCLE, *overrides)
    assert get_outcome_kinds(expected_outcomes) == {"cycle"}
    assert (
        compute_outcomes(gradplay, LIMIT_CYCLE, *overrides, "record.every=20000")
        == expected_outcomes
    )


def test_decaying_steps_give_period_of_flow_cycle(gradplay):
    outcomes = compute_outcomes(gradplay, LIMIT_CYCLE, "replicas=8", "defaults.step=0.3 / n^0.5")
    cycle = assert_single_outcome(outcomes, "cycle")
    assert cycle["period"] == pytest.approx(2 * math.pi, rel=1e-5)
    assert cycle["period_rounds"] == pytest.approx(2 * math.pi * 20000**0.5 / 0.3, rel=1e-5)


def test_basins_are_saved_with_run_and_bounded_by_unstable_cycle(gradplay):
    run = gradplay.record(LIMIT_CYCLE, "params.alpha=-0.1", "replicas=500", "record.every=20000")
    outcomes = gradplay.analyze(run)["outcomes"]
    dataset = open_run(run)
    assert dataset.attrs["outcomes"] == outcomes
    assert get_outcome_kinds(outcomes) == {"point", "diverged"}
    is_inside_cycle = (
        np.hypot(dataset.x[0], dataset.y[0]) ** 2 < 1 - (1 - math.sqrt(1 - 1e-4)) / 1e-3
    )
    point_index = [outcome["kind"] for outcome in outcomes].index("point")
    assert (dataset.outcome == point_index).values.tolist() == is_inside_cycle.values.tolist()
    assert dataset.outcome_kind.values.tolist() == np.where(is_inside_cycle, 0, 4).tolist()
    assert (outcomes[point_index]["point"], outcomes[point_index]["nash"]) == ([0, 0], True)
    assert (
        outcomes[point_index]["interval"][0]
        < 0.95 * math.pi / 16
        < outcomes[point_index]["interval"][1]
    )
    assert gradplay.analyze(run)["outcomes"] == outcomes


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        (["defaults.rule=gradient"], "diverged"),
        (["defaults.rule=extragradient"], "point"),
        (["defaults.rule=optimistic"], "point"),
        (["order=alternating"], "recurrent"),
        (["defaults.step=1 / n^0.7"], "recurrent"),
        (["defaults.step=0.5 / n^0.2", "defaults.rule=extragradient"], "point"),
    ],
)
def test_bilinear_outcome_depends_on_rule_and_step(gradplay, overrides, kind):
    assert_single_outcome(
        compute_outcomes(gradplay, make_zero_sum_game("x*y"), "rounds=2000", *overrides), kind
    )


def test_flow_outcomes_distinguish_recurrence_from_limit_cycle(gradplay):
    assert_single_outcome(
        compute_flow_outcomes(gradplay, make_zero_sum_game("x*y"), 50), "recurrent"
    )
    cycle = assert_single_outcome(
        compute_flow_outcomes(gradplay, LIMIT_CYCLE, 100, "rounds=1", "replicas=4"), "cycle"
    )
    assert cycle["period"] == pytest.approx(2 * math.pi, rel=1e-5)


@pytest.mark.parametrize("sigma", [0, 0.1])
def test_forsaken_replicas_leave_unstable_cycle(gradplay, sigma):
    initial_overrides = [
        "player.x.init=uniform(0.6, 0.65)",
        "player.y.init=0",
        "defaults.step=0.001",
    ]
    outcomes = compute_outcomes(
        gradplay,
        FORSAKEN,
        *initial_overrides,
        "rounds=400000",
        "record.every=400000",
        f"params.sigma={sigma}",
    )
    assert sorted(outcome["kind"] for outcome in outcomes) == ["cycle", "point"]
    outcomes_by_kind = {outcome["kind"]: outcome for outcome in outcomes}
    assert (outcomes_by_kind["point"]["point"], outcomes_by_kind["point"]["nash"]) == ([0, 0], True)
    # This is the outer cycle. The periods of the map and the flow differ by O(step).
    assert outcomes_by_kind["cycle"]["period"] == pytest.approx(6.291027, abs=1e-3)
    assert outcomes_by_kind["cycle"]["range"][1][0] == pytest.approx(1.41, abs=0.02)


@pytest.mark.parametrize(
    "overrides",
    [["player.y.init=uniform(-1, 1)"], ["player.y.init=0", "defaults.noise=normal(0, 0.01)"]],
)
def test_strict_saddle_is_avoided_from_random_starts_or_with_noise(gradplay, overrides):
    outcomes = compute_outcomes(
        gradplay, DOUBLE_WELL_GAME, "rounds=1000", "replicas=400", *overrides
    )
    assert sorted(outcome["point"] for outcome in outcomes) == [[0, -1], [0, 1]]
    for outcome in outcomes:
        assert outcome["nash"] is True
        assert outcome["interval"][0] < 0.5 < outcome["interval"][1]


def test_noiseless_run_on_stable_manifold_converges_to_saddle(gradplay):
    saddle = assert_single_outcome(
        compute_outcomes(gradplay, DOUBLE_WELL_GAME, "player.y.init=0"), "point"
    )
    assert (saddle["point"], saddle["nash"], saddle["attracting"]) == ([0, 0], False, False)
    assert saddle["lyapunov"]["value"] == pytest.approx(math.log(1.1))


def test_q_learning_converges_or_cycles_with_beta(gradplay):
    outcomes = compute_outcomes(gradplay, Q_LEARNING, "replicas=4", "sweep.beta=[10, 16, 35]")
    assert [(outcome["params"], outcome["kind"], outcome["share"]) for outcome in outcomes] == [
        ({"beta": 10}, "point", 1),
        ({"beta": 16}, "cycle", 1),
        ({"beta": 35}, "cycle", 1),
    ]
    assert outcomes[0]["point"] == pytest.approx([1 / 3] * 6)
    assert outcomes[0]["nash"] is True
    assert [outcome["period_rounds"] for outcome in outcomes[1:]] == pytest.approx(
        [954, 1327], abs=0.5
    )


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_outcomes_are_invariant_to_payoff_scale(gradplay, factor):
    payoff_matrix = (factor * np.array([[0, 0.6, -1], [-1, 0, 0.6], [0.6, -1, 0]])).tolist()
    scale_overrides = [f"params.A={payoff_matrix}", f"params.beta={35 / factor}", "replicas=2"]
    cycle = assert_single_outcome(compute_outcomes(gradplay, Q_LEARNING, *scale_overrides), "cycle")
    assert cycle["period_rounds"] == pytest.approx(1327, abs=0.5)

    payoffs = factor * DILEMMA
    for step, kind in [(1e-12, "undecided"), (0.5, "point")]:
        outcome = assert_single_outcome(
            compute_outcomes(
                gradplay, make_bimatrix_game(payoffs, payoffs.T, '"hedge"', step / factor)
            ),
            kind,
        )
    assert (outcome["point"], outcome["nash"]) == ([0, 1, 0, 1], True)


def test_outcomes_are_invariant_to_action_scale(gradplay):
    game = make_game(
        header='[let]\nu = "x / 1e6"\nv = "y * 1e6"\nr = "u^2 + v^2 - 1"',
        x='gradient = "1e6 * (v + u * r)"\ninit = 3e5',
        y='gradient = "1e-6 * (v * r - u)"\ninit = 0',
    )
    cycle = assert_single_outcome(compute_outcomes(gradplay, game, "rounds=1000"), "cycle")
    assert cycle["period_rounds"] == pytest.approx(2 * math.pi / math.asin(0.1), rel=1e-5)


@pytest.mark.parametrize(
    ("rule", "expected_sum"),
    [("lola", 4 / 3), ("lookahead", 1), ('{ name = "lola", anticipate = false }', 5 / 4)],
)
def test_shaping_converges_to_noncritical_fixed_point(gradplay, rule, expected_sum):
    outcomes = compute_outcomes(
        gradplay, EXAMPLES / "opponent-shaping.toml", f"defaults.rule={rule}"
    )
    point = assert_single_outcome(outcomes, "point")
    assert sum(point["point"]) == pytest.approx(expected_sum)
    assert (point["critical"], point["nash"]) == (expected_sum == 1, expected_sum == 1)


def test_wasserstein_gan_cycles_with_penalty_or_clipping(gradplay):
    cycles = compute_outcomes(gradplay, EXAMPLES / "wgan-penalty.toml")
    assert get_outcome_kinds(cycles) == {"cycle"}
    for cycle in cycles:
        assert math.hypot(*cycle["point"][:2]) == pytest.approx(4 / 3, rel=1e-5)
    clipped_outcomes = compute_outcomes(gradplay, EXAMPLES / "wgan-clipped.toml", "replicas=4")
    assert get_outcome_kinds(clipped_outcomes) <= {"cycle", "recurrent"}


@pytest.mark.parametrize("noise", ["0", "normal(0, 0.1)"])
def test_no_replica_stays_on_unstable_circle(gradplay, noise):
    # The invariant circle has this radius. Without noise, initial points lie on both sides of it.
    radius = math.sqrt(1 - (1 - math.sqrt(1 - 1e-4)) / 1e-3)
    initial_value = f"{radius} + uniform(-1e-6, 1e-6)" if noise == "0" else radius
    overrides = [f"player.x.init={initial_value}", "player.y.init=0", f"defaults.noise={noise}"]
    outcomes = compute_outcomes(
        gradplay, LIMIT_CYCLE, "params.alpha=-0.1", "replicas=200", *overrides
    )
    assert get_outcome_kinds(outcomes) == {"point", "diverged"}
    assert all(outcome["interval"][0] < 0.5 < outcome["interval"][1] for outcome in outcomes)


def test_angular_outcomes_are_classified_modulo_two_pi(gradplay):
    torus_game = make_game(
        x="-cos(x) + cos(x - y)",
        y="-1.5 * cos(y - pi/8) + cos(y - x)",
        defaults='space = "circle"\ninit = "uniform(-pi, pi)"',
    )
    outcomes = compute_outcomes(gradplay, torus_game, "rounds=1000", "replicas=40")
    expected = [[-1.06343, 1.01473], [1.40815, -0.32529]]
    assert np.allclose(sorted(outcome["point"] for outcome in outcomes), expected, atol=1e-5)

    wraparound_game = make_game(x="cos(x)", defaults='space = "circle"\nnoise = "normal(0, 0.5)"')
    point = assert_single_outcome(
        compute_outcomes(gradplay, wraparound_game, "rounds=2000", "replicas=8"), "point"
    )
    assert abs(point["point"][0]) == pytest.approx(math.pi)
    assert point["spread"][0] < 0.2

    rotating_game = make_game(x="gradient = 1", defaults='space = "circle"')
    assert assert_single_outcome(compute_outcomes(gradplay, rotating_game), "cycle")[
        "period"
    ] == pytest.approx(2 * math.pi)


@pytest.mark.parametrize(("k", "kind"), [(1, "chaotic"), (5, "recurrent")])
def test_sato_akiyama_farmer_replicator_is_chaotic_or_recurrent(gradplay, k, kind):
    game = make_bimatrix_game(RPS + 0.25 * np.eye(3), (RPS - 0.25 * np.eye(3)).T, '"hedge"')
    init_overrides = [
        f"player.row.init={[0.5, 0.01 * k, 0.5 - 0.01 * k]}",
        "player.col.init=[0.5, 0.25, 0.25]",
    ]
    exponent = assert_single_outcome(
        compute_flow_outcomes(gradplay, game, 5000, *init_overrides), kind
    )["lyapunov"]
    assert exponent["per"] == "time"
    if kind == "chaotic":
        assert exponent["value"] == pytest.approx(0.048, rel=0.3)
        assert exponent["error"] < 0.02
    else:
        assert abs(exponent["value"]) < 0.002


def test_logistic_map_shows_period_doubling_and_chaos(gradplay):
    game = make_game(
        header="[params]\nr = 3\n[sweep]\nr = [3.2, 3.5, 3.83, 3.99996]",
        x='gradient = "x - r * x * (1 - x)"',
        defaults='step = 1\ninit = "uniform(0.1, 0.9)"',
    )
    outcomes = compute_outcomes(gradplay, game, "rounds=1000", "replicas=16")
    assert [outcome.get("period_rounds") for outcome in outcomes] == [2, 4, 3, None]
    # The multiplier of the 2-cycle is 4 + 2r - r^2.
    assert outcomes[0]["lyapunov"]["value"] == pytest.approx(math.log(0.16) / 2, rel=1e-2)
    assert outcomes[3]["kind"] == "chaotic"
    assert outcomes[3]["lyapunov"]["value"] == pytest.approx(math.log(2), rel=0.02)


def estimate_adam_exponent(round_count):
    """Returns Adam's Lyapunov exponent on x^2/2 with step 0.1, without bias correction."""
    x, m, v, dx, dm, dv, log_growth = 0.01, 0.0, 1e-5, 1.0, 0.0, 0.0, 0.0
    for _ in range(round_count):
        m, dm = 0.9 * m + 0.1 * x, 0.9 * dm + 0.1 * dx
        v, dv = 0.999 * v + 0.001 * x * x, 0.999 * dv + 0.002 * x * dx
        scale = math.sqrt(v) + 1e-8
        x, dx = x - 0.1 * m / scale, dx - 0.1 * (dm - m * dv / (2 * scale * math.sqrt(v))) / scale
        tangent_norm = max(abs(dx), abs(dm), abs(dv))
        dx, dm, dv, log_growth = (
            dx / tangent_norm,
            dm / tangent_norm,
            dv / tangent_norm,
            log_growth + math.log(tangent_norm),
        )
    return log_growth / round_count


def test_adam_is_chaotic_near_quadratic_minimum(gradplay):
    game = make_game(x="x^2/2", defaults='rule = "adam"')
    # As v decays, the effective step grows until x is unstable, first near round 5400.
    assert_single_outcome(compute_outcomes(gradplay, game, "rounds=4000"), "undecided")
    chaotic_outcome = assert_single_outcome(
        compute_outcomes(gradplay, game, "rounds=20000"), "chaotic"
    )
    # Over 300000 rounds, the reference estimate has a relative error of about 3%.
    assert chaotic_outcome["lyapunov"]["value"] == pytest.approx(
        estimate_adam_exponent(300000), rel=0.15
    )


def test_markov_outcome_uses_policies_while_logits_diverge(gradplay):
    game = """
        rounds = 2000
        [markov]
        states = 1
        start = [1]
        transition = "[1]"
        discount = 0.5
        [[player]]
        name = "x"
        actions = 2
        payoff = "x[1]"
        rule = "policy-gradient"
        step = 0.5
    """
    point = assert_single_outcome(compute_outcomes(gradplay, game), "point")
    assert point["policies"] == pytest.approx([0, 1], abs=1e-3)
    assert_single_outcome(
        compute_outcomes(gradplay, game, "player.x.init=[[12, -12]]"), "undecided"
    )


def test_q_learning_stop_condition_gives_point_outcome(gradplay):
    rule_override = (
        'player.firm.rule={ name = "tabular-q", explore = "exp(-1e-3 * n)", patience = 1000 }'
    )
    arguments = [EXAMPLES / "collusion.toml", rule_override, "replicas=2"]
    point = assert_single_outcome(compute_outcomes(gradplay, *arguments, "rounds=1000000"), "point")
    assert ("rule for stopping" in point["reason"], point["nash"]) == (True, None)
    assert_single_outcome(compute_outcomes(gradplay, *arguments, "rounds=500"), "undecided")


def test_bandit_cournot_is_classified_as_nash_despite_estimator_bias(gradplay):
    outcomes = compute_outcomes(gradplay, EXAMPLES / "cournot-bandit.toml", "replicas=32")
    assert get_outcome_kinds(outcomes) <= {"point", "undecided"}
    assert outcomes[0]["point"] == pytest.approx(27 / 22 - np.arange(10) / 10)
    assert outcomes[0]["nash"] is True
    assert outcomes[0]["share"] > 0.8


def test_domain_exit_gives_left_domain_outcome(gradplay):
    game = make_game(header='domain = "abs(x) < 5"', x="-x^2")
    assert_single_outcome(compute_outcomes(gradplay, game), "left_domain")
    assert_single_outcome(compute_flow_outcomes(gradplay, game, 10), "left_domain")


def test_many_points_are_pooled(gradplay):
    continuum_game = make_game(
        x="(x + y - 1)^2", y="(x + y - 1)^2", defaults='init = "normal(0, 1)"'
    )
    random_game = make_game(header='[params]\na = "normal(0, 1)"', x="(x - a)^2")
    for game in (continuum_game, random_game):
        point = assert_single_outcome(compute_outcomes(gradplay, game, "replicas=100"), "point")
        assert (point["pooled"], point["nash"], point["count"]) == (True, True, 100)


def test_time_average_converges_and_regret_matches_trajectory(gradplay):
    init_overrides = ["player.row.init=[0.5, 0.3, 0.2]", "player.col.init=[0.2, 0.2, 0.6]"]
    game = make_bimatrix_game(RPS, -RPS, '"hedge"')
    run = gradplay.record(game, *init_overrides, "order=alternating", "rounds=20000")
    metrics = assert_single_outcome(gradplay.analyze(run)["outcomes"], "recurrent")["performance"]
    row, col = (open_run(run)[name].values[:, 0] for name in ("row", "col"))
    payoffs = col @ RPS.T
    realised_payoffs = (row * payoffs).sum(axis=1)
    assert metrics["regret"][0] == pytest.approx(
        payoffs[:-1].mean(0).max() - realised_payoffs[:-1].mean()
    )
    assert metrics["nash_gap"][0] == pytest.approx(payoffs[-1].max() - realised_payoffs[-1])
    assert metrics["average"][:3] == pytest.approx(row[:-1].mean(0))
    assert metrics["average_settled"]["holds"] is True
    assert max(metrics["average_nash_gap"]) < 0.01 < 0.05 < max(metrics["nash_gap"])


def test_continuous_players_regret_is_against_best_fixed_action(gradplay):
    run = gradplay.record(make_game(x="(x - y)^2/2", y="(y - 3)^2/2"), "rounds=40")
    (outcome,) = gradplay.analyze(run)["outcomes"]
    x, y = (open_run(run)[name].values[:, 0] for name in "xy")
    costs = np.array([(x - y) ** 2, (y - 3) ** 2]) / 2
    expected = costs[:, :-1].mean(axis=1) - [y[:-1].var() / 2, 0]
    assert outcome["performance"]["regret"] == pytest.approx(expected)
    assert outcome["performance"]["nash_gap"] == pytest.approx(costs[:, -1])


def test_distance_from_flow_is_of_order_of_step(gradplay):
    def measure_flow_tracking(step):
        (outcome,) = compute_outcomes(gradplay, LIMIT_CYCLE, "replicas=1", f"defaults.step={step}")
        return outcome["performance"]["tracks_flow"]

    small_step_result, large_step_result, decaying_step_result = (
        measure_flow_tracking(0.005),
        measure_flow_tracking(0.02),
        measure_flow_tracking("0.3 / n^0.5"),
    )
    assert small_step_result["holds"] is True
    assert 2 < large_step_result["measured"] / small_step_result["measured"] < 8
    assert decaying_step_result["measured"] < decaying_step_result["early"] / 10


def test_run_prints_outcome_only_when_analysis_is_cheap(gradplay):
    def get_outcome_lines(*overrides):
        flags = [argument for override in overrides for argument in ("--set", override)]
        command = ["run", LIMIT_CYCLE, "--in-process", "--overwrite", *flags]
        return [line for line in gradplay(*command).stdout.splitlines() if "Outcome" in line]

    assert get_outcome_lines() == ["Outcome: a cycle of period 628.308 rounds."]
    assert get_outcome_lines("replicas=5000", "rounds=10") == []
    for override in (
        "defaults.noise=normal(0, 0.5)",
        "network.delay=3",
        "defaults.rule=extragradient",
    ):
        assert "a cycle" in get_outcome_lines(override, "replicas=4")[0]
    # Every analysis kernel would have to compile this formula, which is too expensive.
    long_formula = " + ".join(f"sin({k} * x + y) / {1000 * k}" for k in range(1, 150))
    assert get_outcome_lines(f"player.x.cost=x*y + {long_formula}") == []


def test_text_report_includes_fractions_and_evidence(gradplay):
    run = gradplay.record(DOUBLE_WELL_GAME, "replicas=10")
    text = gradplay("analyze", run).stdout
    assert "100% (72% to 100%): the point x = 0, y = 1, local Nash" in text
    assert text.startswith("Outcomes")
    assert "threshold" not in text
    assert "threshold 0.05" in gradplay("analyze", run, "--verbose").stdout
    assert json.loads(gradplay("analyze", run, "--json").stdout)["run"]["players"] == ["x", "y"]


def test_outcomes_only_matches_full_analysis_for_any_thread_count(gradplay):
    run = gradplay.record(FORSAKEN, "params.sigma=0.1", "rounds=20000", "replicas=40")
    expected_outcomes = gradplay.analyze(run)["outcomes"]
    for thread_count in (1, 3):
        analysis = gradplay.analyze(run, flags=["--outcomes-only", "--threads", thread_count])
        assert (analysis["outcomes"], analysis["games"]) == (expected_outcomes, None)
    assert "needs a run" in gradplay("analyze", FORSAKEN, "--outcomes-only", status=2).stderr
