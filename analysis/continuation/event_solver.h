// The verifier of bifurcations. Between two points of a curve it finds each test function that
// changes sign, and solves the defining system: the equations of the curve, and the test function
// equal to 0. A sign change without a solution yields no event.
#pragma once

#include <span>

#include "analysis/continuation/solution_curve.h"

namespace gradplay {

struct SegmentEvents {
  std::vector<CurveEvent> events;
  // False if a sign change was not solved. A shorter step may resolve it, since the end points may
  // lie on different curves that pass close to each other.
  bool is_complete = true;
};

// Returns the events between history.back() and `end`, whose modes must be cached. Where a test
// function is within its margin at history.back(), its bracket starts earlier in `history`.
SegmentEvents solve_segment_events(SolutionCurve& curve, std::span<const CurvePoint> history,
                                   const CurvePoint& end);

}  // namespace gradplay
