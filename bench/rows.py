"""Benchmark row types. Each type measures a job and formats the cells of its table row."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from bench.commands import (
    GRADPLAY,
    RUN_DIRECTORY,
    Job,
    ResourceUsage,
    measure_command,
    measure_peak_pss_megabytes,
)

Timings = dict[str, float]


def format_duration(seconds: float) -> str:
    return f"{seconds * 1e3:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def format_target_status(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def format_comparison(
    seconds: float, peer_timings: Timings, reference_timings: Timings, target: float | None
) -> list[str]:
    """Returns the cells for gradplay's `seconds`, the peers, the speedup and the `target`."""
    speedup = min(peer_timings.values()) / seconds
    peer_cells = [f"{name} {format_duration(elapsed)}" for name, elapsed in peer_timings.items()]
    peer_cells += [
        f"({name} {format_duration(elapsed)})" for name, elapsed in reference_timings.items()
    ]
    target_cell = f"{target:g}x, {format_target_status(speedup >= target)}" if target else "none"
    return [format_duration(seconds), ", ".join(peer_cells), f"{speedup:.2f}x", target_cell]


@dataclass
class Row(ABC):
    COLUMNS: ClassVar[tuple[str, ...]]
    name: str
    title: str
    is_long: bool = field(default=False, kw_only=True)  # long-running rows are skipped by default

    @abstractmethod
    def measure(self) -> list[str]:
        """Runs the benchmark and returns the table cells that follow the title."""


@dataclass
class ComparisonRow(Row):
    """Compares a complete command with the time of its fastest peer after warm-up."""

    COLUMNS = ("Job", "gradplay", "Peers", "Speed", "Target")
    job: Job
    time_peers: Callable[[Job], Timings]
    target: float | None = None
    # Displayed for comparison only; excluded from the speedup and the target.
    time_reference_peers: Callable[[Job], Timings] = lambda _: {}

    def measure(self) -> list[str]:
        return format_comparison(
            self.job.measure_fastest_run().seconds,
            self.time_peers(self.job),
            self.time_reference_peers(self.job),
            self.target,
        )


@dataclass
class TimeLimitRow(Row):
    """Compares the time of a complete command with `max_seconds`."""

    COLUMNS = ("Job", "Time", "Memory", "Target")
    job: Job
    max_seconds: float

    def measure_usage(self) -> ResourceUsage:
        return self.job.measure_fastest_run()

    def measure(self) -> list[str]:
        usage = self.measure_usage()
        status = format_target_status(usage.seconds <= self.max_seconds)
        target = f"{format_duration(self.max_seconds)}, {status}"
        return [format_duration(usage.seconds), f"{usage.megabytes:.0f} MB", target]


class AnalysisRow(TimeLimitRow):
    """Compares the time of `analyze` on the job's run with `max_seconds`."""

    def measure_usage(self) -> ResourceUsage:
        self.job.measure_once()
        return measure_command([GRADPLAY, "analyze", RUN_DIRECTORY])


class TotalMemoryRow(TimeLimitRow):
    """Reports the total memory of all processes, which is sampled in a separate run."""

    def measure(self) -> list[str]:
        elapsed, _, target = super().measure()
        return [
            elapsed,
            f"{measure_peak_pss_megabytes(self.job.prepare_command()):.0f} MB in total",
            target,
        ]


@dataclass
class ScalingRow(Row):
    """Compares the resource usage at `size` and at 10 times `size`."""

    COLUMNS = ("Quantity and its initial value", "Time", "Growth", "Memory")
    measure_at_size: Callable[[int], ResourceUsage]
    size: int

    def measure(self) -> list[str]:
        small, large = self.measure_at_size(self.size), self.measure_at_size(10 * self.size)
        return [
            f"{format_duration(small.seconds)} to {format_duration(large.seconds)}",
            f"{large.seconds / small.seconds:.1f}x",
            f"{small.megabytes:.0f} to {large.megabytes:.0f} MB",
        ]
