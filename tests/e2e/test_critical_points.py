"""Critical points and their Nash, flow stability and map stability classifications."""

import itertools
import math

import numpy as np
import pytest
from games import (
    find_critical_point,
    get_single_critical_point,
    make_game,
    make_zero_sum_game,
    parse_complex_values,
    sort_complex_values,
)
from harness import EXAMPLES
from pytest import approx

LIMIT_CYCLE = EXAMPLES / "limit-cycle.toml"


@pytest.mark.parametrize("alpha", [0.1, -0.1])
def test_origin_of_limit_cycle_game_is_nash_and_stable_for_negative_alpha(gradplay, alpha):
    origin = get_single_critical_point(gradplay.analyze(LIMIT_CYCLE, f"params.alpha={alpha}"))
    assert origin["point"] == [0, 0]
    assert parse_complex_values(origin["eigenvalues"]) == approx([-alpha - 1j, -alpha + 1j])
    assert origin["nash"] is (alpha < 0)
    assert origin["flow"] == ("stable" if alpha < 0 else "unstable")
    assert origin["map_radius"] == approx(abs(1 + 0.01 * (alpha + 1j)), abs=1e-12)
    assert origin["largest_stable_step"] == approx(max(0, -2 * alpha / (1 + alpha**2)))
    assert "local_minimax" not in origin


def test_nash_point_can_be_saddle(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_game(x="x^2/2 + 2*x*y", y="y^2/2 + 2*x*y"))
    )
    assert parse_complex_values(point["eigenvalues"]) == approx([-1, 3])
    assert (point["nash"], point["flow"], point["better_reply"]) == (True, "saddle", None)


def test_stable_point_need_not_be_nash(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_game(x="-x^2/2 + 3*x*y", y="y^2 - 3*x*y"))
    )
    assert parse_complex_values(point["eigenvalues"]) == approx(
        [0.5 - 2.598j, 0.5 + 2.598j], abs=1e-3
    )
    assert (point["nash"], point["flow"]) == (False, "stable")
    assert point["better_reply"]["player"] == "x"
    evidence = point["evidence"]["nash"]
    assert evidence["measured"] == approx(-1) and 0 < evidence["threshold"] < 1e-9


def test_unequal_steps_change_mean_dynamics(gradplay):
    # With the step of y divided by 4, the trace of the weighted Jacobian becomes negative.
    game = make_game(x="-x^2/2 + 3*x*y", y="y^2 - 3*x*y")
    point = get_single_critical_point(gradplay.analyze(game, "player.y.step=0.025"))
    assert point["flow"] == "unstable"
    expected = sort_complex_values(np.linalg.eigvals(-np.diag([1, 0.25]) @ [[-1, 3], [-3, 2]]))
    assert parse_complex_values(point["flow_eigenvalues"]) == approx(expected)


def test_local_nash_point_reports_distant_better_reply(gradplay):
    point = find_critical_point(gradplay.analyze(make_game(x="x^2 - 3*exp(-8*(x - 1.5)^2)")), 0)
    assert point["nash"] is True
    assert point["better_reply"]["action"] == approx([1.44], abs=0.01)
    assert point["better_reply"]["gain"] == approx(0.841, abs=0.001)


@pytest.mark.parametrize(
    ("value", "is_nash", "is_minimax"),
    [
        ("x^2 - y^2 + x*y", True, True),
        ("-x^2 + 5*x*y - y^2", False, True),
        ("-3*x^2 + 2*x*y - y^2", False, False),
        ("2*x^2 + y^2 + 4*x*y", False, False),
    ],
)
def test_local_minimax_follows_schur_complement(gradplay, value, is_nash, is_minimax):
    point = get_single_critical_point(gradplay.analyze(make_zero_sum_game(value)))
    assert (point["nash"], point["local_minimax"]) == (is_nash, is_minimax)


def test_local_minimax_is_independent_of_player_order(gradplay):
    value = "-x^2 + 5*x*y - y^2"
    game = make_game(y=f'payoff = "{value}"', x=value)
    assert get_single_critical_point(gradplay.analyze(game))["local_minimax"] is True


def test_cournot_nash_point_matches_closed_form(gradplay):
    point = get_single_critical_point(gradplay.analyze(EXAMPLES / "cournot-bandit.toml"))
    assert point["point"] == approx([27 / 22 - i / 10 for i in range(10)], abs=1e-12)
    assert (point["nash"], point["flow"], point["better_reply"]) == (True, "stable", None)


def test_kelly_auction_has_its_nash_point_on_boundary(gradplay):
    game = make_game(
        header="[params]\ng = [4, 6, 8]",
        defaults="space = { box = [0, inf] }",
        x='count = 3\npayoff = "g[i] * x[i] / (1 + sum(x)) - x[i]"',
    )
    point = get_single_critical_point(gradplay.analyze(game))
    total = (12 + 2 * math.sqrt(78)) / 7
    assert point["point"] == approx([0, total - total**2 / 6, total - total**2 / 8], abs=1e-12)
    assert (point["nash"], point["flow"], point["on_boundary"]) == (True, "stable", True)
    max_real_part = max(real for real, _ in point["flow_eigenvalues"])
    assert point["map_radius"] == approx(1 + 0.1 * max_real_part)


def test_torus_has_two_stable_nash_points(gradplay):
    game = make_game(
        defaults='space = "circle"',
        s="-cos(s) + cos(s - t)",
        t="-1.5 * cos(t - pi/8) + cos(t - s)",
    )
    points = gradplay.analyze(game)["critical_points"]
    stable_points = [point for point in points if point["flow"] == "stable"]
    assert [point["point"] for point in stable_points] == [
        approx([-1.06343, 1.01473], abs=1e-5),
        approx([1.40815, -0.32529], abs=1e-5),
    ]
    assert all(point["nash"] for point in stable_points)
    # On a torus there are as many saddles as sinks and sources together.
    assert 2 * sum(point["flow"] == "saddle" for point in points) == len(points)


def test_point_at_angle_wraparound_is_found_once(gradplay):
    points = gradplay.analyze(make_game(defaults='space = "circle"', t="cos(t)"))["critical_points"]
    stability_by_angle = sorted((abs(point["point"][0]), point["flow"]) for point in points)
    assert stability_by_angle == [(0, "unstable"), (approx(math.pi), "stable")]


def test_on_sphere_critical_points_are_eigenvectors(gradplay):
    game = make_game(
        defaults='space = "sphere"\ndim = 3\ninit = [0.6, 0, 0.8]', v="dot([1, 2, 3], v^2)"
    )
    analysis = gradplay.analyze(game)
    assert len(analysis["critical_points"]) == 6
    assert [find_critical_point(analysis, *axis)["flow"] for axis in np.eye(3)] == [
        "stable",
        "saddle",
        "unstable",
    ]
    assert parse_complex_values(find_critical_point(analysis, -1, 0, 0)["eigenvalues"]) == approx(
        [2, 4]
    )


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        ("{ ball = 1 }", [0.6, 0.8]),
        ("{ budget = 3 }", [1, 2]),
        ("{ budget = 0.5 }", [0, 0.5]),
        ("{ budget = 9 }", [3, 4]),
        ("{ box = [0, 3.5] }", [3, 3.5]),
        ('"simplex"', [0, 1]),
    ],
)
def test_projection_of_target_is_only_critical_point(gradplay, space, expected):
    init = [0.5, 0.5] if "simplex" in space else [0.2, 0.2]
    game = make_game(defaults=f"space = {space}\ndim = 2\ninit = {init}", x="sum((x - [3, 4])^2)/2")
    point = get_single_critical_point(gradplay.analyze(game))
    assert point["point"] == approx(expected, abs=1e-12)
    assert (point["nash"], point["flow"], point["better_reply"]) == (True, "stable", None)


def test_ball_boundary_adds_curvature(gradplay):
    game = make_game(defaults="space = { ball = 2 }\ndim = 2", x="3 * x[0]")
    point = get_single_critical_point(gradplay.analyze(game))
    assert point["point"] == approx([-2, 0])
    assert parse_complex_values(point["flow_eigenvalues"]) == approx([-1.5])
    assert point["map_radius"] == approx(2 / 2.3)


def test_corner_with_infeasible_unstable_direction_is_stable(gradplay):
    game = make_game(defaults="space = { box = [0, 1] }", x="x^2/2 + 2*x*y", y="y^2/2 + 2*x*y")
    corner = get_single_critical_point(gradplay.analyze(game))
    assert (corner["nash"], corner["flow"], corner["map_stable"]) == (True, "stable", None)


@pytest.mark.parametrize("player_count", [3, 4])
def test_chain_game_is_hyperbolic_only_for_odd_lengths(gradplay, player_count):
    names = [f"x{k}" for k in range(player_count)]
    costs = {name: f"{name} * {next_name}" for name, next_name in itertools.pairwise(names)}
    analysis = gradplay.analyze(make_game(**costs, **{names[-1]: f"{names[-1]} * (x0^2 - 1)"}))
    assert len(analysis["critical_points"]) == 2
    for sign in (1, -1):
        eigenvalues = parse_complex_values(
            find_critical_point(analysis, sign, *[0] * (player_count - 1))["eigenvalues"]
        )
        assert np.power(eigenvalues, player_count) == approx([2 * sign] * player_count)
    assert analysis["games"][0]["hyperbolic"]["holds"] is (player_count % 2 == 1)


@pytest.mark.parametrize("half_width", [4, 100, 1e4])
def test_plateau_is_not_critical_point(gradplay, half_width):
    game = make_game(header=f"[analysis]\nbox = [{-half_width}, {half_width}]", x="-exp(-x^2)")
    assert get_single_critical_point(gradplay.analyze(game))["point"] == [0]


@pytest.mark.parametrize("cost", ["tanh(x)", "exp(x)", "log(1 + exp(x))", "1/(1 + exp(-x))"])
def test_asymptotically_vanishing_gradient_has_no_critical_point(gradplay, cost):
    game = make_game(header="[analysis]\nbox = [-1000, 1000]", x=cost)
    assert gradplay.analyze(game)["critical_points"] == []


@pytest.mark.parametrize(
    ("cost", "expected_nash", "expected_flow"),
    [
        ("(x - 1)^4", True, "stable"),
        ("-(x - 1)^4", False, "unstable"),
        ("(x - 1)^3", False, "saddle"),
        ("x^3/3 - x^2 + x", False, "saddle"),
    ],
)
def test_degenerate_point_classification_ignores_rounding_error(
    gradplay, cost, expected_nash, expected_flow
):
    point = get_single_critical_point(gradplay.analyze(make_game(x=cost)))
    assert point["point"] == approx([1], abs=1e-6)
    assert (point["nash"], point["flow"], point["map_stable"]) == (
        expected_nash,
        expected_flow,
        None,
    )
    assert point["continuum"] is None


def test_nonsmooth_maximum_is_not_classified_as_nash(gradplay):
    points = gradplay.analyze(make_game(x="x^2 - abs(x)"))["critical_points"]
    assert [point["point"][0] for point in points if point["nash"]] == approx([-0.5, 0.5])


def test_concave_kink_of_norm_is_critical_but_not_nash(gradplay):
    analysis = gradplay.analyze(EXAMPLES / "wgan-penalty.toml")
    point = get_single_critical_point(analysis)
    assert point["point"] == approx([0, 0, 1, 2])
    assert point["nash"] is not True
    # In the flow, the critic has norm 1 and theta orbits v at distance 1, in either direction.
    for cycle in analysis["cycles"]:
        w, theta = np.reshape(cycle["point"], (2, 2))
        assert [math.hypot(*w), math.dist(theta, [1, 2])] == approx([1, 1], abs=1e-6)
    assert [cycle["stable"] for cycle in analysis["cycles"]] == [True, True]


def test_circle_of_minima_is_reported_once(gradplay):
    analysis = gradplay.analyze(make_game(defaults="dim = 2", x="(sum(x^2) - 1)^2"))
    (continuum_point,) = [point for point in analysis["critical_points"] if point["continuum"]]
    assert len(analysis["critical_points"]) == 2
    assert (continuum_point["continuum"]["dimension"], continuum_point["flow"]) == (1, "marginal")
    assert np.linalg.norm(continuum_point["continuum"]["points"], axis=1) == approx(1)


def test_parallel_continua_are_not_merged(gradplay):
    cost = "((x + y)^2 - 1)^2"
    points = gradplay.analyze(make_game(x=cost, y=cost))["critical_points"]
    assert sorted(sum(point["point"]) for point in points) == approx([-1, 0, 1])
    assert all(point["continuum"]["dimension"] == 1 for point in points)


def test_search_exceeds_default_box_but_respects_explicit_box(gradplay):
    game = make_game(x="(x - 300)^2")
    assert get_single_critical_point(gradplay.analyze(game))["point"] == approx([300])
    assert gradplay.analyze(game, "analysis.box=[-5, 5]")["critical_points"] == []


def test_points_outside_domain_are_excluded(gradplay):
    game = make_game(header='domain = "x > 0.2"', x="(x^2 - 1)^2")
    assert get_single_critical_point(gradplay.analyze(game))["point"] == approx([1])


def test_game_defined_by_gradients_is_analysed(gradplay):
    analysis = gradplay.analyze(make_game(x='gradient = "x + 2*y"', y='gradient = "y - 2*x"'))
    point = get_single_critical_point(analysis)
    assert (point["nash"], point["flow"]) == (True, "stable")
    assert analysis["games"][0]["zero_sum"]["holds"] is None


@pytest.mark.parametrize(("cost_scale", "x_scale"), [(1e6, 1), (1e-6, 1), (1, 1e5), (1, 1e-5)])
def test_classification_is_scale_invariant(gradplay, cost_scale, x_scale):
    def analyze_forsaken_game(cost_scale, x_scale):
        header = f"""
            [analysis]
            box = [{-3 * x_scale}, {3 * x_scale}]
            [let]
            "phi(z)" = "z^2/4 - z^4/2 + z^6/6"
        """
        value = f"{cost_scale} * (x*y/{x_scale**2} + 0.1 * (phi(x/{x_scale}) - phi(y/{x_scale})))"
        defaults = f"init = {x_scale}\nstep = {0.05 * x_scale**2 / cost_scale}"
        return gradplay.analyze(make_zero_sum_game(value, header=header, defaults=defaults))

    unscaled_analysis, scaled_analysis = (
        analyze_forsaken_game(1, 1),
        analyze_forsaken_game(cost_scale, x_scale),
    )
    for key in ("nash", "flow", "local_minimax", "map_stable"):
        assert (
            get_single_critical_point(scaled_analysis)[key]
            == get_single_critical_point(unscaled_analysis)[key]
            and get_single_critical_point(unscaled_analysis)[key]
        )
    assert get_single_critical_point(scaled_analysis)["map_radius"] == approx(
        get_single_critical_point(unscaled_analysis)["map_radius"], abs=1e-12
    )
    multipliers = [
        [cycle["multipliers"][0][0] for cycle in analysis["cycles"]]
        for analysis in (unscaled_analysis, scaled_analysis)
    ]
    assert len(multipliers[0]) == 2 and multipliers[1] == approx(multipliers[0], abs=1e-7)
    for key in ("zero_sum", "potential", "monotone", "hyperbolic"):
        assert (
            scaled_analysis["games"][0][key]["holds"]
            is unscaled_analysis["games"][0][key]["holds"]
            is not None
        )


@pytest.mark.parametrize("seed", range(25))
def test_random_quadratic_games_agree_with_closed_forms(gradplay, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 4, size=rng.integers(2, 4))
    player_slices = [
        slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)
    ]
    jacobian = rng.normal(size=(sizes.sum(), sizes.sum()))
    shift = rng.uniform(0, 3)
    for block_slice in player_slices:
        block = jacobian[block_slice, block_slice]
        jacobian[block_slice, block_slice] = (block + block.T) / 2 + shift * np.eye(len(block))
    jacobian *= 10.0 ** rng.integers(-3, 4)
    centre = rng.uniform(-2, 2, size=sizes.sum())
    steps = rng.uniform(0.02, 0.2, size=len(sizes)) / np.linalg.norm(jacobian, 2)

    player_keys = {}
    for k, block_slice in enumerate(player_slices):
        terms = [
            f"{0.5 if j == k else 1} * (p{k} - {centre[block_slice].tolist()})"
            f" @ {jacobian[block_slice, other_slice].tolist()}"
            f" @ (p{j} - {centre[other_slice].tolist()})"
            for j, other_slice in enumerate(player_slices)
        ]
        player_keys[f"p{k}"] = (
            f'dim = {sizes[k]}\nstep = {float(steps[k])!r}\ncost = "{" + ".join(terms)}"'
        )
    analysis = gradplay.analyze(make_game(**player_keys))
    point = get_single_critical_point(analysis)

    rates = np.linalg.eigvals(np.repeat(steps, sizes)[:, None] * jacobian)
    signs = set(np.sign(rates.real))
    is_nash = all(
        np.linalg.eigvalsh(jacobian[block_slice, block_slice])[0] > 0
        for block_slice in player_slices
    )
    assert point["point"] == approx(centre, abs=1e-9)
    assert parse_complex_values(point["eigenvalues"]) == approx(
        sort_complex_values(np.linalg.eigvals(jacobian))
    )
    assert point["nash"] is is_nash
    assert (point["better_reply"] is None) is is_nash
    assert point["flow"] == (
        "saddle" if len(signs) == 2 else "stable" if 1 in signs else "unstable"
    )
    assert point["map_radius"] == approx(max(abs(1 - rates)), abs=1e-12)
    expected_max_step = max(0, min(2 * rates.real / abs(rates) ** 2)) * max(steps)
    assert point["largest_stable_step"] == approx(expected_max_step, rel=1e-8)
    assert analysis["cycles"] == []
    monotone = analysis["games"][0]["strictly_monotone"]
    assert monotone["holds"] is bool(np.linalg.eigvalsh(jacobian + jacobian.T)[0] > 0)
    assert monotone["basis"] == ("proved" if monotone["holds"] else "witness")
