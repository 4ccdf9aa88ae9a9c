// The first-return map of a flow, or of a map whose iterates trace a smooth curve, to a hyperplane.
// The crossing is located by polynomial interpolation between consecutive steps.
#pragma once

#include <deque>
#include <optional>

#include "analysis/verifiers/fixed_point_solver.h"

namespace gradplay {

struct SectionCrossing {
  double duration = 0;  // on the clock
  int64_t step_count = 0;
  double distance = 0;  // from the start, in the actions
  double interpolation_error = 0;
};

class PoincareMap {
 public:
  // The section passes through `state`, orthogonally to the motion of the actions. `scale` is that
  // of each tangent coordinate. A map is sampled every `stride` rounds.
  PoincareMap(const DynamicalSystem& system, const Vector& state, Vector scale, int64_t stride);

  const Vector& normal() const { return normal_; }  // in scaled tangent coordinates

  // Follows the orbit of `state`, and calls `visitor` at each crossing in the direction of the
  // normal until it returns false, or until `max_step_count` steps.
  void visit_crossings(const Vector& state, int64_t max_step_count,
                       const std::function<bool(const SectionCrossing&)>& visitor) const;

  // Returns the image of `state` at `crossing`, which is one of its crossings, and the derivative.
  std::optional<MapLinearization> linearize(const Vector& state,
                                            const SectionCrossing& crossing) const;

 private:
  // A sample of the orbit. Its scaled offset from the section's origin is continuous across angles.
  struct Sample {
    double clock = 0;
    int64_t step_count = 0;
    Vector offset;
  };
  struct Interpolation {
    double clock = 0;
    Vector offset;
    Vector weights, slope_weights;  // of each sample, for the value and for its time derivative
    double error = 0;
  };

  Vector compute_offset(const Vector& state) const;
  Interpolation interpolate_crossing(const std::deque<Sample>& samples) const;

  const DynamicalSystem& system_;
  Vector origin_, scale_, normal_;
  Vector action_mask_;  // 1 for each tangent coordinate that is an action
  int64_t stride_;
};

}  // namespace gradplay
