// A sparse sample of one replica's trajectory, the input of the outcome classifier, and statistics
// over it. `rounds` ascends, and `times` and `embedded_points` have one row per element of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "analysis/numerics/linear_algebra.h"
#include "model/compiler/execution_plan.h"

namespace gradplay {

// The asymptotic behaviour of the largest step size among the players.
struct StepSchedule {
  double last_step = 1;
  bool is_decaying = false;
  double exponent = 0;  // step sizes decay as n^-exponent for large n

  bool is_nonsummable() const { return exponent <= 1.001; }
  bool is_square_summable() const { return exponent > 0.501; }
};

struct SampledTrajectory {
  int64_t replica = 0;
  // The sampled rounds, including the first and the last; the end of the run is sampled densely.
  std::vector<double> rounds;
  std::vector<double> times;  // cumulative step sizes, or a flow's time
  Matrix embedded_points;

  Vector last_actions;
  ReplicaStatus status = ReplicaStatus::kRunning;
  StepSchedule step_schedule;
  // States of the actual rules; empty unless the run was replayed.
  Vector first_state, last_state;

  size_t sample_count() const { return embedded_points.rows(); }
  Vector get_embedded_point(size_t sample_index) const;
  Vector get_last_point() const { return get_embedded_point(embedded_points.rows() - 1); }
  // Returns the index of the first sample at or after `fraction` times the last round.
  size_t find_sample_index(double fraction) const;
  Vector compute_coordinate_scales() const;
  // Returns each coordinate's minimum and maximum over the samples [first_sample, end_sample).
  std::pair<Vector, Vector> compute_bounds(size_t first_sample, size_t end_sample) const;

  // Returns each coordinate's maximum distance from `embedded_point` over the samples before
  // `end_sample`, plus a margin for rounding.
  Vector compute_max_distances(const Vector& embedded_point, size_t end_sample) const;
  // Returns each coordinate's root mean square distance over the samples from `first_sample`.
  Vector compute_rms_distances(const Vector& embedded_point, size_t first_sample) const;
};

// Returns `high` - `low`, plus a margin for rounding that makes every element positive.
Vector compute_scale(const Vector& low, const Vector& high);

}  // namespace gradplay
