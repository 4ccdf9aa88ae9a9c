#include "analysis/game/equilibrium_analysis.h"

#include <algorithm>

#include "analysis/equilibria/finite_points.h"
#include "model/game/experiment.h"

namespace gradplay {
namespace {

std::optional<GameAnalysis> analyze_equilibria(const GameInstance& instance) {
  std::optional<PointSearchResult> points = search_nash_equilibria(instance);
  if (!points) return std::nullopt;
  return GameAnalysis{.instance = instance, .points = std::move(*points)};
}

}  // namespace

bool has_only_finite_players(const Experiment& experiment) {
  return std::ranges::all_of(experiment.players, &Player::is_finite);
}

GameAnalysis analyze_game_or_equilibria(const GameInstance& instance, bool is_equilibria_only) {
  if (is_equilibria_only) {
    if (auto analysis = analyze_equilibria(instance)) return std::move(*analysis);
    throw InputError(
        "--equilibria-only requires a game without `domain` in which every player has `actions` "
        "and a finite cost or payoff; omit the option");
  }
  try {
    return analyze_game(instance);
  } catch (const InputError&) {
    if (auto analysis = analyze_equilibria(instance)) return std::move(*analysis);
    throw;
  }
}

bool has_only_equilibria(const GameAnalysis& analysis) {
  return analysis.points.finite_summary && analysis.points.finite_summary->is_equilibria_only;
}

}  // namespace gradplay
