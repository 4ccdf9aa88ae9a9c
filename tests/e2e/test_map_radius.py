"""The spectral radius of the discrete update map, including rule state, step sizes and delays."""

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
from pytest import approx

STEP = 0.1


@pytest.mark.parametrize(
    ("rule", "squared_radius", "largest_step"),
    [
        ("gradient", 1 + STEP**2, 0),
        ("extragradient", 1 - STEP**2 + STEP**4, 1),
        ("optimistic", (1 + math.sqrt(1 - 4 * STEP**2)) / 2, 1 / math.sqrt(3)),
    ],
)
def test_bilinear_map_radius_matches_closed_form(gradplay, rule, squared_radius, largest_step):
    point = get_single_critical_point(
        gradplay.analyze(make_zero_sum_game("x*y", defaults=f'rule = "{rule}"'))
    )
    assert point["flow"] == "marginal"
    assert point["map_radius"] ** 2 == approx(squared_radius, abs=1e-12)
    assert point["map_stable"] is (squared_radius < 1)
    assert point["largest_stable_step"] == approx(largest_step, abs=1e-8)


def test_proximal_map_radius_matches_closed_form(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_zero_sum_game("x*y", defaults='rule = "proximal"'))
    )
    assert point["map_radius"] ** 2 == approx(1 / (1 + STEP**2), abs=1e-9)


def test_alternating_bilinear_map_has_unit_radius(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_zero_sum_game("x*y", header='order = "alternating"'))
    )
    assert point["map_radius"] == approx(1, abs=1e-13)
    assert point["map_stable"] is None


def test_map_radius_includes_custom_rule_state(gradplay):
    header = '''
        [rules.heavy]
        state = { m = "0 * x", rounds_played = "0" }
        update = """
        rounds_played = rounds_played + 1
        m = 0.9 * m + g(x)
        x = x - step * m
        """
    '''
    point = get_single_critical_point(
        gradplay.analyze(make_game(header=header, defaults='rule = "heavy"', x="x^2"))
    )
    assert point["map_radius"] == approx(max(abs(np.roots([1, -(1.9 - 2 * STEP), 0.9]))))
    assert point["largest_stable_step"] == approx(1.9)


def test_map_radius_uses_step_of_last_round(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_game(defaults='step = "5/n"', x="x^2/2"))
    )
    assert point["map_radius"] == approx(1 - 5 / 100)


def test_lola_rest_point_is_not_critical_point(gradplay):
    game = make_game(
        defaults='rule = { name = "lola", alpha = 0.1 }',
        x='knows = ["y"]\ncost = "(x + y)^2 - 2*x"',
        y='knows = ["x"]\ncost = "(x + y)^2 - 2*y"',
    )
    analysis = gradplay.analyze(game)
    critical_point = get_single_critical_point(analysis)
    assert (sum(critical_point["point"]), critical_point["flow"]) == (approx(1), None)
    (rest_point,) = analysis["other_rest_points"]
    assert (sum(rest_point["point"]), rest_point["critical"], rest_point["nash"]) == (
        approx(4 / 3),
        False,
        False,
    )


def test_zero_step_has_no_map_radius(gradplay):
    point = get_single_critical_point(
        gradplay.analyze(make_game(defaults="step = 0", x="(x - 1)^2"))
    )
    assert (point["nash"], point["flow"], point["map_radius"]) == (True, "marginal", None)


def make_custom_rule_game(state, *statements, **costs):
    update = "\n".join(statements)
    header = f'[rules.custom]\nstate = {{ {state} }}\nupdate = """\n{update}\n"""'
    return make_game(header=header, defaults='rule = "custom"', **costs)


@pytest.mark.parametrize(
    ("state", "statements"),
    [
        ('m = "1 + 0 * x"', ["m = 0.5 * m + g(x)", "x = x - step * m"]),
        ('v = "0 * x"', ["v = 0.5 * v - step * g(x)", "x = x + v"]),
        ('last = "x"', ["y = x - step * g(x) + 0.5 * (x - last)", "last = x", "x = y"]),
    ],
)
def test_forms_of_momentum_have_same_dynamics(gradplay, state, statements):
    game = make_custom_rule_game(state, *statements, x="(x - 1)^2")
    point = get_single_critical_point(gradplay.analyze(game))
    assert parse_complex_values(point["flow_eigenvalues"]) == approx([-2 / (1 - 0.5)])
    assert point["map_radius"] == approx(max(abs(np.roots([1, -(1.5 - 2 * STEP), 0.5]))))


def test_fast_memory_turns_stable_non_nash_point_into_saddle(gradplay):
    # Local symplectic surgery: v tends to J^-1 w, so the Jacobian J becomes J + J'.
    game = make_custom_rule_game(
        'v = "zeros(2)"',
        "own = g(x)",
        "z = joint",
        "w = joint_gradient(z)",
        "J = jacobian(w, z)",
        "x = x - step * own_part(w + J.T @ v)",
        "v = v - 0.05 * J.T @ (J @ v - w)",
        x='knows = ["y"]\ncost = "-x^2/2 + 3*x*y"',
        y='knows = ["x"]\ncost = "y^2 - 3*x*y"',
    )
    point = get_single_critical_point(gradplay.analyze(game))
    assert (point["flow"], point["map_stable"]) == ("saddle", False)
    assert parse_complex_values(point["flow_eigenvalues"]) == approx([-4, 2])


def test_slow_memory_adds_eigenvalues(gradplay):
    # The filter gives x' = -m and m' = 2x - m, whose characteristic polynomial is s^2 + s + 2.
    game = make_custom_rule_game(
        'm = "0 * x"', "m = m + step * (g(x) - m)", "x = x - step * m", x="x^2"
    )
    point = get_single_critical_point(gradplay.analyze(game))
    assert point["flow"] == "stable"
    assert parse_complex_values(point["flow_eigenvalues"]) == approx(
        sort_complex_values(np.roots([1, 1, 2])), abs=1e-5
    )


@pytest.mark.parametrize(
    ("state", "statements", "map_stable"),
    [
        ('m = "0 * x"', ["m = 1.5 * m + g(x)", "x = x - step * m"], False),
        (
            'total = "0 * x"',
            ["d = g(x)", "total += d^2", "x -= step * d / sqrt(total + 1e-8)"],
            None,
        ),
    ],
)
def test_memory_without_unique_steady_state_is_undecided(gradplay, state, statements, map_stable):
    analysis = gradplay.analyze(make_custom_rule_game(state, *statements, x="x^2"))
    point = get_single_critical_point(analysis)
    assert (point["flow"], point["map_stable"]) == ("marginal", map_stable)
    assert analysis["games"][0]["hyperbolic"]["holds"] is None


def test_counter_takes_value_of_last_round(gradplay):
    game = make_custom_rule_game("t = 0", "t += 1", "x -= step / t * g(x)", x="x^2")
    point = get_single_critical_point(gradplay.analyze(game))
    assert (point["flow"], point["map_radius"]) == ("stable", approx(1 - 2 * STEP / 100))


def test_fixed_player_is_not_neutral_direction(gradplay):
    game = make_game(
        step=None, x='step = 0.1\ncost = "(x - y)^2"', y='rule = "fixed"\ncost = "(y - 0.5)^2"'
    )
    point = find_critical_point(gradplay.analyze(game), 0.5, 0.5)
    assert (point["flow"], point["map_stable"]) == ("stable", True)
    assert point["map_radius"] == approx(1 - 2 * STEP)


@pytest.mark.parametrize("curvature", [0.1, 0.136])
def test_stable_steps_of_extragradient_exclude_zero(gradplay, curvature):
    game = make_game(
        defaults='rule = "extragradient"',
        x=f"x*y - {curvature}/2*x^2",
        y=f"-x*y - {curvature}/2*y^2",
    )
    # The endpoints are the positive roots of |1 - z + z^2|^2 = 1, where z = step * eigenvalue.
    eigenvalue = complex(-curvature, 1)
    multiplier = np.array([eigenvalue**2, -eigenvalue, 1])
    roots = np.roots(np.polymul(multiplier, multiplier.conj()).real[:-1])
    expected = sorted(root.real for root in roots if root.imag == 0 and root.real > 0)
    point = get_single_critical_point(gradplay.analyze(game))
    assert point["largest_stable_step"] == approx(expected[1])
