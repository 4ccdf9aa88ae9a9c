// Splits a continuum of points of a finite game into parts on which the verdicts are constant.
#pragma once

#include <functional>

#include "analysis/equilibria/critical_points.h"
#include "analysis/finite/equilibrium_set.h"

namespace gradplay {

struct ProfileVerdict {
  bool is_nash = false;
  std::optional<Stability> stability;  // empty unless the profile is a rest point

  bool operator==(const ProfileVerdict&) const = default;
};

// A line segment is split at the points where the verdict changes, which are located by bisection.
// The samples of a non-convex set are partitioned by their verdicts. Any other set is not split.
std::vector<finite::EquilibriumSet> split_by_verdict(
    const finite::EquilibriumSet& set,
    const std::function<ProfileVerdict(const Vector&)>& compute_verdict);

// Returns the centroid of the points of a convex set, and otherwise the point nearest to it.
Vector select_representative(const finite::EquilibriumSet& set);

}  // namespace gradplay
