#include "analysis/finite/nash_search.h"

#include <algorithm>
#include <map>

#include "analysis/finite/logit_homotopy.h"
#include "analysis/finite/pivoting_methods.h"
#include "analysis/finite/pure_equilibria.h"
#include "analysis/finite/support_enumeration.h"
#include "analysis/finite/vertex_enumeration.h"

namespace gradplay::finite {
namespace {

// Limits the probabilities in the pure equilibria of a large bimatrix game.
constexpr size_t kMaxListedElementCount = 5'000'000;
// Two methods have found the same equilibrium if their results are this close.
constexpr double kMergeDistance = 1e-9;

// Appends `candidate` if it is a new equilibrium, and returns whether it is an equilibrium.
bool add_candidate(const FiniteGame& game, const std::optional<Vector>& candidate,
                   SearchMethod method, EquilibriumList& list) {
  if (!candidate || !*game.test_regret(*candidate).passed) return false;
  list.method = method;
  const bool is_new = std::ranges::none_of(list.sets, [&](const EquilibriumSet& set) {
    return compute_max_norm(set.points[0] - *candidate) <= kMergeDistance;
  });
  if (is_new) list.sets.push_back({{*candidate}});
  return true;
}

EquilibriumList solve_bimatrix_game(const FiniteGame& game, const Bimatrix& bimatrix) {
  std::optional<Vector> optimal_profile;
  if (const auto solution =
          bimatrix.is_constant_sum() ? solve_linear_program(bimatrix) : std::nullopt) {
    // In a symmetric constant-sum game, an optimal strategy is an equilibrium against itself.
    optimal_profile = solution->profile.head(game.size());
    if (solution->is_nondegenerate && *game.test_regret(*optimal_profile).passed) {
      return {{{{*optimal_profile}, 0, true, 0}}, SearchMethod::kLinearProgramming, true, true};
    }
  }
  if (auto list = enumerate_extreme_equilibria(bimatrix)) return std::move(*list);

  const size_t max_count = std::min(kMaxEquilibriumCount, kMaxListedElementCount / game.size());
  EquilibriumList list;
  for (Vector& profile : bimatrix.find_pure_equilibria(max_count)) {
    list.sets.push_back({{std::move(profile)}});
  }
  list.has_all_pure = list.sets.size() < max_count;
  if (add_candidate(game, optimal_profile, SearchMethod::kLinearProgramming, list)) return list;
  if (list.sets.empty() && !bimatrix.is_single_population) {
    if (const auto solution = run_lemke_howson(bimatrix)) {
      add_candidate(game, solution->profile, SearchMethod::kLemkeHowson, list);
    }
  }
  return list;
}

EquilibriumList solve_general_game(const FiniteGame& game) {
  if (auto list = enumerate_supports(game)) return std::move(*list);
  EquilibriumList list = enumerate_pure_equilibria(game);
  if (list.sets.empty() && !list.has_all_pure) {
    add_candidate(game, iterate_best_replies(game), SearchMethod::kBestReplyIteration, list);
  }
  return list;
}

void remove_unverified_sets(const FiniteGame& game, EquilibriumList& list) {
  const size_t removed_count = std::erase_if(list.sets, [&](const EquilibriumSet& set) {
    return !std::ranges::all_of(
        set.points, [&](const Vector& point) { return *game.test_regret(point).passed; });
  });
  // Every finite game has an equilibrium, so an empty list is never complete.
  if (removed_count > 0 || list.sets.empty()) list.is_complete = false;
}

void sort_sets(EquilibriumList& list) {
  const auto is_before = [](const Vector& a, const Vector& b) {
    const int64_t difference = (a.array() > 0).count() - (b.array() > 0).count();
    return difference != 0 ? difference < 0 : std::ranges::lexicographical_compare(b, a);
  };
  for (EquilibriumSet& set : list.sets) {
    if (set.is_convex) std::ranges::sort(set.points, is_before);
  }
  std::ranges::stable_sort(list.sets, is_before, [](const EquilibriumSet& set) -> const Vector& {
    return set.points[0];
  });
  std::map<int, int> new_indices;
  for (EquilibriumSet& set : list.sets) {
    if (!list.is_complete) {
      set.component_index.reset();
      continue;
    }
    const auto next_index = static_cast<int>(new_indices.size());
    set.component_index = new_indices.try_emplace(*set.component_index, next_index).first->second;
  }
}

}  // namespace

std::optional<FiniteGame> make_finite_game(const SymbolicGame& game) {
  if (!game.costs || game.domain || !std::ranges::all_of(game.blocks, &ActionBlock::is_finite)) {
    return std::nullopt;
  }
  FiniteGame finite_game(game.blocks, game.point, game.field);
  if (!finite_game.cost_scales().allFinite()) return std::nullopt;
  return finite_game;
}

EquilibriumList find_nash_equilibria(const FiniteGame& game) {
  const std::optional<Bimatrix> bimatrix = tabulate_bimatrix(game);
  EquilibriumList list = bimatrix ? solve_bimatrix_game(game, *bimatrix) : solve_general_game(game);
  remove_unverified_sets(game, list);
  if (list.sets.empty()) {
    add_candidate(game, follow_logit_homotopy(game), SearchMethod::kLogitHomotopy, list);
  }
  sort_sets(list);
  return list;
}

}  // namespace gradplay::finite
