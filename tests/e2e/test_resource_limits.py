"""Commands under real memory, CPU and process limits, and with unusual inherited state."""

import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import EXAMPLES, EXECUTABLE, TIMEOUT_SECONDS, assert_same_bits, wait_until
from processes import (
    LONG_RUN_OPTIONS,
    count_visible_rows,
    get_role_pids,
    measure_peak_memory,
    wait_for_exit,
    wait_for_rows,
)

MEGABYTE = 10**6
LIMIT_CYCLE = EXAMPLES / "limit-cycle.toml"
SHORT_RUN_OPTIONS = ("--set", "rounds=20")

GOSSIP = """
    rounds = 3
    replicas = 128
    [network]
    graph = "ring"
    unseen = "gossip"
    loss = 0.2
    [[player]]
    name = "q"
    count = 100
    payoff = "q[i] * (10 - sum(q)) - q[i]"
    init = 1
    step = 0.002
"""
VECTOR = """
    rounds = 3
    replicas = 1024
    [[player]]
    name = "x"
    dim = 2000
    cost = "dot(x, x)"
    init = 1
    step = 0.1
"""

pytestmark = pytest.mark.skipif(
    re.search(rb"__[at]san_init", EXECUTABLE.read_bytes()) is not None,
    reason="sanitizers map terabytes of shadow memory and start threads of their own",
)


def limit_resource(kind, value):
    """Returns Popen options that lower the rlimit `kind` of the command to `value`."""
    return {"preexec_fn": lambda: resource.setrlimit(kind, (int(value), int(value)))}


def limit_data(megabytes):
    return limit_resource(resource.RLIMIT_DATA, megabytes * MEGABYTE)


def parse_estimate(message):
    """Returns the memory estimate in `message`, in megabytes."""
    number, unit = re.search(r"needs about ([\d.]+) ([MG]B)", message).groups()
    return float(number) * (1000 if unit == "GB" else 1)


@pytest.mark.parametrize(
    ("kind", "ulimit_command"),
    [(resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")],
)
@pytest.mark.parametrize(
    "command", [["run"], ["run", "--in-process"], ["flow", "--time", 1]], ids=str
)
def test_oversized_run_is_rejected_before_overwriting(gradplay, command, kind, ulimit_command):
    run = gradplay.record(VECTOR, "replicas=1")
    arguments = [gradplay.write(VECTOR), "--set", "replicas=20000", "-o", run, "--overwrite"]
    result = gradplay(*command, *arguments, status=2, **limit_resource(kind, 500 * MEGABYTE))
    assert f"({ulimit_command}) is 500 MB" in result.stderr
    assert count_visible_rows(run) == 4


def test_study_checks_memory(gradplay):
    study = gradplay.write(VECTOR + "[study]\nreference = { x = 0 }\nvary.seed = [1, 2]\n")
    message = gradplay("study", study, status=2, **limit_data(60)).stderr
    assert "(ulimit -d) is 60 MB" in message
    assert "--shard" not in message


@pytest.mark.parametrize("role", ["player-x", "logger"])
def test_manually_started_role_checks_memory(gradplay, role):
    gradplay("briefs", gradplay.write(VECTOR), "-o", "roles")
    command = ["logger", "-o", "run.zarr"] if role == "logger" else ["agent"]
    message = gradplay(*command, f"roles/{role}", status=2, **limit_data(40)).stderr
    assert "(ulimit -d) is 40 MB" in message
    assert not (gradplay.directory / "run.zarr").exists()


def test_replay_checks_memory(gradplay):
    run = gradplay.record(GOSSIP, "player.q.count=400", "replicas=8", "rounds=1")
    message = gradplay("analyze", run, status=2, **limit_data(50)).stderr
    assert "replaying the run needs about" in message


@pytest.mark.parametrize("experiment", [GOSSIP, VECTOR], ids=["gossip", "vector"])
def test_estimate_matches_memory_that_run_needs(gradplay, experiment):
    arguments = ["run", gradplay.write(experiment), "--in-process", "--threads", 2]
    estimate = parse_estimate(gradplay(*arguments, status=2, **limit_data(40)).stderr)
    # The margin covers small allocations and the compiler, which a run may load later.
    gradplay(*arguments, **limit_data(1.1 * estimate))
    # Resident memory lacks the thread stacks and the unused rows of the store's buffers.
    resident_estimate = estimate * MEGABYTE - 2 * resource.getrlimit(resource.RLIMIT_STACK)[0]
    assert resident_estimate < 2 * measure_peak_memory(
        *arguments, "-o", gradplay.directory / "peak.zarr"
    )


def test_failed_allocation_names_limit(gradplay):
    # The constant of 72 MB is built while the file is loaded, before any estimate.
    experiment = gradplay.write("""
        rounds = 1
        [params]
        A = "exp(eye(3000))"
        [[player]]
        name = "x"
        dim = 3000
        cost = "dot(x, A @ x)"
        init = 1
        step = 0.1
    """)
    message = gradplay("run", experiment, "--in-process", status=1, **limit_data(50)).stderr
    assert "out of memory" in message
    assert "(ulimit -d) is 50 MB; raise the limit" in message


def test_sigkill_of_role_mentions_memory_limit(gradplay):
    launcher = gradplay.start("run", LIMIT_CYCLE, *LONG_RUN_OPTIONS, "-o", "run.zarr")
    wait_for_rows(gradplay.directory / "run.zarr")
    os.kill(get_role_pids(launcher)["player-x"], signal.SIGKILL)
    status, message = wait_for_exit(launcher)
    assert status == 1
    assert re.search(r"player x was killed .* out of memory: .* is [\d.]+ [MG]B", message)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize(
    "command",
    [["run", "--in-process", "--checkpoint-every", 1e6], ["flow", "--time", 1e7]],
    ids=str,
)
@pytest.mark.parametrize("cpu_count", [1, 2])
def test_thread_count_follows_affinity(gradplay, command, cpu_count):
    cpus = sorted(os.sched_getaffinity(0))[:cpu_count]
    arguments = [*command, LIMIT_CYCLE, *LONG_RUN_OPTIONS, "-o", "run.zarr"]
    process = gradplay.start(*arguments, preexec_fn=lambda: os.sched_setaffinity(0, cpus))
    wait_until(lambda: count_visible_rows(gradplay.directory / "run.zarr") >= 2)
    thread_count = max(len(os.listdir(f"/proc/{process.pid}/task")) for _ in range(200))
    assert thread_count == cpu_count + 1  # The store uses one additional thread.


INHERITED_STATES = {
    "sigchld-blocked": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD]),
    "sigchld-ignored": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    "all-blocked": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()),
    "stdin-closed": lambda: os.close(0),
    "stderr-closed": lambda: os.close(2),
    "both-closed": lambda: (os.close(0), os.close(2)),
}


@pytest.mark.parametrize("state", INHERITED_STATES)
def test_inherited_state_does_not_affect_run_or_plot(gradplay, state):
    options = {"preexec_fn": INHERITED_STATES[state]}
    gradplay("run", LIMIT_CYCLE, *SHORT_RUN_OPTIONS, "-o", "run.zarr", **options)
    assert_same_bits(gradplay.directory / "run.zarr", gradplay.record(LIMIT_CYCLE, "rounds=20"))
    gradplay("plot", "run.zarr", "-o", "plot.svg", **options)
    assert "</svg>" in (gradplay.directory / "plot.svg").read_text()


@pytest.fixture
def run_with_task_limit():
    """Runs a command as a user without other processes, since RLIMIT_NPROC counts them all."""
    if os.geteuid() != 0:
        pytest.skip("needs root, to switch to an unused user ID")
    user_id = 1_000_000 + os.getpid()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        shutil.copy(EXECUTABLE, directory / "gradplay")
        shutil.copy(LIMIT_CYCLE, directory / "game.toml")
        os.chown(directory, user_id, user_id)

        def run_command(task_count, *arguments):
            return subprocess.run(
                ["./gradplay", *map(str, arguments)],
                cwd=directory,
                user=user_id,
                env=os.environ | {"GRADPLAY_ENGINE": "evaluator"},
                capture_output=True,
                text=True,
                timeout=TIMEOUT_SECONDS,
                **limit_resource(resource.RLIMIT_NPROC, task_count),
            )

        yield run_command


def test_optional_threads_are_dropped_at_task_limit(gradplay, run_with_task_limit):
    flags = ["--in-process", "--threads", 8, "--checkpoint-every", 0]
    result = run_with_task_limit(2, "run", "game.toml", *SHORT_RUN_OPTIONS, *flags)
    assert result.returncode == 0, result.stderr
    expected = gradplay("export", gradplay.record(LIMIT_CYCLE, "rounds=20")).stdout
    assert run_with_task_limit(1, "export", "game.zarr").stdout == expected
    assert run_with_task_limit(1, "analyze", "game.zarr").returncode == 0
    message = run_with_task_limit(1, "plot", "game.zarr", "-o", "plot.svg").stderr
    assert "(ulimit -u) is 1; raise the limit" in message


@pytest.mark.parametrize("task_count", [1, 3, 8, 12])
def test_task_limit_is_named_when_roles_cannot_start(run_with_task_limit, task_count):
    result = run_with_task_limit(task_count, "run", "game.toml", *SHORT_RUN_OPTIONS)
    assert result.returncode == 1
    assert f"(ulimit -u) is {task_count}; raise the limit" in result.stderr


def test_task_limit_is_named_when_zeromq_cannot_start(run_with_task_limit):
    assert run_with_task_limit(1, "briefs", "game.toml", "-o", "roles").returncode == 0
    result = run_with_task_limit(2, "agent", "roles/player-x")
    assert result.returncode == 1
    assert "cannot start a thread for ZeroMQ" in result.stderr
