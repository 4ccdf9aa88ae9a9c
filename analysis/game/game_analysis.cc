#include "analysis/game/game_analysis.h"

#include "analysis/equilibria/point_resampling.h"
#include "analysis/game/consistency_check.h"
#include "analysis/game/resampling_check.h"

namespace gradplay {
namespace {

TestResult test_hyperbolicity(const GameAnalysis& analysis) {
  if (analysis.cycles.neutral_orbit) return {false, "a closed orbit has a second multiplier 1"};
  for (const Cycle& cycle : analysis.cycles.cycles) {
    if (analysis.instance.make_resampled && !cycle.stability_test.passed) {
      return {std::nullopt, "the stability of a cycle is undecided"};
    }
    if (!cycle.is_hyperbolic) return {false, "a cycle has a multiplier on the unit circle"};
  }
  std::optional<TestResult> weakest_result;
  for (const CriticalPoint& point : analysis.points.points) {
    if (!point.flow) continue;
    const TestResult& test_result = point.flow->hyperbolicity_test;
    if (test_result.passed == false) return test_result;
    if (!weakest_result || !test_result.passed ||
        (weakest_result->passed &&
         !(std::abs(weakest_result->value) <= std::abs(test_result.value)))) {
      weakest_result = test_result;
    }
  }
  if (weakest_result) return *weakest_result;
  if (analysis.cycles.cycles.empty()) return {std::nullopt, "no rest point or cycle was found"};
  return {true, "no multiplier lies on the unit circle"};
}

void validate_cycles_by_resampling(GameAnalysis& analysis) {
  if (analysis.cycles.cycles.empty() && !analysis.cycles.neutral_orbit) return;
  std::vector<CycleSearchResult> resampled_searches;
  for (const GameInstance& resampled_instance : make_resampled_instances(analysis.instance)) {
    resampled_searches.push_back(find_cycles(
        resampled_instance, CriticalPointAnalyzer(resampled_instance), analysis.points.points));
  }
  validate_with_samples(analysis.cycles, resampled_searches);
}

}  // namespace

GameAnalysis analyze_game(const GameInstance& instance) {
  check_coordinate_limit(instance);
  GameAnalysis analysis{instance};
  // The minimax test concerns the leader's cost, so it needs no proof that the game is zero-sum.
  const bool is_zero_sum = instance.game.blocks.size() == 2 &&
                           refute_zero_sum(instance).basis == EvidenceBasis::kSampled;
  const CriticalPointAnalyzer point_analyzer(instance, true);
  analysis.points = point_analyzer.search_points(is_zero_sum);
  analysis.cycles = find_cycles(instance, point_analyzer, analysis.points.points);
  std::vector<Vector> point_coordinates;
  for (const CriticalPoint& point : analysis.points.points) {
    point_coordinates.push_back(point.point);
  }
  analysis.properties = classify_game(instance, point_coordinates);
  if (instance.make_resampled) validate_cycles_by_resampling(analysis);
  analysis.hyperbolicity_test = test_hyperbolicity(analysis);
  withdraw_inconsistent_claims(analysis);
  return analysis;
}

}  // namespace gradplay
