// The rest points of the mean dynamics as a SolutionCurve. A position is a joint action followed by
// the param, which is treated as one more bounded coordinate with zero velocity.
#pragma once

#include "analysis/continuation/solution_curve.h"
#include "analysis/equilibria/update_map_stability.h"

namespace gradplay {

// Appends the variable `param` as a coordinate, so that the rest points form curves.
GameInstance append_param_coordinate(const GameInstance& instance, Expr param,
                                     const ParameterRange& param_range);

// Not thread-safe. The arguments must outlive the curve, and the curve its points.
class RestPointCurve : public SolutionCurve {
 public:
  // `instance` and its mean dynamics `field` include the param.
  RestPointCurve(const GameInstance& instance, const VectorField& field,
                 const UpdateMap& update_map, OperationBudget& budget);

  std::optional<CurvePoint> correct_point(const Vector& prediction,
                                          const Vector& direction) override;
  Vector compute_difference(const Vector& a, const Vector& b) const override {
    return geometry().compute_difference(a, b);
  }
  bool is_smooth() const override { return is_smooth_; }

  // Returns the solution to which Newton's method converges from `start`. Its tangent is not finite
  // unless the solutions near it form one curve.
  std::optional<CurvePoint> find_seed(const Vector& start, bool keep_active_set);
  // Returns the displacement along the mode of the mean dynamics whose eigenvalue is nearest to 0.
  Vector compute_critical_direction(const Vector& position) const;
  std::optional<Criticality> compute_hopf_criticality(const Vector& position,
                                                      double frequency) const;

 private:
  const ConstraintGeometry& geometry() const { return field_.geometry(); }
  CurvePoint make_point(const LocalLinearization& root, Vector tangent) const;

  const VectorField& field_;
  const UpdateMap& update_map_;
  OperationBudget& budget_;
  bool is_smooth_;
};

}  // namespace gradplay
