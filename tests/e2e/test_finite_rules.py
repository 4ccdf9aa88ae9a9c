"""The rules for finite games, compared with NumPy reference implementations."""

import numpy as np
import pytest
from games import make_bimatrix_game, project_onto_simplex, uses_step
from numpy.testing import assert_allclose

STEP = 0.1


class RandomGame:
    """Random payoff tables, indexed by all players' actions, and random initial strategies."""

    def __init__(self, *action_counts):
        rng = np.random.default_rng(len(action_counts))
        self.names = [f"p{k}" for k in range(len(action_counts))]
        self.tables = rng.uniform(-1, 2, (len(action_counts), *action_counts))
        self.initial_strategies = [rng.dirichlet(np.full(count, 8)) for count in action_counts]

    def format_experiment(self, rule, feedback="full"):
        has_state = '"gradient"' not in rule and "prediction" not in rule
        lines = ["rounds = 25", "[record]", f"state = {str(has_state).lower()}"]
        lines += ["[defaults]", f"rule = {{ {rule} }}", f'feedback = "{feedback}"']
        lines += [f"step = {STEP}"] if uses_step(rule) else []
        lines += [f"knows = {self.names}"] if "prediction" in rule else []
        for name, table, initial_strategy in zip(
            self.names, self.tables, self.initial_strategies, strict=True
        ):
            lines += ["[[player]]", f'name = "{name}"', f"actions = {len(initial_strategy)}"]
            lines += [f"payoff = {table.tolist()}", f"init = {initial_strategy.tolist()}"]
        return "\n".join(lines)

    def compute_payoffs(self, player_index, strategies):
        table = self.tables[player_index]
        for opponent_index in reversed(range(len(strategies))):
            if opponent_index != player_index:
                table = np.tensordot(table, strategies[opponent_index], (opponent_index, 0))
        return table


GAMES = {"2x3": RandomGame(2, 3), "3x2x4": RandomGame(3, 2, 4)}
parametrize_games = pytest.mark.parametrize("game", GAMES.values(), ids=GAMES.keys())


def softmax(w):
    return np.exp(w) / np.exp(w).sum()


# Each generator yields (played strategy, recorded strategy) and receives the payoff per action.


def simulate_gradient(x):
    while True:
        x = project_onto_simplex(x + STEP * (yield x, x))


def simulate_hedge(x):
    while True:
        x = softmax(np.log(x) + STEP * (yield x, x))


def simulate_optimistic_hedge(x):
    previous_u = u = yield x, x
    while True:
        x = softmax(np.log(x) + STEP * (2 * u - previous_u))
        previous_u, u = u, (yield x, x)


def simulate_exp3(x):
    w = np.log(x - 0.1 / len(x))
    while True:
        w = w + STEP * (yield x, x)
        x = 0.9 * softmax(w) + 0.1 / len(x)


def simulate_q_learning(x):
    q = np.log(x) / 3
    while True:
        q = q + STEP * ((yield x, x) - q)
        x = softmax(3 * q)


def simulate_gradient_bandit(x):
    while True:
        u = yield x, x
        x = softmax(np.log(x) + STEP * 2**2 * x * (u - x @ u))


def simulate_logit(x):
    while True:
        x = x + STEP * (softmax(3 * (yield x, x)) - x)


def simulate_fictitious_play(x):
    replies, total = [x], 0
    while True:
        total = total + (yield replies[-1], np.mean(replies, axis=0))
        replies.append(np.eye(len(x))[total.argmax()])


def simulate_regret_matching(x, floor=-np.inf):
    regret = 0
    while True:
        u = yield x, x
        regret = np.maximum(regret + u - x @ u, floor)
        x = regret.clip(0) / regret.clip(0).sum()


REFERENCE_RULES = {
    'name = "gradient"': simulate_gradient,
    'name = "hedge"': simulate_hedge,
    'name = "optimistic-hedge"': simulate_optimistic_hedge,
    'name = "exp3", explore = 0.1': simulate_exp3,
    'name = "q-learning", beta = 3': simulate_q_learning,
    'name = "gradient-bandit", beta = 2': simulate_gradient_bandit,
    'name = "logit", beta = 3': simulate_logit,
    'name = "fictitious-play"': simulate_fictitious_play,
    'name = "regret-matching"': simulate_regret_matching,
    'name = "regret-matching", plus = true': lambda x: simulate_regret_matching(x, 0),
}


@parametrize_games
@pytest.mark.parametrize("feedback", ["full", "gradient"])
@pytest.mark.parametrize("rule", REFERENCE_RULES)
def test_exact_feedback_follows_equation(gradplay, rule, feedback, game):
    run = gradplay.run(game.format_experiment(rule, feedback))
    learners = [
        REFERENCE_RULES[rule](initial_strategy) for initial_strategy in game.initial_strategies
    ]
    played_strategies = [next(learner)[0] for learner in learners]
    for n in range(1, 26):
        updates = [
            learner.send(game.compute_payoffs(k, played_strategies))
            for k, learner in enumerate(learners)
        ]
        played_strategies = [update[0] for update in updates]
        for name, update in zip(game.names, updates, strict=True):
            assert_allclose(run[name][n, 0], update[1], atol=1e-11)


@parametrize_games
def test_policy_prediction_responds_to_projected_next_strategies(gradplay, game):
    run = gradplay.run(game.format_experiment('name = "policy-prediction", delta = 2'))
    strategies = game.initial_strategies
    for n in range(1, 26):
        predicted_strategies = [
            project_onto_simplex(x + 2 * game.compute_payoffs(k, strategies))
            for k, x in enumerate(strategies)
        ]
        strategies = [
            project_onto_simplex(x + STEP * game.compute_payoffs(k, predicted_strategies))
            for k, x in enumerate(strategies)
        ]
        for name, x in zip(game.names, strategies, strict=True):
            assert_allclose(run[name][n, 0], x, atol=1e-11)


def test_alternating_fictitious_play_uses_latest_reply(gradplay):
    game = GAMES["2x3"]
    run = gradplay.run(game.format_experiment('name = "fictitious-play"'), "order=alternating")
    learners = [
        simulate_fictitious_play(initial_strategy) for initial_strategy in game.initial_strategies
    ]
    played_strategies = [next(learner)[0] for learner in learners]
    for n in range(1, 26):
        for k, name in enumerate(game.names):
            played_strategies[k], frequency = learners[k].send(
                game.compute_payoffs(k, played_strategies)
            )
            assert_allclose(run[name][n, 0], frequency)


def test_analysis_reports_only_feasible_rest_points(gradplay):
    def find_rest_points(rule):
        points = gradplay.analyze(GAMES["2x3"].format_experiment(rule))["critical_points"]
        return [point for point in points if point["flow"]]

    (logit_equilibrium,) = find_rest_points('name = "q-learning"')
    assert_allclose(logit_equilibrium["point"], find_rest_points('name = "logit"')[0]["point"])
    for point in find_rest_points('name = "exp3", explore = 0.3'):
        assert min(point["point"]) > 0.1 - 1e-8
        assert point["flow"] != "saddle" or point["map_radius"] is None or point["map_radius"] > 1


def subtract_mean(values):
    return values - values.mean(axis=-1, keepdims=True)


@parametrize_games
@pytest.mark.parametrize("feedback", ["actions", "bandit"])
@pytest.mark.parametrize(
    ("rule", "state_suffix"),
    [
        ("gradient", ""),
        ("hedge", "_w"),
        ("optimistic-hedge", "_w"),
        ("exp3", "_w"),
        ("q-learning", "_Q"),
        ("gradient-bandit", "_w"),
        ("fictitious-play", "_totals"),
        ("regret-matching", "_R"),
    ],
)
def test_sampled_update_is_unbiased(gradplay, rule, state_suffix, feedback, game):
    replica_count, settings = 20000, ["rounds=1"]
    settings += ["defaults.step=0.005"] if uses_step(rule) else []
    exact_run = gradplay.run(game.format_experiment(f'name = "{rule}"'), *settings)
    sampled_run = gradplay.run(
        game.format_experiment(f'name = "{rule}"', feedback), *settings, f"replicas={replica_count}"
    )
    for name in game.names:
        errors = (
            sampled_run[name + state_suffix][1].values - exact_run[name + state_suffix][1].values
        )
        # These rules shift all weights by a constant.
        if rule in {"hedge", "optimistic-hedge", "exp3"}:
            errors = subtract_mean(errors)
        assert errors.std() > 1e-5
        assert (np.abs(errors.mean(axis=0)) < 4.5 * errors.std(axis=0) / replica_count**0.5).all()


@parametrize_games
@pytest.mark.parametrize("feedback", ["actions", "bandit"])
def test_sampled_logit_converges_to_exact_logit_rest_point(gradplay, feedback, game):
    rule, settings = 'name = "logit", beta = 2', ["rounds=20000", "record.every=20000"]
    exact_run = gradplay.run(game.format_experiment(rule), *settings)
    sampled_run = gradplay.run(
        game.format_experiment(rule, feedback), *settings, "defaults.step=1e-3", "replicas=32"
    )
    for name in game.names:
        assert_allclose(sampled_run[name][-1].mean("replica"), exact_run[name][-1, 0], atol=0.015)


@pytest.mark.parametrize("rule", ["q-learning", "gradient-bandit"])
def test_bandit_update_matches_published_equation(gradplay, rule):
    """The reference is equation 10 and the estimate in section 4.5.2 of Mazumdar and Ratliff."""
    experiment = GAMES["2x3"].format_experiment(f'name = "{rule}", beta = 2', "bandit")
    run = gradplay.run(experiment, "record.played=true", "record.payoffs=true").isel(replica=0)
    x, played_strategies, reward = (
        run.p1.values[:-1],
        run.p1_played.values[1:],
        run.p1_realised.values[1:],
    )
    assert_allclose(
        reward, ((run.p0_played.values[1:] @ GAMES["2x3"].tables[1]) * played_strategies).sum(1)
    )
    if rule == "q-learning":
        state = run.p1_Q.values
        change = played_strategies * (reward[:, None] - state[:-1]) / x
    else:
        state, change = run.p1_w.values, 2 * reward[:, None] * (played_strategies - x)
    assert_allclose(np.diff(state, axis=0), STEP * change, atol=1e-13)


def test_hedge_is_exact_on_large_payoffs(gradplay):
    table = [[1000, 1000], [999, 999]]
    run = gradplay.run(make_bimatrix_game(table, table, '"hedge"', step=1))
    assert run.row[1, 0, 0] == pytest.approx(0.7310585786, abs=1e-10)


@pytest.mark.parametrize("rule", [rule for rule in REFERENCE_RULES if "logit" not in rule])
def test_constant_payoff_preserves_uniform_strategy(gradplay, rule):
    table = np.full((3, 3), 5000)
    assert_allclose(
        gradplay.run(make_bimatrix_game(table, table, f"{{ {rule} }}", step=10)).row, 1 / 3
    )


@pytest.mark.parametrize("feedback", ["full", "bandit"])
@pytest.mark.parametrize("rule", REFERENCE_RULES)
def test_underflow_produces_no_nan(gradplay, rule, feedback):
    table = 1e4 * np.array([[1, -1, 0], [-2, 1, 3]])
    game = make_bimatrix_game(table, -table, f"{{ {rule} }}", step=1)
    run = gradplay.run(game, f"defaults.feedback={feedback}", "replicas=16", "rounds=300")
    assert run.col.min() >= 0
    assert_allclose(run.col.sum("col_action", skipna=False), 1)


def test_probability_that_underflows_can_recover(gradplay):
    game = make_bimatrix_game([[0], [0]], [[0], [0]], '"hedge"', step=1)
    run = gradplay.run(game, "player.row.payoff=where(n <= 50, 100, -100) * row[0]")
    assert list(run.row[50, 0]) == [1, 0]
    assert list(run.row[100, 0]) == [0.5, 0.5]


@pytest.mark.parametrize("feedback", ["full", "bandit"])
@pytest.mark.parametrize("rule", [rule for rule in REFERENCE_RULES if "exp3" not in rule])
def test_pure_initial_strategy_is_played(gradplay, rule, feedback):
    settings = ["player.p1.init=[0, 1, 0]", "record.played=true", "replicas=16"]
    run = gradplay.run(GAMES["2x3"].format_experiment(rule, feedback), *settings)
    assert (run.p1_played[1] == [0, 1, 0]).all()
    assert_allclose(run.p1.sum("p1_action", skipna=False), 1)


def test_exp3_rejects_init_below_exploration_floor(gradplay):
    game = GAMES["2x3"].format_experiment('name = "exp3"')
    assert "at least explore" in gradplay.get_rejection_message(game, "player.p1.init=[0, 1, 0]")
