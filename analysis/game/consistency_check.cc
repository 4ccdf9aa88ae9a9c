#include "analysis/game/consistency_check.h"

#include <algorithm>

#include "analysis/claims/symbolic_field.h"
#include "analysis/equilibria/local_linearization.h"
#include "analysis/numerics/eigenvalue_bounds.h"
#include "formula/passes/expression_properties.h"

namespace gradplay {
namespace {

constexpr double kMaxIndexOperations = 1e7;  // in cubes of the dimension, over all points
constexpr double kNearDistance = 1e-6;       // in box widths; the accuracy of a degenerate point

// Returns the sign of det Dω on the face of a regular critical point, and 0 at any other.
int compute_index(const VectorField& descent, const CriticalPoint& point) {
  const LocalLinearization model(descent, point.point);
  if (point.continuum_dimension > 0 || !model.is_fixed_point() || !model.is_smooth ||
      model.count_weakly_active() > 0) {
    return 0;
  }
  const Spectrum spectrum = compute_spectrum(model.jacobian, model.jacobian_error);
  int index = 1;
  for (size_t k = 0; k < spectrum.values.size(); ++k) {
    if (!(std::abs(spectrum.values[k]) > spectrum.margins[k])) return 0;
    // A conjugate pair has a positive product, and changes the sign twice or not at all.
    if (spectrum.values[k].real() > 0) index = -index;
  }
  return index;
}

// The indices of a continuous field's critical points on a compact convex set sum to 1, if all are
// regular. In particular, a non-degenerate finite game has an odd number of equilibria.
bool violates_index_theorem(const GameAnalysis& analysis) {
  const GameInstance& instance = analysis.instance;
  const ConstraintGeometry geometry(instance);
  const auto is_excluded = [](const ActionBlock& block) {
    return block.is_fixed || block.space.kind == ActionSpace::Kind::kCircle ||
           block.space.kind == ActionSpace::Kind::kSphere;
  };
  const double operation_count =
      std::pow(instance.size(), 3) * static_cast<double>(analysis.points.points.size());
  if (!analysis.points.is_complete || instance.game.domain ||
      operation_count > kMaxIndexOperations ||
      enclose_space(geometry) != enclose_search_box(geometry) ||
      std::ranges::any_of(instance.game.blocks, is_excluded) ||
      !compute_polynomial_degree(instance.game.field)) {
    return false;
  }
  const VectorField descent(instance, build_descent_field(instance.game));
  int index_sum = 0;
  for (const CriticalPoint& point : analysis.points.points) {
    if (!point.is_critical) continue;
    const int index = compute_index(descent, point);
    if (index == 0) return false;
    index_sum += index;
  }
  return index_sum != 1;
}

// A strictly monotone field has at most one critical point, however it is weighted.
bool violates_uniqueness(const GameAnalysis& analysis) {
  if (!analysis.properties.is_strict_under_weights || analysis.instance.make_resampled) {
    return false;
  }
  const ConstraintGeometry geometry(analysis.instance);
  const auto is_verified = [&](const CriticalPoint& point) {
    return point.is_critical && point.nash_test.passed == true &&
           geometry.compute_box_distance(point.point) == 0;
  };
  return std::ranges::count_if(analysis.points.points, is_verified) > 1;
}

bool has_nearby_better_reply(const GameInstance& instance, const CriticalPoint& point) {
  if (point.nash_test.passed != true || !point.better_reply) return false;
  const ActionBlock& block = instance.game.blocks[point.better_reply->block_index];
  Vector deviation = point.point;
  deviation.segment(block.offset, block.size) = point.better_reply->action;
  return ConstraintGeometry(instance).compute_distance(deviation, point.point) < kNearDistance;
}

}  // namespace

void withdraw_inconsistent_claims(GameAnalysis& analysis) {
  if (violates_index_theorem(analysis)) {
    analysis.points.is_complete = false;
    analysis.inconsistencies.push_back(Inconsistency::kIndexSum);
  }
  if (violates_uniqueness(analysis)) {
    analysis.properties.is_strict_under_weights = false;
    if (analysis.properties.strictly_monotone.is_true()) {
      analysis.properties.strictly_monotone = {ClaimReason::kContradiction};
    }
    analysis.inconsistencies.push_back(Inconsistency::kSeveralEquilibria);
  }
  for (CriticalPoint& point : analysis.points.points) {
    if (!has_nearby_better_reply(analysis.instance, point)) continue;
    point.nash_test.passed.reset();
    analysis.inconsistencies.push_back(Inconsistency::kNearbyBetterReply);
  }
}

}  // namespace gradplay
