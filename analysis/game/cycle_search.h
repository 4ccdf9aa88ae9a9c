// Searches for stable and unstable periodic orbits of the mean dynamics. Coarse orbits that nearly
// close are refined by the shooting method or by collocation. The work is bounded, so the result
// may be incomplete.
#pragma once

#include "analysis/equilibria/critical_points.h"

namespace gradplay {

inline constexpr size_t kOrbitPointCount = 240;

struct Cycle {
  Vector point;
  double period = 0;
  std::vector<Complex> multipliers;  // Floquet multipliers except the trivial 1, largest first
  TestResult stability_test;         // measures the largest modulus minus 1
  bool is_hyperbolic = false;
  std::vector<Vector> orbit;  // one period from `point`, at equal time intervals
};

inline constexpr size_t kMaxCycleCoordinates = 40;

enum class CycleSearchNote : uint8_t {
  kNoMeanDynamics,
  kTooManyCoordinates,
  kSampleDependentCycle,  // the costs contain draws, and other samples do not confirm a cycle
};

struct CycleSearchResult {
  std::vector<Cycle> cycles;  // isolated periodic orbits (limit cycles)
  // A closed orbit with a second multiplier 1, if any was found. It represents a family of such
  // orbits.
  std::optional<Cycle> neutral_orbit;
  int start_count = 0;
  std::optional<CycleSearchNote> note;
};

// Searches from samples of the search box, from instance.starts, and from near the rest `points`.
CycleSearchResult find_cycles(const GameInstance& instance, const CriticalPointAnalyzer& analyzer,
                              const std::vector<CriticalPoint>& points);

}  // namespace gradplay
