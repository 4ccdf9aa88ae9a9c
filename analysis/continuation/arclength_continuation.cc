#include "analysis/continuation/arclength_continuation.h"

#include <algorithm>

namespace gradplay {
namespace {

constexpr size_t kHistoryLength = 3;
constexpr double kMaxCornerStepSize = 1e-4;  // only a step this short may pass a corner
// These three are in multiples of the step length.
constexpr double kMinProgress = 1e-3;
constexpr double kMaxCorrection = 0.3;
constexpr double kMaxCornerDistance = 100;
// An unsolved sign change is accepted below this multiple of the minimum step size.
constexpr double kUnsolvedStepFactor = 10;

}  // namespace

CurveTracer::CurveTracer(SolutionCurve& curve, const OperationBudget& budget, StepLimits limits,
                         std::vector<CurvePoint> history)
    : curve_(curve),
      budget_(budget),
      limits_(limits),
      history_(std::move(history)),
      step_size_(limits.max_step_size / 4) {}

bool CurveTracer::is_step_acceptable(const CurvePoint& end, const Vector& prediction,
                                     double length) const {
  const CurvePoint& start = point();
  const auto compute_distance = [&](const Vector& other) {
    return compute_relative_norm(curve_.compute_difference(end.position, other), start.scales);
  };
  const double distance = compute_distance(start.position);
  if (!end.is_regular || !end.tangent.allFinite() || !(distance > kMinProgress * length)) {
    return false;
  }
  const bool may_have_corner = end.active_set != start.active_set || !curve_.is_smooth();
  if (may_have_corner && step_size_ < kMaxCornerStepSize) {
    return distance < kMaxCornerDistance * length;
  }
  // A correction towards `start` is allowed, since the end of the param range truncates a step.
  const Vector chord = curve_.compute_difference(end.position, start.position);
  const bool is_truncated =
      distance < length &&
      compute_cosine(chord, start.tangent, start.scales) > limits_.min_tangent_cosine;
  return compute_cosine(end.tangent, start.tangent, start.scales) > limits_.min_tangent_cosine &&
         (is_truncated || compute_distance(prediction) < kMaxCorrection * length);
}

std::optional<SegmentEvents> CurveTracer::take_step(double step_factor) {
  for (; step_size_ > limits_.min_step_size && !budget_.is_exhausted(); step_size_ /= 2) {
    const double length = step_size_ * step_factor;
    const Vector prediction = point().position + length * point().tangent;
    std::optional<CurvePoint> end = curve_.correct_point(prediction, point().tangent);
    if (!end || !is_step_acceptable(*end, prediction, length)) continue;
    // After a corner, only the chord determines the orientation.
    const Vector chord = curve_.compute_difference(end->position, point().position);
    if (compute_cosine(end->tangent, chord, end->scales) < 0) end->tangent = -end->tangent;
    end->cache_modes();
    SegmentEvents events = solve_segment_events(curve_, history_, *end);
    if (!events.is_complete && step_size_ > kUnsolvedStepFactor * limits_.min_step_size) continue;

    if (history_.size() == kHistoryLength) history_.erase(history_.begin());
    history_.push_back(std::move(*end));
    step_size_ = std::min(1.5 * step_size_, limits_.max_step_size);
    return events;
  }
  return std::nullopt;
}

CurvePoint reverse_tangent(CurvePoint point) {
  point.tangent = -point.tangent;
  return point;
}

}  // namespace gradplay
