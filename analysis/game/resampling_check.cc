#include "analysis/game/resampling_check.h"

#include <algorithm>

#include "analysis/equilibria/point_resampling.h"

namespace gradplay {
namespace {

// Returns the stability test of the cycle that passes nearest to `reference_point`.
TestResult get_nearest_cycle_stability(const Vector& reference_point,
                                       const CycleSearchResult& search) {
  TestResult test_result;
  double min_distance = INFINITY;
  for (const Cycle& cycle : search.cycles) {
    for (const Vector& point : cycle.orbit) {
      const double distance = compute_max_norm(point - reference_point);
      if (distance >= min_distance) continue;
      min_distance = distance;
      test_result = cycle.stability_test;
    }
  }
  return test_result;
}

}  // namespace

void validate_with_samples(CycleSearchResult& search,
                           const std::vector<CycleSearchResult>& resampled_results) {
  bool has_undecided_cycle = false;
  for (Cycle& cycle : search.cycles) {
    validate_test_result(cycle.stability_test, resampled_results,
                         [&](const CycleSearchResult& other) {
                           return get_nearest_cycle_stability(cycle.point, other);
                         });
    cycle.is_hyperbolic &= cycle.stability_test.passed.has_value();
    has_undecided_cycle |= !cycle.stability_test.passed;
  }
  if (has_undecided_cycle) search.note = CycleSearchNote::kSampleDependentCycle;
  if (!std::ranges::all_of(resampled_results,
                           [](const auto& other) { return other.neutral_orbit.has_value(); })) {
    search.neutral_orbit.reset();
  }
}

void validate_with_samples(BifurcationDiagram& diagram,
                           const std::vector<BifurcationDiagram>& resampled_results) {
  for (const auto event_list :
       {&BifurcationDiagram::bifurcations, &BifurcationDiagram::map_bifurcations}) {
    for (Bifurcation& event : diagram.*event_list) {
      for (const BifurcationDiagram& other : resampled_results) {
        double min_distance = INFINITY;
        for (const Bifurcation& other_event : other.*event_list) {
          if (other_event.kind == event.kind) {
            min_distance = std::min(min_distance, std::abs(other_event.value - event.value));
          }
        }
        // Differences below the precision of the solver are not sampling errors.
        const double precision = 1e-9 * (diagram.param_range.high - diagram.param_range.low);
        if (min_distance > precision) {
          event.sampling_error = std::max(event.sampling_error, min_distance);
        }
      }
    }
  }
}

}  // namespace gradplay
