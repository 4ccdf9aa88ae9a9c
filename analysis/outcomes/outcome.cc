#include "analysis/outcomes/outcome.h"

#include "analysis/verifiers/arrival.h"

namespace gradplay {

bool are_limits_equal(const Certificate& a, const Certificate& b, const AngleEmbedding& embedding,
                      const Vector& scale) {
  constexpr double kPointTolerance = 1e-6;
  constexpr double kPeriodTolerance = 1e-3;
  constexpr double kCycleTolerance = 2e-3;  // the samples of a cycle miss its extremes slightly
  constexpr double kSampleTolerance = 0.1;  // where a cycle is fast, its samples are far apart
  constexpr double kAperiodicTolerance = 0.25;
  if (a.kind != b.kind) return false;
  if (a.policies.size() > 0 || b.policies.size() > 0) {
    return a.policies.size() == b.policies.size() &&
           compute_max_norm(a.policies - b.policies) <= 0.01;
  }
  if (a.low.size() == 0 && b.low.size() == 0 && a.point.size() > 0 && b.point.size() > 0) {
    const Vector point = embedding.embed_actions(a.point);
    // A distant start must not merge two points, so the scale is limited by their magnitude.
    Vector tolerance = kPointTolerance * scale.cwiseMin(compute_max_norm(point)) + 1e-13 * scale;
    for (const Vector* uncertainty : {&a.uncertainty, &b.uncertainty}) {
      if (uncertainty->size() == 0) continue;
      tolerance.head(uncertainty->size()) += *uncertainty;
      tolerance.tail(embedding.angle_indices().size()) += (*uncertainty)(embedding.angle_indices());
    }
    return ((point - embedding.embed_actions(b.point)).array().abs() <= tolerance.array()).all();
  }
  if (a.low.size() == 0 || b.low.size() == 0) return true;
  if (std::abs(a.period / b.period - 1) > kPeriodTolerance) return false;
  const double tolerance = std::isnan(a.period) ? kAperiodicTolerance : kCycleTolerance;
  const Vector widths =
      a.high - a.low + 1e-3 * compute_relative_norm(a.high - a.low, scale) * scale;
  if (a.samples.size() > 0 &&
      compute_orbit_distance(a, embedding.embed_actions(b.point), widths) > kSampleTolerance) {
    return false;
  }
  return compute_relative_norm((a.low - b.low).cwiseAbs().cwiseMax((a.high - b.high).cwiseAbs()),
                               widths) <= tolerance;
}

std::pair<Vector, Vector> get_action_range(const RunAnalysis& analysis, const Outcome& outcome) {
  const AngleEmbedding embedding(analysis.blocks.back().offset + analysis.blocks.back().size,
                                 analysis.blocks);
  Vector low = outcome.low.head(embedding.coordinate_count());
  Vector high = outcome.high.head(embedding.coordinate_count());
  for (const size_t i : embedding.angle_indices()) low[i] = high[i] = NAN;
  return {low, high};
}

}  // namespace gradplay
