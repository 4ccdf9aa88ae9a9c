"""Peers: optimized implementations of the benchmark jobs without gradplay, in float64.

Each `time_*` function takes a round count and a replica count, and returns the seconds of each
implementation, excluding start-up and compilation. Those of `equilibria` take an action count and
a player count.
"""

import os

CORE_COUNT = len(os.sched_getaffinity(0))
# JAX reads these when it is first imported.
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CORE_COUNT}"
os.environ["JAX_ENABLE_X64"] = "1"
