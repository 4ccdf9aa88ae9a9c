// Measures whether the noise-free dynamics return samples of noisy play directly to a point.
//
// Around a stable point of a linear system, the Mahalanobis distance of the stationary distribution
// never increases without noise. A sample whose distance does increase has started an excursion,
// and one whose distance remains is in another basin.
#pragma once

#include <span>

#include "analysis/dynamics/dynamical_system.h"

namespace gradplay {

struct AttractionQuery {
  std::vector<Vector> states;  // of the noise-free system, with equal clocks
  Vector point;                // embedded
  Vector negligible_distance;  // of each embedded coordinate
  double duration = 0;         // on the clock
  int64_t max_step_count = 0;
};

// Fractions of the samples, and the median share of a sample's distance that remains.
struct PointAttraction {
  double remaining_fraction = 0;
  double excursion_fraction = 0;
  double median_contraction = 0;
};

PointAttraction measure_attraction(const DynamicalSystem& system, const AttractionQuery& query);

}  // namespace gradplay
