"""Analysis of stored runs that are incomplete, read-only, or have an external player."""

import ctypes
import json
import shlex
import signal
import sys

import protocol_client
import pytest
from games import make_game
from harness import TIMEOUT_SECONDS, open_run, wait_until
from outcome_assertions import assert_single_outcome

QUADRATIC_GAME = make_game(x="(x - 3)^2/2")


def read_run_files(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def test_incomplete_run_is_analysed_without_modification(gradplay):
    run = gradplay.directory / "run.zarr"
    long_run_options = ["--set", "rounds=10000000000", "--set", "record.every=1000"]
    process = gradplay.start(
        "run", gradplay.write(QUADRATIC_GAME), "--in-process", "-o", run, *long_run_options
    )
    metadata_path = run / "x" / ".zarray"
    wait_until(
        lambda: metadata_path.exists() and json.loads(metadata_path.read_text())["shape"][0] > 1
    )
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT_SECONDS) == 130

    original_files = read_run_files(run)
    analysis = gradplay.analyze(run)
    assert analysis["run"]["complete"] is False
    assert analysis["run"]["rounds"] == open_run(run)["round"][-1]
    assert assert_single_outcome(analysis["outcomes"], "point")["point"] == [3]
    assert "of an unfinished run" in gradplay("analyze", run).stdout
    assert read_run_files(run) == original_files


def test_external_player_run_is_judged_by_its_record(gradplay):
    game = make_game(y="-x * y", x='cost = "x * y + x^2 / 4"\nexternal = true')
    flags = ["--player", "x=" + shlex.join([sys.executable, protocol_client.__file__])]
    analysis = gradplay.analyze(gradplay.record(game, "rounds=2000", processes=True, flags=flags))
    assert analysis["critical_points"][0]["point"] == [0, 0]
    outcome = assert_single_outcome(analysis["outcomes"], "point")
    assert (outcome["point"], outcome["nash"]) == ([0, 0], True)
    assert any("external players" in note for note in analysis["notes"])
    assert outcome["performance"]["average"] == pytest.approx([0, 0], abs=0.01)


def drop_dac_override():
    """Drops CAP_DAC_OVERRIDE so that root obeys file modes. For other users it fails harmlessly."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def test_read_only_run_is_analysed_with_note(gradplay):
    run = gradplay.record(QUADRATIC_GAME)
    original_files = read_run_files(run)
    modes = {path: path.stat().st_mode for path in [run, *run.rglob("*")]}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    analysis = json.loads(gradplay("analyze", run, "--json", preexec_fn=drop_dac_override).stdout)
    for path, mode in modes.items():
        path.chmod(mode)
    assert assert_single_outcome(analysis["outcomes"], "point")["point"] == [3]
    assert any("not saved with the run" in note for note in analysis["notes"])
    assert read_run_files(run) == original_files
