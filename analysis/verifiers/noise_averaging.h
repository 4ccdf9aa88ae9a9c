// Verifies the premises of stochastic approximation for a run with decaying steps: its noise
// averages out, and the spread that the noise causes vanishes. Also measures the bias that remains.
//
// The actual rules are played at two very late rounds, where the steps are too small to move the
// actions far. The displacement per unit of step, minus the mean velocity, is then noise plus bias.
#pragma once

#include <functional>

#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

struct AveragingQuery {
  std::vector<Vector> states;  // of the noisy system, with different streams
  Vector scale;                // of each action coordinate
  int64_t round_count = 0;     // to play at each of the two rounds; at least 512
  std::function<double(double round)> get_step;
  std::function<Vector(const Vector& actions)> compute_velocity;  // may be empty
};

struct AveragingResult {
  std::vector<TestResult> evidence;
  std::optional<ReasonCode> failure;
  Vector bias, bias_error;  // empty unless a significant bias persists
};

AveragingResult verify_noise_averaging(const DynamicalSystem& system, const AveragingQuery& query,
                                       const Tolerances& tolerances);

}  // namespace gradplay
