"""Benchmarks of the search for Nash equilibria in finite games, in CPU time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.commands import GRADPLAY, TEMPORARY_DIRECTORY, measure_command, time_python_peer
from bench.peers.equilibria import Payoffs, draw_game, draw_zero_sum_game
from bench.rows import Row, format_comparison

TARGET_SPEEDUP = 2


def write_experiment(payoffs: Payoffs) -> Path:
    """Writes `payoffs` as a Gambit file, and returns the path of an experiment that reads it."""
    players = " ".join(f'"p{index}"' for index in range(len(payoffs)))
    action_counts = " ".join(map(str, payoffs.shape[1:]))
    values = " ".join(map(str, payoffs.flatten(order="F").tolist()))
    game_text = f'NFG 1 R "" {{ {players} }} {{ {action_counts} }}\n{values}\n'
    (TEMPORARY_DIRECTORY / "game.nfg").write_text(game_text)
    path = TEMPORARY_DIRECTORY / "game.toml"
    path.write_text('game = "game.nfg"\nrounds = 1\n[defaults]\nrule = "hedge"\nstep = 0.1\n')
    return path


@dataclass
class EquilibriumRow(Row):
    """Compares `analyze --equilibria-only` with the solver call of its fastest peer."""

    COLUMNS = ("Game", "gradplay (CPU)", "Peers (CPU)", "Speed", "Target")
    peer_function: str  # in bench/peers/equilibria.py
    action_count: int
    player_count: int = 2
    draw_payoffs: Callable[[int, int], Payoffs] = draw_game

    def measure(self) -> list[str]:
        size = self.action_count, self.player_count
        path = write_experiment(self.draw_payoffs(*size))
        seconds = measure_command([GRADPLAY, "analyze", path, "--equilibria-only"]).cpu_seconds
        peer_timings = time_python_peer(f"equilibria.{self.peer_function}", *size)
        return format_comparison(seconds, peer_timings, {}, TARGET_SPEEDUP)


EQUILIBRIUM_ROWS = [
    EquilibriumRow(
        "nash-zero-sum", "Zero-sum, 200 x 200", "time_linear_program", 200, 2, draw_zero_sum_game
    ),
    EquilibriumRow(
        "nash-zero-sum-large",
        "Zero-sum, 1,000 x 1,000",
        "time_linear_program",
        1000,
        2,
        draw_zero_sum_game,
        is_long=True,
    ),
    EquilibriumRow("nash-all-small", "All equilibria, 8 x 8", "time_all_equilibria", 8),
    EquilibriumRow("nash-all", "All equilibria, 13 x 13", "time_all_equilibria", 13, is_long=True),
    EquilibriumRow("nash-one", "One equilibrium, 100 x 100", "time_one_equilibrium", 100),
    EquilibriumRow("nash-all-players", "All equilibria, 3 x 3 x 3", "time_all_equilibria", 3, 3),
    EquilibriumRow(
        "nash-one-players", "One equilibrium, 6 x 6 x 6 x 6", "time_one_equilibrium", 6, 4
    ),
]
