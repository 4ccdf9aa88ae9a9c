// The continuation of one replica beyond the end of its run, under one kind of dynamics.
#pragma once

#include <vector>

#include "analysis/dynamics/window_statistics.h"
#include "analysis/outcomes/run_model.h"
#include "analysis/verifiers/convergent_tail.h"
#include "analysis/verifiers/periodic_orbit.h"

namespace gradplay {

struct ContinuedOrbit {
  // Starts at the end of `replica_trajectory`, which must outlive the orbit. Dynamics other than
  // the rules start from `actions`, with their memory initialised. `model` must have the dynamics.
  ContinuedOrbit(const RunModel& model, DynamicsKind dynamics,
                 const SampledTrajectory& replica_trajectory, const Vector& actions);

  const SampledTrajectory* trajectory;
  const DynamicalSystem* system;
  Vector first_state;   // at the start of the run
  Vector start_state;   // at the end of the run
  Vector window_state;  // at the start of the last window
  Vector state;
  Vector scale;                           // the range so far of each embedded coordinate
  Vector memory_magnitudes;               // of each state element early in the run; may be empty
  int64_t forcing_period = 0;             // 0 until it is needed
  std::vector<WindowStatistics> windows;  // each twice as long as the one before
  Certificate limit;

  bool is_flow() const { return system->kind() == SystemKind::kFlow; }
  // Returns whether the dynamics are small, free of noise and autonomous, as Newton's method needs.
  bool can_use_newton(const RunModel& model) const {
    return model.can_linearize(*system) && !system->has_noise() &&
           (is_flow() || !trajectory->step_schedule.is_decaying);
  }
  // Returns a step for the Euler map of the flow that is long enough not to be lost in rounding.
  double compute_euler_step() const;
  // Returns the scale of each tangent coordinate, given that of the embedded point.
  Vector compute_tangent_scale(const Vector& point_scale) const;
  // Returns `scale`, with a positive value for each coordinate that has not moved.
  Vector compute_point_scale() const;
};

// Returns the rest point of the mean dynamics plus `bias` that Newton's method reaches from
// `actions`. Returns nullopt if there is none, or if the model has no small flow.
std::optional<RestPoint> find_flow_rest_point(const RunModel& model, const ContinuedOrbit& orbit,
                                              const Vector& actions, const Vector& bias = {});

// Returns the ranges of `trajectory` between a sixteenth, an eighth, ... and all of its rounds.
std::vector<Epoch> split_into_epochs(const SampledTrajectory& trajectory);

}  // namespace gradplay
