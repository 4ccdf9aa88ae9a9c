#include "analysis/game/convergence_conditions.h"

#include <algorithm>

#include "analysis/claims/gradient_step_conditions.h"
#include "analysis/claims/noise_conditions.h"
#include "analysis/claims/sublevel_sets.h"
#include "model/game/experiment.h"

namespace gradplay {
namespace {

constexpr size_t kSitesPerCycle = 12;

// Returns the unstable rest points and points on the unstable cycles, or else `default_point`.
std::vector<ExcitationSite> list_excitation_sites(const GameAnalysis& analysis,
                                                  const Vector& default_point) {
  std::vector<ExcitationSite> sites;
  for (const CriticalPoint& point : analysis.points.points) {
    const bool is_unstable = point.flow && (point.flow->stability == Stability::kSaddle ||
                                            point.flow->stability == Stability::kUnstable);
    if (is_unstable) sites.push_back({point.point, point.sampling_error});
  }
  for (const Cycle& cycle : analysis.cycles.cycles) {
    if (cycle.stability_test.passed != false) continue;
    for (size_t k = 0; k < cycle.orbit.size(); k += 1 + cycle.orbit.size() / kSitesPerCycle) {
      sites.push_back({cycle.orbit[k]});
    }
  }
  if (sites.empty()) sites.push_back({default_point});
  return sites;
}

std::vector<ConvergenceCondition> check_noise(const Experiment& experiment,
                                              const GameAnalysis& analysis, int64_t cell_index,
                                              const StepScheduleProperties& schedule,
                                              SymbolicField* field) {
  const auto make_undecided = [](ClaimReason reason) {
    return std::vector<ConvergenceCondition>{
        {ConditionKind::kNoiseExcitesEveryDirection, {reason}}};
  };
  if (!experiment.network.link_configs.empty()) {
    return make_undecided(ClaimReason::kNoiseOverNetwork);
  }
  const GameInstance& instance = analysis.instance;
  // A rule without mean dynamics may make draws of its own.
  const std::optional<EstimateFormulas> formulas =
      instance.velocity ? build_estimate_formulas(experiment, instance, cell_index) : std::nullopt;
  if (!formulas) return make_undecided(ClaimReason::kNoiseFormulaUnavailable);
  try {
    NoiseModel model(instance, *formulas, schedule.learner_blocks);
    const Vector& default_point =
        instance.starts.empty() ? model.generic_point() : instance.starts[0];
    return check_noise_conditions(
        model, schedule, list_excitation_sites(analysis, default_point),
        [&] { return field != nullptr && prove_lipschitz_bound(*field, INFINITY); });
  } catch (const AlgebraError&) {
    return make_undecided(ClaimReason::kNoiseFormulaUnavailable);
  }
}

}  // namespace

std::vector<ConvergenceCondition> check_conditions(const Experiment& experiment,
                                                   const GameAnalysis& analysis,
                                                   int64_t cell_index) {
  const GameInstance& instance = analysis.instance;
  const StepScheduleProperties schedule = analyze_step_schedule(instance);
  if (schedule.learner_blocks.empty()) return {};
  const std::unique_ptr<SymbolicField> field = try_make_symbolic_field(instance);
  const auto point = std::ranges::find_if(analysis.points.points, &CriticalPoint::is_critical);
  const std::optional<Vector> critical_point =
      point != analysis.points.points.end() ? std::optional(point->point) : std::nullopt;

  std::vector<ConvergenceCondition> conditions = {
      {ConditionKind::kStepsBelowInverseLipschitz,
       test_lipschitz_condition(field.get(), analysis.properties.largest_slope, schedule)},
      {ConditionKind::kSpaceInvariant, test_space_invariance(instance, schedule)}};
  for (const auto& part :
       {check_sublevel_sets(instance, field.get(), analysis.properties, critical_point),
        check_step_conditions(schedule),
        check_noise(experiment, analysis, cell_index, schedule, field.get())}) {
    conditions.insert(conditions.end(), part.begin(), part.end());
  }
  return conditions;
}

}  // namespace gradplay
