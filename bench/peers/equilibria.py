"""Seeded random finite games, and the CPU time in which Nashpy and Gambit solve them."""

import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

Payoffs = npt.NDArray[np.int64]  # indexed by the player, then by each player's action
Timings = dict[str, float]

# Nashpy compares every pair of vertices in Python, and Gambit's simplex method is slow on dense
# games. Beyond these action counts, they take minutes.
MAX_NASHPY_ENUMERATION_SIZE = 9
MAX_GAMBIT_PROGRAM_SIZE = 200


def draw_game(action_count: int, player_count: int) -> Payoffs:
    """Returns the first game of a seeded sequence that has no pure equilibrium."""
    rng = np.random.default_rng(0)
    while True:
        payoffs = rng.integers(0, 10**6, (player_count, *[action_count] * player_count))
        is_best = [table == table.max(axis, keepdims=True) for axis, table in enumerate(payoffs)]
        if not np.all(is_best, axis=0).any():
            return payoffs


def draw_zero_sum_game(action_count: int, player_count: int) -> Payoffs:
    payoffs = draw_game(action_count, player_count)
    payoffs[-1] = -payoffs[:-1].sum(axis=0)
    return payoffs


def measure_cpu_seconds(solve_game: Callable[[], object]) -> float:
    start = time.process_time()
    solve_game()
    return time.process_time() - start


def time_nashpy(payoffs: Payoffs, method: str) -> Timings:
    import nashpy  # type: ignore[import-untyped]

    solve_game = getattr(nashpy.Game(*payoffs / 10**6), method)
    return {"Nashpy": measure_cpu_seconds(lambda: list(solve_game()))}


def time_gambit(payoffs: Payoffs, method: str, **options: object) -> Timings:
    import pygambit  # type: ignore[import-untyped]

    game = pygambit.StrategicGame.from_arrays(*payoffs.tolist())
    solve_game = getattr(pygambit.nash, method)
    return {"Gambit": measure_cpu_seconds(lambda: solve_game(game, **options))}


def time_linear_program(action_count: int, player_count: int) -> Timings:
    payoffs = draw_zero_sum_game(action_count, player_count)
    timings = time_nashpy(payoffs, "linear_program")
    if action_count <= MAX_GAMBIT_PROGRAM_SIZE:
        timings |= time_gambit(payoffs, "lp_solve", rational=False)
    return timings


def time_all_equilibria(action_count: int, player_count: int) -> Timings:
    payoffs = draw_game(action_count, player_count)
    if player_count > 2:
        return time_gambit(payoffs, "enumpoly_solve")
    timings = time_gambit(payoffs, "enummixed_solve", rational=False)
    if action_count <= MAX_NASHPY_ENUMERATION_SIZE:
        timings |= time_nashpy(payoffs, "vertex_enumeration")
    return timings


def time_one_equilibrium(action_count: int, player_count: int) -> Timings:
    payoffs = draw_game(action_count, player_count)
    if player_count > 2:
        return time_gambit(payoffs, "logit_solve")
    # Nashpy's lemke_howson() does not terminate on these games.
    return time_gambit(payoffs, "lcp_solve", rational=False, stop_after=1)
