// ω and Dω at sampled joint actions, from which counterexamples are drawn. Not thread-safe.
#pragma once

#include "analysis/field/vector_field.h"

namespace gradplay {

inline constexpr double kRoundingSafetyFactor = 10;  // the rounding bounds are first-order

// Returns about 1.5 `count` feasible points: in the search box, on faces of the space and, unless
// the experiment sets the box, up to 1,000 times beyond it.
std::vector<Vector> sample_space(const ConstraintGeometry& geometry, size_t count,
                                 const std::vector<Vector>& anchors);

// Dω at one point, as a bilinear form on the tangent space of the equality constraints.
struct JacobianSample {
  Vector point;
  Matrix basis;  // maps a tangent vector's coordinates to those of the joint action
  std::vector<size_t> block_indices;  // of each tangent coordinate
  Matrix form;
  Matrix error;  // elementwise; relative to each element's row and column, so that units cancel
};

// The change of ω between two points.
struct Secant {
  Vector start, end;
  Vector change;
  Vector error;  // bounds the rounding error of `change`

  double compute_product() const { return change.dot(end - start); }
  double compute_product_error() const { return error.dot((end - start).cwiseAbs()); }
};

class FieldSamples {
 public:
  // Samples the space, and `points`. `instance` must outlive this object.
  FieldSamples(const GameInstance& instance, const std::vector<Vector>& points);

  const ConstraintGeometry& geometry() const { return descent_.geometry(); }
  bool is_affine() const { return is_affine_; }
  const std::vector<JacobianSample>& jacobians() const { return jacobians_; }
  // Short secants that bracket the discontinuities of ω, if it may have any.
  const std::vector<Secant>& secants() const { return secants_; }

  // Skips the points at which Dω is not finite.
  void add_points(const std::vector<Vector>& points);
  Secant make_secant(const Vector& start, const Vector& end) const;
  // Returns sample.error plus the rounding error of the formula of Dω, which matters where its
  // terms cancel. It is expensive, so use it to confirm a counterexample.
  Matrix compute_full_error(const JacobianSample& sample);

 private:
  Secant bracket_discontinuity(Vector start, Vector end) const;

  const GameInstance& instance_;
  VectorField descent_;
  bool is_affine_;
  std::vector<JacobianSample> jacobians_;
  std::vector<Secant> secants_;
  std::optional<VectorFunction> jacobian_error_;
};

}  // namespace gradplay
