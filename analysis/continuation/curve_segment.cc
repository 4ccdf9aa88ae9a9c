#include "analysis/continuation/curve_segment.h"

#include <cmath>

namespace gradplay {
namespace {

constexpr int kMaxIterations = 40;
// A point whose tangent has a smaller cosine with the chord lies on another curve.
constexpr double kMinChordCosine = 0.9;
// Closer to a corner, a tangent may be unreliable and the corrector may fail.
constexpr double kCornerDistance = 1e-7;
constexpr double kMinSquaredSine = 1e-6;  // of the angle between tangents that can be intersected
constexpr double kCornerApproach = 0.99;  // the fraction of the distance to a corner in one step

// Returns the multiple of the tangent of `point` at which it is nearest to the tangent line of
// `other`, or nullopt if the lines are parallel.
std::optional<double> intersect_tangents(const SolutionCurve& curve, const CurvePoint& point,
                                         const CurvePoint& other) {
  const Vector tangent = point.tangent.cwiseQuotient(point.scales);
  const Vector other_tangent = other.tangent.cwiseQuotient(point.scales).normalized();
  const Vector normal = tangent - tangent.dot(other_tangent) * other_tangent;
  if (!(normal.squaredNorm() > kMinSquaredSine * tangent.squaredNorm())) return std::nullopt;
  const Vector chord = curve.compute_difference(other.position, point.position);
  return normal.dot(chord.cwiseQuotient(point.scales)) / normal.squaredNorm();
}

}  // namespace

CurveSegment::CurveSegment(SolutionCurve& curve, const CurvePoint& start, const CurvePoint& end)
    : curve_(curve),
      start_(start),
      chord_(curve.compute_difference(end.position, start.position)),
      start_slope_(chord_),
      end_slope_(chord_),
      is_smooth_(compute_cosine(start.tangent, end.tangent, start.scales) > kMinChordCosine &&
                 start.tight_constraints == end.tight_constraints) {
  if (!is_smooth_) return;
  const auto scale_to_chord = [&](const Vector& tangent) -> Vector {
    return tangent * chord_.cwiseQuotient(start.scales).norm() /
           tangent.cwiseQuotient(start.scales).norm();
  };
  start_slope_ = scale_to_chord(start.tangent);
  end_slope_ = scale_to_chord(end.tangent);
}

std::optional<CurvePoint> CurveSegment::solve_point(double s) const {
  const Vector prediction = start_.position + s * s * (3 - 2 * s) * chord_ +
                            s * (1 - s) * ((1 - s) * start_slope_ - s * end_slope_);
  std::optional<CurvePoint> point = curve_.correct_point(prediction, chord_);
  if (point && !(compute_relative_norm(curve_.compute_difference(point->position, prediction),
                                       start_.scales) < compute_length())) {
    point.reset();
  }
  return point;
}

bool CurveSegment::is_aligned(const CurvePoint& point) const {
  return !is_smooth_ || compute_cosine(point.tangent, chord_, start_.scales) > kMinChordCosine;
}

bool narrow_segment(SolutionCurve& curve, CurvePoint& lower, CurvePoint& upper,
                    const std::function<bool(const CurvePoint&)>& is_lower_side) {
  const auto compute_length = [&] { return CurveSegment(curve, lower, upper).compute_length(); };
  const auto replace_end = [&](std::optional<CurvePoint> point) {
    if (!point || !point->tangent.allFinite()) return;
    CurvePoint& end = is_lower_side(*point) ? lower : upper;
    if (compute_length() < kCornerDistance || !point->is_regular) {
      point->tangent = end.tangent;
    } else if (compute_cosine(point->tangent, end.tangent, end.scales) < 0) {
      point->tangent = -point->tangent;
    }
    end = std::move(*point);
  };
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const double length = compute_length();
    if (length < kMinSegmentLength) break;
    for (const auto& [end, other] : {std::pair(&lower, &upper), std::pair(&upper, &lower)}) {
      const std::optional<double> distance = intersect_tangents(curve, *end, *other);
      if (!distance || std::abs(*distance) > 1e3 * length) continue;
      replace_end(curve.correct_point(end->position + kCornerApproach * *distance * end->tangent,
                                      end->tangent));
    }
    if (compute_length() > length / 2) {
      replace_end(CurveSegment(curve, lower, upper).solve_point(0.5));
    }
    if (!(compute_length() < length)) break;
  }
  return compute_length() < 10 * kCornerDistance;
}

}  // namespace gradplay
