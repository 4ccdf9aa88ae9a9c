"""Study metrics: distances to Nash points that the search misses, regret, and domain exits."""

import csv
import json

import numpy as np
import pytest
from games import make_game
from harness import open_run

# Every even split of the drivers is a Nash point, far more than the search lists.
CONGESTION = """
rounds = 3000
replicas = 16
[record]
every = 100
[[player]]
name = "road"
count = 8
actions = 2
cost = "road[i] @ sum(road, axis=0)"
feedback = "actions"
rule = "hedge"
step = 0.1
[study]
"""

COURNOT = """
rounds = 1000
[[player]]
name = "q"
count = 2
payoff = "q[i] * (100 - sum(q))"
init = 1
step = 0.05
[study]
metrics = "regret"
"""

# At step 1.5, x is multiplied by -2 in each round.
BOUNDED_DOMAIN = """
rounds = 100
replicas = 16
domain = "abs(x) < 2"
[[player]]
name = "x"
cost = "x^2"
init = "uniform(-1, 1)"
[study.vary]
player.x.step = [0.1, 1.5]
"""


def run_study(gradplay, experiment, *overrides):
    options = [f"--set={override}" for override in overrides]
    result = gradplay("study", gradplay.write(experiment), "-o", "out", "--json", *options)
    return json.loads(result.stdout)["rows"]


def test_distance_is_zero_at_unlisted_nash_points(gradplay):
    for row in run_study(gradplay, CONGESTION, "study.vary.player.road.count=[8, 12]"):
        final_actions = open_run(gradplay.directory / "out" / row["run"]).road.values[-1]
        assert (final_actions.round().sum(axis=1) == final_actions.shape[1] / 2).all()
        assert row["mean"] == pytest.approx(0, abs=1e-9)
        assert row["undecided"] == 0


def test_distance_is_undecided_far_from_incomplete_list(gradplay):
    [row] = run_study(gradplay, CONGESTION, "rounds=1", "player.road.count=14")
    assert (row["mean"], row["rate"], row["diverged"]) == (None, None, 0)
    assert row["undecided"] > 0
    assert "unknown" in gradplay("plot", "out", "--kind", "series", "-o", "figure.svg").stdout


@pytest.mark.parametrize(("size", "is_upper_bound"), [(2, False), (41, True)])
def test_distance_is_upper_bound_unless_list_is_complete(gradplay, size, is_upper_bound):
    game = make_game(defaults=f"dim = {size}", step=0.01, x="sum(x^2)") + "[study]"
    output = gradplay("study", gradplay.write(game), "-o", "out").stderr
    assert ("upper bounds" in output) is is_upper_bound


def test_figure_caption_reports_truncated_list_of_points(gradplay):
    experiment = gradplay.write(CONGESTION)
    result = gradplay("plot", experiment, "--kind", "spectrum", "-o", "figure.svg")
    assert "are listed" in result.stdout


def test_distance_reaches_nash_point_outside_search_box(gradplay):
    # The minima are the multiples of 2 pi, and the search omits those far from the origin.
    experiment = """
    rounds = 20
    [analysis]
    box = [-7, 7]
    [[player]]
    name = "x"
    cost = "-cos(x)"
    init = 63
    step = 0.1
    [study]
    """
    [row] = run_study(gradplay, experiment)
    final_actions = open_run(gradplay.directory / "out" / row["run"]).x.values[-1, 0]
    assert row["mean"] == pytest.approx(final_actions - 20 * np.pi)


@pytest.mark.parametrize("record_every", [1, 100])
def test_regret_outside_default_box_matches_closed_form_and_analyze(gradplay, record_every):
    [row] = run_study(gradplay, COURNOT, f"record.every={record_every}")
    quantities = 100 / 3 + (1 - 100 / 3) * 0.85 ** np.arange(1000)
    best_payoff = (100 - quantities.mean()) ** 2 / 4
    assert row["mean"] == pytest.approx(best_payoff - np.mean(quantities * (100 - 2 * quantities)))
    [outcome] = gradplay.analyze(gradplay.directory / "out" / row["run"])["outcomes"]
    assert row["mean"] == pytest.approx(max(outcome["performance"]["regret"]))


def test_regret_counts_best_action_far_from_play(gradplay):
    # Both stay at 1 and earn 98. The best reply is 49.5, which earns its square.
    [row] = run_study(gradplay, COURNOT, "player.q.step=0", "rounds=10")
    assert row["mean"] == pytest.approx(49.5**2 - 98)


def test_regret_covers_all_replicas(gradplay):
    overrides = ["study.metrics=regret", "player.x.step=0.25", "replicas=130", "rounds=10"]
    [row] = run_study(gradplay, BOUNDED_DOMAIN, *overrides)
    actions = open_run(gradplay.directory / "out" / row["run"]).x.values[:-1]
    assert (row["replicas"], row["mean"]) == (130, pytest.approx(np.mean(actions**2)))


def test_regret_ends_where_replica_leaves_domain(gradplay):
    overrides = ["study.metrics=regret", "player.x.step=1.5", "player.x.init=0.75"]
    [row] = run_study(gradplay, BOUNDED_DOMAIN, *overrides)
    assert row["mean"] == pytest.approx((0.75**2 + 1.5**2) / 2)

    finite_game = """
    rounds = 100
    domain = "n < 10"
    [[player]]
    name = "p"
    actions = 2
    payoff = [0, 3]
    step = 0
    [study]
    metrics = "regret"
    """
    [row] = run_study(gradplay, finite_game)
    assert (row["left_domain"], row["mean"]) == (1, pytest.approx(1.5))


def test_negative_metric_is_not_within_tolerance(gradplay):
    overrides = ["study.metrics=x", "player.x.step=0.25", "player.x.init=-1"]
    [row] = run_study(gradplay, BOUNDED_DOMAIN, *overrides)
    assert row["rounds_to_tolerance"] == np.ceil(np.log(1e-3) / np.log(0.5))


def test_domain_exits_are_counted_in_every_table(gradplay):
    assert [row["left_domain"] for row in run_study(gradplay, BOUNDED_DOMAIN)] == [0, 16]
    with open(gradplay.directory / "out" / "table.csv") as file:
        assert [line["left_domain"] for line in csv.DictReader(file)] == ["0", "16"]
    lines = gradplay("study", gradplay.write(BOUNDED_DOMAIN), "-o", "out").stdout.splitlines()
    assert lines[0].endswith("left domain")
    assert [line.split()[-1] for line in lines[1:]] == ["0", "16"]


@pytest.mark.parametrize(
    ("kind", "steps"),
    [("comparison", [0.1, 1.5]), ("comparison", [0.1, 0.2, 1.5]), ("series", [0.1, 1.5])],
)
def test_domain_exits_are_drawn(gradplay, kind, steps):
    run_study(gradplay, BOUNDED_DOMAIN, f"study.vary.player.x.step={steps}")
    gradplay("plot", "out", "--kind", kind, "-o", "figure.svg")
    assert "16 left the domain" in (gradplay.directory / "figure.svg").read_text()
