"""Seeded property tests of outcomes: families of maps against direct iteration, and invariances."""

import numpy as np
import pytest
from games import make_game
from outcome_assertions import assert_single_outcome, compute_outcomes

VALUE_COUNT = 1000
ROUND_COUNT = 4000
MAX_PERIOD = 1024


def step_logistic(a, state, tangent):
    return a * state * (1 - state), a * (1 - 2 * state) * tangent


def step_henon(a, state, tangent):
    (x, y), (dx, dy) = state, tangent
    return np.array([1 - a * x * x + y, 0.3 * x]), np.array([-2 * a * x * dx + dy, 0.3 * dx])


def step_hedge(a, state, tangent):
    """The state is the logit of the first road, whose load costs 0.3 against the other's 0.7."""
    load = 0.5 + 0.5 * np.tanh(state / 2)
    return state - a * (load - 0.7), (1 - a * load * (1 - load)) * tangent


HEDGE_GAME = """
    [[player]]
    name = "p"
    actions = 2
    population = true
    cost = "p @ ([0.3, 0.7] * rival)"
    init = [0.3, 0.7]
    rule = "hedge"
    step = "a"
"""
FAMILIES = {
    "logistic": (
        make_game(x='gradient = "x - a * x * (1 - x)"', defaults="step = 1\ninit = 0.4"),
        (2.8, 4),
        step_logistic,
        [0.4],
    ),
    "henon": (
        make_game(
            x='gradient = "x - (1 - a * x^2 + y)"',
            y='gradient = "y - 0.3 * x"',
            defaults="step = 1\ninit = 0.1",
        ),
        (0.2, 1.4),
        step_henon,
        [0.1, 0.1],
    ),
    "hedge": (HEDGE_GAME, (5, 60), step_hedge, [np.log(0.3 / 0.7)]),
}


def iterate_directly(step, values, start):
    """Returns each value's minimal period (0 if there is none) and its Lyapunov exponent."""
    state = np.outer(start, np.ones(len(values)))
    tangent, log_growth = np.ones_like(state), np.zeros(len(values))
    transient_count, measured_count = 30000, 10000
    for _ in range(transient_count):
        state, _ = step(values, state, tangent)
    origin, periods = state, np.zeros(len(values), int)
    for count in range(1, measured_count + 1):
        state, tangent = step(values, state, tangent)
        norm = np.abs(tangent).max(axis=0)
        tangent, log_growth = tangent / norm, log_growth + np.log(norm)
        if count <= MAX_PERIOD:
            periods[(periods == 0) & (np.abs(state - origin).max(axis=0) < 1e-10)] = count
    return periods, log_growth / measured_count


@pytest.mark.parametrize("family", FAMILIES)
def test_kinds_and_periods_match_direct_iteration(gradplay, family):
    game, bounds, step, start = FAMILIES[family]
    values = np.sort(np.random.default_rng(17).uniform(*bounds, VALUE_COUNT))
    outcomes = compute_outcomes(
        gradplay,
        game,
        "params.a=1",
        f"sweep.a={values.tolist()}",
        f"rounds={ROUND_COUNT}",
        f"record.every={ROUND_COUNT}",
    )
    periods, exponents = iterate_directly(step, values, start)
    correct_count = 0
    for value, outcome, period, exponent in zip(values, outcomes, periods, exponents, strict=True):
        # Next to a bifurcation, direct iteration converges too slowly to be a reference.
        if outcome["kind"] == "undecided" or abs(exponent) < 1e-3:
            continue
        expected = ("chaotic", None) if exponent > 0 else ("cycle", period)
        assert (outcome["kind"], outcome.get("period_rounds")) == (
            ("point", None) if period == 1 else expected
        ), (value, outcome)
        # The reference has a standard error of up to 0.01.
        assert outcome["lyapunov"]["value"] == pytest.approx(exponent, abs=0.05), value
        correct_count += 1
    assert correct_count >= 0.97 * VALUE_COUNT


# Each system gives the increments of (u, v) in one round, its start, and the expected kind.
SYSTEMS = {
    "focus": (["-0.02 * u - 0.1 * v + 0.01 * u^2", "0.1 * u - 0.02 * v"], [1, 0.5], "point"),
    "circle": (
        ["0.1 * (u * (1 - u^2 - v^2) - v)", "0.1 * (v * (1 - u^2 - v^2) + u)"],
        [0.3, 0.1],
        "cycle",
    ),
    "period 8": (["1 - 1.04 * u^2 + v - u", "0.3 * u - v"], [0.1, 0.1], "cycle"),
    "chaos": (["1 - 1.4 * u^2 + v - u", "0.3 * u - v"], [0.1, 0.1], "chaotic"),
    "rotation": (["-0.7 * v", "0.7 * (u - 0.7 * v)"], [1, 0], "recurrent"),
    "saddles": (
        ["0.05 * (1 - u^2) * (v + 0.3 * u)", "0.05 * (1 - v^2) * (0.3 * v - u)"],
        [0.1, 0],
        "heteroclinic",
    ),
}


def make_transformed_game(increments, start, scales, offsets, order):
    """Returns the system in the coordinates x = offset + scale * u, with the players in `order`."""
    names = ["x", "y"]
    definitions = [
        f'{original} = "({name} - {offset}) / {scale}"'
        for original, name, scale, offset in zip("uv", names, scales, offsets, strict=True)
    ]
    players = {
        names[i]: f'gradient = "-{scales[i]} * ({increments[i]})"\n'
        f"init = {offsets[i] + scales[i] * start[i]}"
        for i in order
    }
    return make_game(header="\n".join(["[let]", *definitions]), defaults="step = 1", **players)


@pytest.mark.parametrize("name", SYSTEMS)
def test_verdict_is_invariant_to_scale_offset_and_order(gradplay, name):
    increments, start, kind = SYSTEMS[name]
    rng = np.random.default_rng(5)
    transforms = [([1, 1], [0, 0], [0, 1])]
    for order in ([1, 0], [0, 1]):
        scales = 10.0 ** rng.uniform(-5, 5, 2)
        transforms.append((scales.tolist(), (scales * rng.uniform(-100, 100, 2)).tolist(), order))
    reference, *others = (
        assert_single_outcome(
            compute_outcomes(
                gradplay, make_transformed_game(increments, start, *transform), "rounds=3000"
            ),
            kind,
        )
        for transform in transforms
    )
    for outcome in others:
        assert outcome.get("period_rounds") == pytest.approx(reference.get("period_rounds"))
        if reference["lyapunov"]:
            assert outcome["lyapunov"]["value"] == pytest.approx(
                reference["lyapunov"]["value"], abs=1e-9 + 3 * reference["lyapunov"]["error"]
            )
