#include "analysis/equilibria/unilateral_deviations.h"

#include <algorithm>

#include "analysis/field/point_sampler.h"
#include "formula/ir/ops.h"
#include "formula/passes/expression_properties.h"

namespace gradplay {
namespace {

constexpr size_t kReplySampleCount = 192;
constexpr int kDescentSteps = 40;
constexpr double kDistanceScale = 0.05;  // in box widths

Vector replace_action(Vector point, const ConstraintGeometry::BlockGeometry& block,
                      const Vector& source) {
  block.get_segment(point) = block.get_segment(source);
  return point;
}

}  // namespace

DeviationSearch::DeviationSearch(const SymbolicGame& game, const VectorField& descent)
    : descent_(descent),
      costs_({game.point}, {mask_outside_domain(game, game.costs)}),
      rounding_error_({game.point}, {build_rounding_error(game.costs)}),
      global_search_(game) {}

double DeviationSearch::compute_gain_threshold(const Vector& point, const Vector& deviated_point,
                                               size_t block_index,
                                               const Vector& gradient_error) const {
  const double rounding_error =
      rounding_error_(point)[block_index] + rounding_error_(deviated_point)[block_index];
  return 10 * (rounding_error +
               gradient_error.dot(
                   descent_.geometry().compute_difference(deviated_point, point).cwiseAbs()));
}

Vector DeviationSearch::minimize_cost(Vector point, size_t block_index) const {
  const ConstraintGeometry& geometry = descent_.geometry();
  const ConstraintGeometry::BlockGeometry& block = geometry.blocks()[block_index];
  double step_size = kDistanceScale;
  double min_cost = evaluate_cost(point, block_index);
  for (int step = 0; step < kDescentSteps; ++step) {
    const Vector descent_direction =
        replace_action(Vector::Zero(point.size()), block, descent_(point));
    Vector candidate = point + step_size /
                                   compute_relative_norm(descent_direction, geometry.widths()) *
                                   descent_direction;
    for (size_t i = block.begin; i < block.end; ++i) {
      if (block.kind == ActionSpace::Kind::kCircle) break;
      candidate[i] = std::clamp(candidate[i], std::min(geometry.box().low[i], point[i]),
                                std::max(geometry.box().high[i], point[i]));
    }
    candidate = replace_action(point, block, geometry.project_point(candidate));
    const double candidate_cost = evaluate_cost(candidate, block_index);
    step_size *= candidate_cost < min_cost ? 1.5 : 0.4;
    if (candidate_cost < min_cost) {
      min_cost = candidate_cost;
      point = candidate;
    }
  }
  return point;
}

std::optional<BetterReply> DeviationSearch::find_better_reply(const Vector& point,
                                                              size_t block_index,
                                                              const Vector& gradient_error) const {
  const ConstraintGeometry& geometry = descent_.geometry();
  const ConstraintGeometry::BlockGeometry& block = geometry.blocks()[block_index];
  const size_t player_count = geometry.blocks().size();
  const size_t sample_count =
      std::max<size_t>(16, kReplySampleCount / std::max<size_t>(1, player_count / 4));

  PointSampler sampler(geometry);
  std::vector<Vector> samples;
  Matrix batch(sample_count, point.size());
  for (size_t k = 0; k < sample_count; ++k) {
    const Vector source = k % 4 == 0   ? sampler.sample_near(point)
                          : k % 4 == 1 ? sampler.sample_on_face()
                                       : sampler.sample_uniform();
    samples.push_back(replace_action(point, block, source));
    batch.row(k) = samples.back();
  }
  const Vector costs = costs_(to_flat_vector(batch));

  // Also descend from distant samples, which may cost more than `point` but lead to a lower
  // minimum.
  std::vector<Vector> starts;
  for (const double min_distance : {0.0, kDistanceScale, 4 * kDistanceScale}) {
    std::optional<size_t> best_index;
    for (size_t k = 0; k < sample_count; ++k) {
      const double sample_cost = costs[k * player_count + block_index];
      if (!std::isfinite(sample_cost) ||
          geometry.compute_distance(samples[k], point) < min_distance) {
        continue;
      }
      if (geometry.box().is_user_defined && geometry.compute_box_distance(samples[k]) > 1e-9) {
        continue;
      }
      if (!best_index || sample_cost < costs[*best_index * player_count + block_index]) {
        best_index = k;
      }
    }
    if (best_index) starts.push_back(samples[*best_index]);
  }
  if (auto start = global_search_.find_reply(geometry, point, block_index)) {
    starts.push_back(std::move(*start));
  }
  std::optional<BetterReply> best_reply;
  for (const Vector& start : starts) {
    const Vector reply = minimize_cost(start, block_index);
    const double gain = evaluate_cost(point, block_index) - evaluate_cost(reply, block_index);
    if (gain > compute_gain_threshold(point, reply, block_index, gradient_error) &&
        (!best_reply || gain > best_reply->gain)) {
      best_reply = BetterReply{block_index, block.get_segment(reply), gain};
    }
  }
  return best_reply;
}

}  // namespace gradplay
