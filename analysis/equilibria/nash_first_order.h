// The first-order (Karush-Kuhn-Tucker) conditions of every player at one point: the gradient, the
// constraints that it activates, and the tolerance within which the remainder counts as 0.
#pragma once

#include "analysis/equilibria/nash_functions.h"

namespace gradplay {

// Returns the distance within which a computed point is indistinguishable from an exact one.
Vector compute_point_precision(const ConstraintGeometry& geometry, const Vector& point);

// Returns `vector` without its components along the normals of `active_set` and of the equality
// constraints at `point`.
Vector project_to_face(const ConstraintGeometry& geometry, const ActiveSet& active_set,
                       const Vector& point, Vector vector);

// The derivative of the gradient and the slacks with respect to the point and the weights.
class GradientJacobian {
 public:
  // `evaluator` must outlive this object.
  GradientJacobian(GameEvaluator& evaluator, WeightedPoint location);

  bool is_dense() const { return transpose_.size() > 0; }
  // Returns the derivative of a block's gradient with respect to its own action, if is_dense().
  Matrix get_own_hessian(const ConstraintGeometry::BlockGeometry& block) const;
  const WeightedPoint& location() const { return location_; }

  // Non-finite derivatives count as 0.
  Vector multiply(const Vector& direction) const;
  // Returns the largest first-order change when each unknown changes by at most its `radii`. It is
  // an estimate from a few products unless is_dense().
  Vector bound_change(const Vector& radii) const;

 private:
  GameEvaluator* evaluator_;
  WeightedPoint location_;
  Matrix transpose_, finite_transpose_;
};

// A bound at which the slope is infinite or undefined is evaluated just inside the space.
struct FirstOrderModel {
  FirstOrderModel(GameEvaluator& evaluator, WeightedPoint weighted_point);

  const Vector& point() const { return location.point; }
  // Returns whether the point and the weights satisfy the equations on the face `active_set`.
  bool is_solved(const ActiveSet& active_set) const;
  // Returns whether every block is stationary, on its kinks, and with weights between 0 and 1.
  bool is_critical() const;
  // Returns the switches whose slacks vanish within `radii` of the point, to first order.
  std::vector<size_t> find_nearby_switches(const Vector& radii) const;

  const ConstraintGeometry* geometry;
  WeightedPoint location;
  GradientJacobian jacobian;
  GradientSample sample;  // elements of the gradient that have no limit are 0
  Vector tolerance;       // of the gradient, and then of the slacks
  // The gradient minus the normal of each block's sum or norm constraint times its multiplier.
  Vector reduced_gradient, reduced_tolerance;
  ActiveSet tight_set, strong_set;  // a strongly active constraint has a positive multiplier

  struct BlockConditions {
    double multiplier = 0;
    // The regret of a finite player; otherwise the element of the reduced gradient that is largest
    // relative to its tolerance.
    double residual = 0, threshold = 0;
    bool is_defined = true;  // the gradient is not NaN

    bool is_stationary() const { return residual <= threshold; }
  };
  std::vector<BlockConditions> blocks;

 private:
  void evaluate_block(size_t block_index);
};

}  // namespace gradplay
