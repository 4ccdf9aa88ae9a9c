// Verifies that sample paths of a noisy system have one stationary distribution.
#pragma once

#include <span>

#include "analysis/verifiers/certificate.h"
#include "analysis/verifiers/tolerances.h"

namespace gradplay {

// Each path has the same number of rows, which are embedded points in order of time. The test is
// the rank-normalised split R-hat of Vehtari et al. (2021): both halves of every path must cover
// the same distribution. The certificate's mean and spread are those of the embedded coordinates.
Certificate verify_stationary_distribution(std::span<const Matrix> paths,
                                           const Tolerances& tolerances);

// Returns the largest ratio, over the coordinates, of the root mean square distance from `point` to
// the median distance. It is large if excursions are rare and far.
double measure_tail_weight(std::span<const Matrix> paths, const Vector& point);

double compute_median(std::vector<double> values);  // ignoring NaNs

}  // namespace gradplay
