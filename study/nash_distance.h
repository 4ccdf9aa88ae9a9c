// The `distance` metric: the Euclidean distance from the joint action to the nearest Nash point.
//
// The distance to the listed points is exact only if the list is complete within that distance;
// otherwise it is an upper bound, and a note says so. Each replica's final action is refined to a
// nearby Nash point as well. Where a nearer Nash point is plausible, the distance is undecided and
// the curve has NaN.
#pragma once

#include <memory>
#include <vector>

#include "analysis/equilibria/critical_points.h"
#include "study/metric.h"

namespace gradplay {

struct NashPoints {
  std::vector<Vector> verified;
  std::vector<Vector> undecided;  // neither verified nor refuted
  bool has_continuum = false;     // among the verified points
  bool is_complete = false;       // within the search box; see PointSearchResult

  // Adds `point` to `verified` or `undecided`, unless it is known not to be a Nash point.
  void add_point(const CriticalPoint& point);
};

NashPoints search_nash_points(const Experiment& experiment);

// `experiment` must outlive the metric. An upper bound of at most `tolerance` is always reported.
MetricFunction make_nash_distance_metric(const Experiment& experiment,
                                         std::shared_ptr<const NashPoints> known_points,
                                         double tolerance);

}  // namespace gradplay
