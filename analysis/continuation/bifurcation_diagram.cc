#include "analysis/continuation/bifurcation_diagram.h"

#include <algorithm>

namespace gradplay {

std::string to_string(BifurcationKind kind) {
  constexpr const char* kNames[] = {
      "fold",     "branch", "hopf",           "neimark-sacker",   "flip",
      "boundary", "jump",   "fold-of-cycles", "branch-of-cycles", "homoclinic"};
  return kNames[static_cast<size_t>(kind)];
}

void BifurcationDiagram::add_note(DiagramNote note) {
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
}

bool is_same_cycle_bifurcation(const Bifurcation& a, const Bifurcation& b,
                               const ParameterRange& param_range) {
  // Both are above the error of a homoclinic limit and of a fold in a canard explosion.
  constexpr double kValueTolerance = 1e-5;
  constexpr double kPeriodTolerance = 0.01;
  return a.kind == b.kind && std::abs(a.value - b.value) < kValueTolerance * param_range.width() &&
         (a.period == b.period || std::abs(a.period / b.period - 1) < kPeriodTolerance);
}

std::vector<Bifurcation> list_secondary_bifurcations(const BifurcationDiagram& diagram,
                                                     TimeDomain time_domain) {
  const std::vector<Bifurcation>& primary_events =
      time_domain == TimeDomain::kFlow ? diagram.bifurcations : diagram.map_bifurcations;
  std::vector<Bifurcation> events;
  for (const CycleBranch& branch : diagram.cycle_branches) {
    if (branch.time_domain != time_domain) continue;
    for (const Bifurcation& event : branch.bifurcations) {
      const auto is_duplicate = [&](const Bifurcation& other) {
        return is_same_cycle_bifurcation(event, other, diagram.param_range);
      };
      if (std::ranges::none_of(primary_events, is_duplicate) &&
          std::ranges::none_of(events, is_duplicate)) {
        events.push_back(event);
      }
    }
  }
  std::ranges::stable_sort(events, {}, &Bifurcation::value);
  return events;
}

}  // namespace gradplay
