// The mean dynamics in unconstrained coordinates on the interior of the joint action space. A
// simplex has the logarithms of its probabilities relative to the last one, and angles are not
// wrapped. ChartField is immutable and thread-safe, and its copies share the compiled code.
#pragma once

#include "analysis/field/vector_field.h"

namespace gradplay {

class ChartField {
 public:
  // Returns whether the spaces have such coordinates, which excludes spheres.
  static bool is_supported(const GameInstance& instance);

  // `instance.velocity` may depend on the variable `param`.
  explicit ChartField(const GameInstance& instance, Expr param = {});
  ChartField reverse_time() const;

  const ConstraintGeometry& geometry() const { return geometry_; }
  int64_t dimension() const { return widths_.size(); }
  const Vector& widths() const { return widths_; }  // the typical range of each coordinate
  double operation_count() const { return operation_count_; }  // of one linearisation

  Vector to_chart(const Vector& joint_action) const;
  Vector to_joint_action(const Vector& coordinates) const;
  // Returns a - b, with angle differences wrapped to [-π, π].
  Vector compute_difference(const Vector& a, const Vector& b) const;

  // Returns whether every row of `points` satisfies the inequality constraints.
  bool is_feasible(const Matrix& points) const;

  // Linearises the field at each row of `points`. The last column of each Jacobian is the
  // derivative with respect to the param.
  std::vector<Linearization> linearize(const Matrix& points, double param) const;

 private:
  ConstraintGeometry geometry_;
  Vector widths_;
  std::vector<int64_t> angle_indices_;
  std::optional<VectorFunction> linearization_;
  double operation_count_ = 0;
  double time_direction_ = 1;
};

}  // namespace gradplay
