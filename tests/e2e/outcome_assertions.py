"""Helpers that compute the outcomes of a run and assert their kinds."""

import numpy as np

DILEMMA = np.array([[3, 0], [5, 1]])
RPS = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def read_outcomes(gradplay, run):
    """Returns the outcomes of a run, and fails if a cross-check rejected one of them."""
    outcomes = gradplay.analyze(run, flags=["--outcomes-only"])["outcomes"]
    assert "inconsistent" not in {outcome["reason_code"] for outcome in outcomes}, outcomes
    return outcomes


def compute_outcomes(gradplay, experiment, *overrides):
    return read_outcomes(gradplay, gradplay.record(experiment, *overrides))


def compute_flow_outcomes(gradplay, experiment, duration, *overrides):
    experiment_path = gradplay.write(experiment) if isinstance(experiment, str) else experiment
    run = gradplay.directory / "flow.zarr"
    flags = [argument for override in overrides for argument in ("--set", override)]
    gradplay("flow", experiment_path, "--time", duration, "-o", run, "--overwrite", *flags)
    return read_outcomes(gradplay, run)


def get_outcome_kinds(outcomes):
    return {outcome["kind"] for outcome in outcomes}


def assert_single_outcome(outcomes, kind):
    """Asserts that all replicas have the same outcome, of kind `kind`, and returns it."""
    assert [(outcome["kind"], outcome["share"]) for outcome in outcomes] == [(kind, 1)], outcomes
    return outcomes[0]
