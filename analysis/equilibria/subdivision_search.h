// Turns the enclosures from interval subdivision into a list of critical points.
#pragma once

#include "analysis/equilibria/critical_points.h"
#include "analysis/equilibria/point_enclosures.h"
#include "analysis/equilibria/root_collector.h"

namespace gradplay {

// Decides whether a point is critical, including on a kink or where a slope is infinite.
using CriticalityTest = std::function<bool(const Vector& point)>;

// In both functions the game has no finite players, and `collector` holds the roots of `descent`
// that multistart has found.

// Returns nullopt if the game is too large or its costs contain draws. Notes in `search_result` a
// work limit that was reached unexpectedly.
std::optional<PointEnclosures> run_subdivision(const GameInstance& instance,
                                               const VectorField& descent,
                                               const RootCollector& collector,
                                               PointSearchResult& search_result);

// Returns the critical points. `collector` supplies the continua, the points outside the box and
// those in large unresolved regions. Sets the method and the completeness of `search_result`, and
// adds notes.
std::vector<RootSet> list_enclosed_points(const GameInstance& instance, const VectorField& descent,
                                          const PointEnclosures& enclosures,
                                          const CriticalityTest& is_critical,
                                          RootCollector& collector,
                                          PointSearchResult& search_result);

}  // namespace gradplay
