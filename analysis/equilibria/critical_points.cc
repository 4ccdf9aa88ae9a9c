#include "analysis/equilibria/critical_points.h"

#include <algorithm>

#include "analysis/equilibria/finite_points.h"
#include "analysis/equilibria/fixed_players.h"
#include "analysis/equilibria/multistart_search.h"
#include "analysis/equilibria/nash_tests.h"
#include "analysis/equilibria/nonlinear_stability.h"
#include "analysis/equilibria/point_resampling.h"
#include "analysis/equilibria/update_map_stability.h"
#include "formula/passes/expression_properties.h"

namespace gradplay {
namespace {

// Limits the point count: classifying a point takes several decompositions and a best-reply search
// for each player.
size_t get_max_point_count(size_t coordinate_count) {
  return std::clamp<size_t>(2000 / coordinate_count, 10, 200);
}

constexpr size_t kMaxProvedPointCount = 1000;  // three points in each of six coordinates make 729

// Returns 0 for a large game, which has few starts and no cycle search.
double estimate_evaluation_count(const GameInstance& instance) {
  return instance.size() <= 40 ? 5000 : 0;
}

void merge_test_results(TestResult& merged_result, const TestResult& other) {
  if (merged_result.passed != other.passed) {
    merged_result = {std::nullopt, "it varies along the continuum"};
  }
}

}  // namespace

struct CriticalPointAnalyzer::Implementation {
  GameInstance instance;
  VectorField descent;
  VectorField dynamics;
  EquilibriumTests tests;
  UpdateMap update_map;
  std::vector<CriticalPointAnalyzer> resampled_analyzers;

  Implementation(const GameInstance& source_instance, double evaluation_count)
      : instance(source_instance),
        descent(instance, build_descent_field(instance.game), evaluation_count),
        dynamics(instance.velocity ? VectorField(instance, instance.velocity, evaluation_count)
                                   : descent),
        tests(instance, descent),
        update_map(instance) {
    for (const GameInstance& other : make_resampled_instances(instance)) {
      resampled_analyzers.emplace_back(other);
    }
  }

  // The root depends on the sample, so each resampled game is tested at its own nearby root.
  CriticalPoint validate_by_resampling(CriticalPoint result, bool is_zero_sum) const {
    if (resampled_analyzers.empty()) return result;
    std::vector<CriticalPoint> resampled_points;
    std::vector<Vector> displacements;
    for (const CriticalPointAnalyzer& other : resampled_analyzers) {
      std::optional<Vector> root = result.point;
      if (result.flow) {
        root = other.find_fixed_point(result.point);
      } else if (result.is_critical) {
        root = other.find_critical_point(result.point);
      }
      if (!root) {
        resampled_points.clear();
        break;
      }
      resampled_points.push_back(other.classify_point(*root, is_zero_sum));
      const Vector displacement = descent.geometry().compute_difference(*root, result.point);
      const bool is_rounding =
          compute_relative_norm(displacement, descent.geometry().widths()) < 1e-12;
      if (!is_rounding) displacements.push_back(displacement);
    }
    validate_with_samples(result, resampled_points, displacements);
    return result;
  }

  // `is_detailed` adds the expensive results: eigenvalues, a better reply and map stability.
  CriticalPoint classify_point(const Vector& point, bool is_zero_sum, bool is_detailed) const {
    const LocalLinearization descent_model(descent, point);
    const LocalLinearization dynamics_model =
        exclude_fixed_players(instance.game, LocalLinearization(dynamics, point));
    const Vector uncertainty =
        (dynamics_model.is_fixed_point() ? dynamics_model : descent_model).compute_uncertainty() +
        descent_model.compute_uncertainty();
    CriticalPoint result{point, descent_model.is_fixed_point(),
                         descent_model.tight_constraints.count_constraints() > 0};
    result.nash_test = tests.test_nash(descent_model, uncertainty);
    result.is_critical |= result.nash_test.passed == true;
    if (is_zero_sum) {
      result.minimax_test = tests.test_local_minimax(descent_model, result.nash_test);
    }
    const bool is_flow_fixed_point = instance.velocity && dynamics_model.is_fixed_point();
    if (is_flow_fixed_point) {
      result.flow = update_map.include_memory(analyze_nonlinear_stability(dynamics, dynamics_model),
                                              dynamics_model);
    } else if (instance.velocity && result.is_critical && !descent_model.is_fixed_point()) {
      result.flow = analyze_kink_stability(dynamics, dynamics_model);
    }
    if (!is_detailed) return result;
    result.eigenvalues = tests.compute_eigenvalues(point);
    result.better_reply = tests.find_better_reply(point, uncertainty);
    result.update_map.stability_test.metric_name =
        result.flow         ? "the update is not differentiable at the point"
        : instance.velocity ? "the mean dynamics do not rest here"
                            : "there are no mean dynamics";
    if (is_flow_fixed_point) result.update_map = update_map.analyze_stability(dynamics_model);
    return result;
  }

  CriticalPoint classify_point(const RootSet& root_set, bool is_zero_sum) const {
    CriticalPoint result =
        validate_by_resampling(classify_point(root_set.members[0], is_zero_sum, true), is_zero_sum);
    result.is_critical |= root_set.is_known_critical;
    if (root_set.dimension == 0) return result;
    result.continuum_dimension = root_set.dimension;
    result.members = root_set.members;
    const size_t stride = 1 + root_set.members.size() / (5 * get_max_point_count(instance.size()));
    for (size_t k = 1; k < root_set.members.size(); k += stride) {
      const CriticalPoint other = classify_point(root_set.members[k], is_zero_sum, false);
      merge_test_results(result.nash_test, other.nash_test);
      if (is_zero_sum) merge_test_results(*result.minimax_test, *other.minimax_test);
      if (result.flow && other.flow && result.flow->stability != other.flow->stability) {
        result.flow->stability = Stability::kMarginal;
      }
    }
    return result;
  }
};

CriticalPointAnalyzer::CriticalPointAnalyzer(const GameInstance& instance, bool will_search)
    : implementation_(std::make_shared<Implementation>(
          instance, will_search ? estimate_evaluation_count(instance) : 0)) {}

PointSearchResult CriticalPointAnalyzer::search_points(bool is_zero_sum) const {
  const Implementation& implementation = *implementation_;
  if (auto finite_result = search_finite_points(
          implementation.instance, *this, implementation.descent,
          std::bind_front(&UpdateMap::is_reachable, &implementation.update_map), is_zero_sum)) {
    return std::move(*finite_result);
  }
  PointSearchResult result;
  const auto is_critical = [&](const Vector& point) {
    return implementation.classify_point(point, false, false).is_critical;
  };
  std::vector<RootSet> root_sets = find_root_sets(implementation.instance, implementation.descent,
                                                  implementation.dynamics, is_critical, result);

  std::erase_if(root_sets, [&](const RootSet& root_set) {
    const auto is_reachable = std::bind_front(&UpdateMap::is_reachable, &implementation.update_map);
    return !root_set.is_known_critical && std::ranges::none_of(root_set.members, is_reachable) &&
           !LocalLinearization(implementation.descent, root_set.members[0]).is_fixed_point();
  });

  const size_t max_point_count = result.is_complete
                                     ? kMaxProvedPointCount
                                     : get_max_point_count(implementation.instance.size());
  if (root_sets.size() > max_point_count) {
    result.is_complete = false;
    result.notes.push_back(
        {.kind = SearchNote::Kind::kListTruncated, .found_count = root_sets.size()});
    std::ranges::partition(root_sets, [&](const RootSet& root_set) {
      const CriticalPoint summary =
          implementation.classify_point(root_set.members[0], false, false);
      return summary.nash_test.passed == true ||
             (summary.flow && summary.flow->stability == Stability::kStable);
    });
    root_sets.resize(max_point_count);
  }
  for (const RootSet& root_set : root_sets) {
    result.points.push_back(implementation.classify_point(root_set, is_zero_sum));
  }
  // Round the sort key so that rounding errors in equal coordinates do not determine the order.
  std::ranges::sort(result.points, {}, [&](const CriticalPoint& critical_point) {
    const Vector key =
        (1e9 * critical_point.point.cwiseQuotient(implementation.descent.geometry().widths()))
            .array()
            .round();
    return std::vector<double>(key.begin(), key.end());
  });
  if (result.method == SearchMethod::kMultistart &&
      has_nonsmooth_ops(implementation.instance.game.field)) {
    result.notes.push_back({SearchNote::Kind::kKinks});
  }
  return result;
}

std::optional<Vector> CriticalPointAnalyzer::find_critical_point(
    const Vector& initial_guess) const {
  const std::optional<LocalLinearization> root = find_root(implementation_->descent, initial_guess);
  return root && !root->is_flat ? std::optional(root->point) : std::nullopt;
}

std::optional<Vector> CriticalPointAnalyzer::find_fixed_point(const Vector& initial_guess) const {
  if (!implementation_->instance.velocity) return std::nullopt;
  const std::optional<LocalLinearization> root =
      find_root(implementation_->dynamics, initial_guess);
  return root && !root->is_flat ? std::optional(root->point) : std::nullopt;
}

const VectorField& CriticalPointAnalyzer::dynamics() const { return implementation_->dynamics; }

CriticalPoint CriticalPointAnalyzer::classify_point(const Vector& point, bool is_zero_sum) const {
  return implementation_->validate_by_resampling(
      implementation_->classify_point(point, is_zero_sum, true), is_zero_sum);
}

}  // namespace gradplay
