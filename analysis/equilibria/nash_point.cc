#include "analysis/equilibria/nash_point.h"

#include <algorithm>
#include <utility>

#include "analysis/equilibria/nash_best_reply.h"
#include "analysis/equilibria/nash_newton.h"
#include "analysis/numerics/deterministic_rng.h"

namespace gradplay {
namespace {

// The fractions of the uncertainty within which bounds and kinks are tried as active.
constexpr double kSnapFractions[] = {1, 1.0 / 8, 1.0 / 64, 1.0 / 4096};
// The step factors of sign descent, after a step that keeps or reverses the sign of the gradient.
constexpr double kStepGrowth = 1.2, kStepShrinkage = 0.5;
constexpr int kMaxSignSteps = 200;
// The error that remains after sign descent, in multiples of the point's precision.
constexpr double kSignDescentError = 100;
constexpr int kCornerCount = 8;  // the samples of the gradient in the uncertainty box

class PointVerifier {
 public:
  PointVerifier(GameEvaluator& evaluator, const Vector& point, const Vector& uncertainty)
      : evaluator_(evaluator),
        geometry_(evaluator.geometry()),
        point_(geometry_.project_point(point)),
        precision_(compute_point_precision(geometry_, point_)),
        radii_(uncertainty + precision_) {}

  // Tries Newton's method from the point, from the faces near it, and after sign descent.
  NashVerdict verify() {
    const FirstOrderModel start = snap_to_face(evaluator_, point_, precision_);
    if (try_newton(start, false)) return verdict_;
    Vector previous_point = start.point();
    for (const double fraction : kSnapFractions) {
      if (evaluator_.is_budget_exhausted()) break;
      const FirstOrderModel model =
          snap_to_face(evaluator_, point_, precision_.cwiseMax(fraction * radii_));
      if (model.point() == start.point()) break;
      if (std::exchange(previous_point, model.point()) == model.point()) continue;
      if (try_newton(model, true)) return verdict_;
    }

    if (!evaluator_.functions().is_smooth()) {
      // Norms and fractional powers usually have their cusps at 0.
      const Vector sparse_point =
          geometry_.project_point((point_.array().abs() <= radii_.array()).select(0, point_));
      if (sparse_point != start.point() &&
          try_newton(snap_to_face(evaluator_, sparse_point, precision_), false)) {
        return verdict_;
      }
    }
    // A cost may also have its minimum at a jump, where the gradient does not change sign.
    if (!start.find_nearby_switches(precision_).empty() && try_probe(start, precision_)) {
      return verdict_;
    }
    if (has_persistent_descent(start)) return reject_point(start);

    const Vector error = kSignDescentError * precision_;
    const FirstOrderModel model = snap_to_face(evaluator_, descend_by_signs(), error);
    if (try_newton(model, false) || try_probe(model, error)) return verdict_;
    if (!verdict_.nash_test.metric_name.empty()) return {point_, false, verdict_.nash_test};
    if (has_distant_root_ && evaluator_.functions().is_smooth()) return reject_point(start);
    return {point_,
            false,
            {std::nullopt, evaluator_.is_budget_exhausted()
                               ? "the test exceeds its work limit"
                               : "no critical point was found within the point's uncertainty"}};
  }

 private:
  bool is_near(const Vector& point) const {
    return compute_relative_norm(geometry_.compute_difference(point, point_),
                                 radii_ + precision_) <= 1;
  }

  NashVerdict reject_point(const FirstOrderModel& start) const {
    TestResult test = report_first_order_failure(start);
    if (test.passed == true) test = {std::nullopt, "the gradient has a kink or is not finite"};
    return {point_, false, std::move(test)};
  }

  // These two return whether they found a critical point, whose verdict is then `verdict_`.
  bool try_newton(const FirstOrderModel& start, bool is_face_fixed) {
    const std::optional<FirstOrderModel> root = solve_first_order(evaluator_, start, is_face_fixed);
    if (!root) return false;
    if (!is_near(root->point())) {
      has_distant_root_ = true;
      return false;
    }
    if (!evaluator_.evaluate_costs(root->point()).is_in_domain) return false;
    BestReplyVerdict result = test_best_replies(evaluator_, *root);
    verdict_ = {root->point(), result.is_critical, std::move(result.nash_test)};
    return verdict_.is_critical;
  }

  bool try_probe(const FirstOrderModel& model, const Vector& location_error) {
    if (evaluator_.functions().is_smooth() || evaluator_.is_budget_exhausted() ||
        !is_near(model.point()) || !evaluator_.evaluate_costs(model.point()).is_in_domain) {
      return false;
    }
    BestReplyVerdict result = test_best_replies(evaluator_, model, location_error);
    if (result.is_critical) verdict_ = {model.point(), true, std::move(result.nash_test)};
    return result.is_critical;
  }

  // Returns whether some block has a direction that stays feasible throughout the uncertainty box,
  // and in which its cost falls throughout the box to first order, and at all sampled corners.
  // No point of the box is then critical.
  bool has_persistent_descent(const FirstOrderModel& start) {
    const size_t size = geometry_.size();
    const Vector gradient = evaluator_.evaluate_gradient({point_}).gradient;
    Vector direction = Vector::Zero(size);
    for (const ConstraintGeometry::BlockGeometry& block : geometry_.blocks()) {
      set_descent_direction(block, start.sample.gradient, direction);
    }
    std::vector<char> is_descending(geometry_.blocks().size(), 1);
    const Vector linear_change = start.jacobian.bound_change(
        concatenate(radii_, Vector::Zero(start.location.weights.size())));
    DeterministicRng rng;
    for (int corner = 0; corner < kCornerCount; ++corner) {
      Vector offset = radii_;
      for (size_t i = 0; i < size; ++i) {
        offset[i] *= corner == 0 ? std::copysign(1, direction[i]) : rng.draw_sign();
      }
      const Vector corner_gradient =
          evaluator_.evaluate_gradient({geometry_.project_point(point_ + offset)}).gradient;
      for (size_t b = 0; b < is_descending.size(); ++b) {
        double slope = 0, corner_slope = 0, slope_change = 0, error = 0;
        for (size_t i = geometry_.blocks()[b].begin; i < geometry_.blocks()[b].end; ++i) {
          if (direction[i] == 0) continue;
          slope += gradient[i] * direction[i];
          corner_slope += corner_gradient[i] * direction[i];
          slope_change += linear_change[i] * std::abs(direction[i]);
          error += start.sample.rounding_error[i] * std::abs(direction[i]);
        }
        is_descending[b] &=
            slope < -slope_change && corner_slope < (std::isinf(slope) ? 0 : slope / 2) - error;
      }
    }
    return std::ranges::count(is_descending, 1) > 0;
  }

  // Chooses a direction that no constraint within the uncertainty blocks.
  void set_descent_direction(const ConstraintGeometry::BlockGeometry& block, const Vector& gradient,
                             Vector& direction) const {
    const bool is_limited =
        (block.has_sum_constraint() || block.has_norm_constraint()) &&
        (block.has_equality_constraint() ||
         block.size - block.compute_extent(point_) <= block.compute_extent(radii_));
    size_t best = block.begin;
    std::optional<size_t> worst;
    for (size_t i = block.begin; i < block.end; ++i) {
      const bool can_decrease = point_[i] - geometry_.low()[i] > radii_[i];
      const bool can_increase = geometry_.high()[i] - point_[i] > radii_[i];
      if (gradient[i] > 0 ? can_decrease : can_increase) direction[i] = -gradient[i];
      if (gradient[i] < gradient[best]) best = i;
      if (can_decrease && (!worst || gradient[i] > gradient[*worst])) worst = i;
    }
    if (is_limited && block.has_norm_constraint()) {
      const Vector normal = block.get_segment(point_).normalized();
      const double radial_speed = block.get_segment(direction).dot(normal);
      if (block.has_equality_constraint() || radial_speed > 0) {
        block.get_segment(direction) -= radial_speed * normal;
      }
    } else if (is_limited) {
      block.get_segment(direction).setZero();
      if (!worst) return;
      direction[*worst] = -1;
      if (block.has_equality_constraint() || gradient[best] < 0) direction[best] += 1;
    }
  }

  // Follows the signs of the gradient with a step for each coordinate (Rprop). Unlike Newton's
  // method, it converges to cusps and among densely spaced kinks.
  Vector descend_by_signs() {
    Vector point = point_;
    Vector steps = radii_ / 4;
    Vector previous_signs = Vector::Zero(point.size());
    for (int step = 0; step < kMaxSignSteps && !evaluator_.is_budget_exhausted(); ++step) {
      const Vector gradient = project_to_face(geometry_, geometry_.make_empty_active_set(), point,
                                              evaluator_.evaluate_gradient({point}).gradient);
      Vector next_point = point;
      for (int64_t i = 0; i < point.size(); ++i) {
        const double sign = (gradient[i] > 0) - (gradient[i] < 0);
        const double agreement = sign * previous_signs[i];
        const double factor = agreement > 0 ? kStepGrowth : agreement < 0 ? kStepShrinkage : 1;
        steps[i] = std::min(factor * steps[i], radii_[i]);
        previous_signs[i] = agreement < 0 ? 0 : sign;
        next_point[i] -= sign * steps[i];
      }
      next_point = geometry_.project_point(std::move(next_point));
      const double change = compute_relative_norm(next_point - point, precision_);
      point = std::move(next_point);
      if (!(change > 1)) break;
    }
    return point;
  }

  GameEvaluator& evaluator_;
  const ConstraintGeometry& geometry_;
  const Vector point_, precision_, radii_;
  NashVerdict verdict_;
  bool has_distant_root_ = false;  // Newton's method converged outside the uncertainty box
};

}  // namespace

NashVerdict verify_nash_point(GameEvaluator& evaluator, const Vector& point,
                              const Vector& uncertainty) {
  if (!point.allFinite() || !uncertainty.allFinite()) {
    return {point, false, {std::nullopt, "the point or its uncertainty is not finite"}};
  }
  return PointVerifier(evaluator, point, uncertainty).verify();
}

}  // namespace gradplay
