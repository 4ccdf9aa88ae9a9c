#include "analysis/claims/field_samples.h"

#include <algorithm>

#include "analysis/equilibria/local_linearization.h"
#include "analysis/field/point_sampler.h"
#include "formula/passes/derivative.h"
#include "formula/passes/expression_properties.h"

namespace gradplay {
namespace {

constexpr size_t kMinPointCount = 4;
constexpr size_t kMaxPointCount = 256;
constexpr double kMaxSamplingOperations = 2e7;
constexpr double kRelativeElementError = 1e-11;  // of the largest element in a row of Dω
constexpr size_t kSamplesPerSecant = 24;         // a secant costs about as many evaluations
constexpr int kBisectionCount = 30;  // leaves 1e-9 of the box, so a jump exceeds any finite slope

Matrix compute_relative_error(const Matrix& form) {
  const Vector row_norms = (form.cwiseAbs() + form.cwiseAbs().transpose()).rowwise().maxCoeff();
  Matrix error(form.rows(), form.cols());
  for (int64_t i = 0; i < form.rows(); ++i) {
    error.row(i) = kRelativeElementError * row_norms.cwiseMin(row_norms[i]);
  }
  return error;
}

}  // namespace

std::vector<Vector> sample_space(const ConstraintGeometry& geometry, size_t count,
                                 const std::vector<Vector>& anchors) {
  PointSampler sampler(geometry);
  std::vector<Vector> points = sampler.sample_mixture(count, anchors);
  const Vector centre = sampler.compute_centre();
  for (size_t k = 0; k < count / 4; ++k) {
    const Vector face_point = sampler.sample_on_face();
    const double distance_factor = std::pow(10, 1 + k % 3);
    const Vector far_point =
        geometry.project_point(centre + distance_factor * (sampler.sample_uniform() - centre));
    for (const Vector& point : {face_point, far_point}) {
      const bool is_allowed =
          !geometry.box().is_user_defined || geometry.compute_box_distance(point) == 0;
      if (is_allowed) points.push_back(point);
    }
  }
  return points;
}

FieldSamples::FieldSamples(const GameInstance& instance, const std::vector<Vector>& points)
    : instance_(instance),
      descent_(instance, build_descent_field(instance.game)),
      is_affine_(compute_polynomial_degree(build_descent_field(instance.game)).value_or(2) <= 1) {
  const auto affordable_count =
      static_cast<size_t>(kMaxSamplingOperations / descent_.newton_step_cost());
  const size_t count = is_affine_ && !instance.game.domain
                           ? 2
                           : std::clamp(affordable_count, kMinPointCount, kMaxPointCount);
  add_points(sample_space(geometry(), count, instance.starts));
  if (descent_.is_polynomial()) {
    if (!is_affine_) add_points(points);
    return;
  }
  for (size_t k = 0; k <= count / kSamplesPerSecant && k + 1 < jacobians_.size(); ++k) {
    secants_.push_back(bracket_discontinuity(jacobians_[k].point, jacobians_[k + 1].point));
  }
  add_points(points);
}

void FieldSamples::add_points(const std::vector<Vector>& points) {
  const ActiveSet no_constraints = geometry().make_empty_active_set();
  for (const Vector& point : points) {
    const Linearization linearization = descent_.linearize(point);
    const FaceChart chart = make_chart(geometry(), point, no_constraints);
    const Matrix form =
        -(chart.basis.transpose() * chart.basis) *
        compute_chart_jacobian(geometry(), chart, no_constraints, point, linearization);
    if (!linearization.value.allFinite() || !form.allFinite()) continue;
    std::vector<size_t> block_indices;
    for (const size_t i : chart.coordinates) block_indices.push_back(geometry().get_block_index(i));
    jacobians_.push_back({point, chart.basis, block_indices, form,
                          form.size() > 0 ? compute_relative_error(form) : form});
  }
}

Secant FieldSamples::make_secant(const Vector& start, const Vector& end) const {
  return {start, end, descent_(start) - descent_(end),
          kRoundingSafetyFactor *
              (descent_.compute_rounding_error(start) + descent_.compute_rounding_error(end))};
}

// Keeps the half in which the change of ω differs more from the trapezoid rule on Dω.
Secant FieldSamples::bracket_discontinuity(Vector start, Vector end) const {
  Linearization start_model = descent_.linearize(start);
  Linearization end_model = descent_.linearize(end);
  for (int iteration = 0; iteration < kBisectionCount; ++iteration) {
    const Vector half_step = (end - start) / 2;
    const auto compute_defect = [&](const Linearization& a, const Linearization& b) {
      return (b.value - a.value - (a.jacobian + b.jacobian) * half_step / 2).norm();
    };
    const Vector midpoint = geometry().project_point(start + half_step);
    Linearization model = descent_.linearize(midpoint);
    if (!model.value.allFinite() || !model.jacobian.allFinite()) break;
    const bool keeps_start = compute_defect(start_model, model) > compute_defect(model, end_model);
    (keeps_start ? end : start) = midpoint;
    (keeps_start ? end_model : start_model) = std::move(model);
  }
  return make_secant(start, end);
}

Matrix FieldSamples::compute_full_error(const JacobianSample& sample) {
  const SymbolicGame& game = instance_.game;
  if (!jacobian_error_) {
    jacobian_error_.emplace(std::vector{game.point},
                            std::vector{build_rounding_error(jacobian(game.field, game.point))});
  }
  Vector errors = (*jacobian_error_)(geometry().shift_to_interior(sample.point));
  errors = errors.array().isFinite().select(kRoundingSafetyFactor * errors, 0);
  const Matrix basis = sample.basis.cwiseAbs();
  const int64_t size = sample.point.size();
  return sample.error + basis.transpose() * to_matrix(size, size, as_span(errors)) * basis;
}

}  // namespace gradplay
