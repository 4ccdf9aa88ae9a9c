// Multistart Newton search: selects deterministic start points in the search box and on its faces,
// and combines the resulting roots with those of interval subdivision. The number of starts is
// limited by the cost of a Newton step.
#pragma once

#include "analysis/equilibria/subdivision_search.h"

namespace gradplay {

// Calls `search_callback` with the arguments of find_root() for each start, and returns the number
// of starts.
int run_multistart(
    const GameInstance& instance, const VectorField& field,
    const std::function<void(const Vector& start, bool keep_active_set)>& search_callback);

// Returns the critical points, then the other rest points; with finite players, only rest points.
// The most central member of a continuum is first. Sets all of `search_result` except its points.
std::vector<RootSet> find_root_sets(const GameInstance& instance, const VectorField& descent,
                                    const VectorField& dynamics,
                                    const CriticalityTest& is_critical_point,
                                    PointSearchResult& search_result);

// Returns whether the fields differ by a constant positive factor in each element, as the descent
// field and the mean dynamics of gradient play do.
bool are_fields_proportional(const VectorField& first_field, const VectorField& second_field);

}  // namespace gradplay
