// Groups the boxes that subdivision leaves, and selects a point in a box.
#pragma once

#include "analysis/interval/interval.h"
#include "analysis/numerics/linear_algebra.h"

namespace gradplay {

// Sizes and gaps are maxima over the coordinates, each divided by its element of `scales`.
double compute_box_size(const IntervalBox& box, const Vector& scales);
double compute_box_gap(const IntervalBox& a, const IntervalBox& b, const Vector& scales);

// Returns the hulls of groups of boxes that touch or nearly touch. They cover all of `boxes`.
std::vector<IntervalBox> cluster_boxes(const std::vector<IntervalBox>& boxes, const Vector& scales);

// Returns the point of `box` with the fewest significant decimal digits. The exact position of a
// kink, a bound or a symmetric root is usually such a number.
Vector select_simplest_point(const IntervalBox& box);

}  // namespace gradplay
