"""Runs the executable as a subprocess. The `gradplay` fixture provides a `Gradplay` instance."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import textwrap
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest
import xarray

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
SHARED = ROOT.parent / "shared"
EXECUTABLE = Path(os.environ.get("GRADPLAY", ROOT / "build" / "gradplay")).resolve()
# For a Python process that imports the package.
PYTHON_ENVIRONMENT = os.environ | {"PYTHONPATH": str(EXECUTABLE.with_name("python"))}

# The timeout only converts a hang into a failure, so it is long enough for a loaded machine.
TIMEOUT_SECONDS = 300

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")

# A path to a file, or the TOML text itself.
Experiment = Path | str


class Gradplay:
    """Runs gradplay commands in one temporary directory."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file_counter = itertools.count(1)
        self._processes: list[subprocess.Popen[str]] = []

    def write(self, text: str, name: str | None = None) -> Path:
        """Writes `text` to a file, dedented and without leading blank lines; returns the path."""
        path = self.directory / (name or f"game{next(self._file_counter)}.toml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def start(self, *arguments: object, **options: Any) -> subprocess.Popen[str]:
        """Starts a command in its own process group; `options` go to Popen."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.directory, **pipes, **options}
        process = subprocess.Popen(
            [EXECUTABLE, *map(str, arguments)], text=True, start_new_session=True, **options
        )
        self._processes.append(process)
        return process

    def __call__(
        self, *arguments: object, status: int = 0, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to completion and asserts that its exit status equals `status`."""
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        assert process.returncode == status, f"{process.args!r}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def get_rejection_message(
        self, experiment: Experiment, *overrides: str, command: str = "check"
    ) -> str:
        """Returns the error message with which `command` rejects the experiment (status 2)."""
        return self(
            command, *self._make_experiment_arguments(experiment, overrides), status=2
        ).stderr

    def record(
        self,
        experiment: Experiment,
        *overrides: str,
        processes: bool = False,
        flags: Sequence[object] = (),
    ) -> Path:
        """Runs the experiment, in-process unless `processes`, and returns the run directory."""
        output = self.directory / f"run{next(self._file_counter)}.zarr"
        mode = [] if processes else ["--in-process"]
        self(
            "run",
            *self._make_experiment_arguments(experiment, overrides),
            "-o",
            output,
            *mode,
            *flags,
        )
        return output

    def run(
        self,
        experiment: Experiment,
        *overrides: str,
        processes: bool = False,
        flags: Sequence[object] = (),
    ) -> xarray.Dataset:
        """Calls `record` and returns the run as a Dataset."""
        return open_run(self.record(experiment, *overrides, processes=processes, flags=flags))

    def analyze(self, target: Experiment, *overrides: str, flags: Sequence[object] = ()) -> Any:
        """Returns the parsed output of `analyze --json` for an experiment or a run directory."""
        analysis = json.loads(
            self(
                "analyze", *self._make_experiment_arguments(target, overrides), "--json", *flags
            ).stdout
        )
        assert not any(game.get("inconsistencies") for game in analysis["games"] or [])
        return analysis

    def close(self) -> None:
        """Kills the process group of every started command that is still running."""
        for process in self._processes:
            with process, contextlib.suppress(ProcessLookupError):
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)

    def _make_experiment_arguments(
        self, experiment: Experiment, overrides: Sequence[str]
    ) -> list[object]:
        path = self.write(experiment) if isinstance(experiment, str) else experiment
        return [path, *(argument for override in overrides for argument in ("--set", override))]


def run_tool(*command: object, **options: Any) -> str:
    """Runs an external program, asserts that it succeeds, and returns its standard output."""
    arguments = list(map(str, command))
    options = {"stdin": subprocess.DEVNULL, "timeout": 4 * TIMEOUT_SECONDS, **options}
    result = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{arguments}\n{result.stdout}\n{result.stderr}"
    return str(result.stdout)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {TIMEOUT_SECONDS} s"
        time.sleep(0.05)


def open_run(directory: Path) -> xarray.Dataset:
    dataset: xarray.Dataset = xarray.open_zarr(directory, chunks=None).load()
    return dataset


def assert_same_bits(first: Path | xarray.Dataset, second: Path | xarray.Dataset) -> None:
    """Asserts that both runs are bitwise equal: NaN equals NaN, but 0.0 is not -0.0."""
    first_run, second_run = (
        open_run(run) if isinstance(run, Path) else run for run in (first, second)
    )
    assert first_run.data_vars, "the run holds no arrays"
    assert set(first_run.variables) == set(second_run.variables)
    for name in first_run.variables:
        first_values, second_values = first_run[name].values, second_run[name].values
        assert (first_values.shape, first_values.dtype) == (
            second_values.shape,
            second_values.dtype,
        ), name
        is_equal = (
            first_values.tolist() == second_values.tolist()
            if first_values.dtype == object
            else first_values.tobytes() == second_values.tobytes()
        )
        assert is_equal, f"{name} differs:\n{first_values}\n{second_values}"
