// Pseudo-arclength continuation of a SolutionCurve in one direction, with a tangent predictor and
// an adaptive step size. It passes folds, and solves for the bifurcations within each step.
#pragma once

#include "analysis/continuation/event_solver.h"

namespace gradplay {

struct StepLimits {
  double min_step_size, max_step_size;  // in units of CurvePoint::scales
  double min_tangent_cosine;            // between successive points
};

// Not thread-safe. `curve` and `budget` must outlive the tracer.
class CurveTracer {
 public:
  // `history` holds the first points of the curve in order, with cached modes.
  CurveTracer(SolutionCurve& curve, const OperationBudget& budget, StepLimits limits,
              std::vector<CurvePoint> history);

  // Advances point() by one step, whose size is multiplied by `step_factor`. Returns the events
  // within the step, or nullopt if no step size succeeds or the budget is exhausted.
  std::optional<SegmentEvents> take_step(double step_factor = 1);

  const CurvePoint& point() const { return history_.back(); }
  // Continues from `point`, which is the current point in another discretisation.
  void replace_point(CurvePoint point) { history_ = {std::move(point)}; }

 private:
  bool is_step_acceptable(const CurvePoint& end, const Vector& prediction, double length) const;

  SolutionCurve& curve_;
  const OperationBudget& budget_;
  StepLimits limits_;
  std::vector<CurvePoint> history_;
  double step_size_;
};

// Returns `point` with the opposite tangent.
CurvePoint reverse_tangent(CurvePoint point);

}  // namespace gradplay
