// Finds points of a SolutionCurve between two known points. The arguments of a CurveSegment must
// outlive it.
#pragma once

#include "analysis/continuation/solution_curve.h"

namespace gradplay {

inline constexpr double kMinSegmentLength = 1e-10;  // in units of CurvePoint::scales

// Interpolates by a cubic, or linearly across a corner.
class CurveSegment {
 public:
  CurveSegment(SolutionCurve& curve, const CurvePoint& start, const CurvePoint& end);

  double compute_length() const { return compute_relative_norm(chord_, start_.scales); }
  // Returns the solution near the fraction `s` of the segment.
  std::optional<CurvePoint> solve_point(double s) const;
  // Returns false if the tangent of `point` shows that it lies on another curve.
  bool is_aligned(const CurvePoint& point) const;

 private:
  SolutionCurve& curve_;
  const CurvePoint& start_;
  Vector chord_, start_slope_, end_slope_;
  bool is_smooth_ = false;
};

// Narrows the segment from `lower` to `upper` around the point where `is_lower_side` becomes false,
// which may be a corner. Returns false if the two sides do not meet.
bool narrow_segment(SolutionCurve& curve, CurvePoint& lower, CurvePoint& upper,
                    const std::function<bool(const CurvePoint&)>& is_lower_side);

}  // namespace gradplay
