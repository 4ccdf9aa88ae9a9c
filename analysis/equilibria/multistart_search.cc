#include "analysis/equilibria/multistart_search.h"

#include <algorithm>

#include "analysis/field/orbit_integrator.h"
#include "analysis/field/point_sampler.h"

namespace gradplay {
namespace {

constexpr double kWorkPerIteration = 1e7;  // over all starts
constexpr size_t kMinStarts = 6;
constexpr size_t kMaxPointsOutsideBox = 8;
constexpr int kRelaxationSteps = 150;

// Integrates `field` from `start`, to approach attractors whose basin under Newton's method is
// small.
Vector relax_along_flow(const VectorField& field, const Vector& start) {
  OdeIntegrator integrator = make_orbit_integrator(field.geometry(), std::cref(field), start, 1e-4);
  Vector last_point = start;
  while (integrator.step_count() < kRelaxationSteps && integrator.take_step(INFINITY) &&
         field.geometry().compute_box_distance(integrator.state()) < 1e3) {
    last_point = integrator.state();
  }
  return last_point;
}

void sort_by_centre_distance(const ConstraintGeometry& geometry, RootSet& root_set) {
  const Vector centre = PointSampler(geometry).compute_centre();
  std::ranges::sort(root_set.members, {}, [&](const Vector& member) {
    const Vector offset = (member - centre).cwiseQuotient(geometry.widths());
    return offset.squaredNorm();
  });
}

// Adds starts for as long as deflation finds new roots, and returns their number.
int search_with_deflation(const VectorField& field, RootCollector& collector) {
  constexpr double kMaxStartCount = 1000;
  constexpr int kMaxConsecutiveFailures = 30;
  const double max_start_count =
      std::clamp<double>(kWorkPerIteration / field.newton_step_cost(), kMinStarts, kMaxStartCount);
  PointSampler sampler(field.geometry());
  int start_count = 0;
  for (int failure_count = 0;
       failure_count < kMaxConsecutiveFailures && start_count < max_start_count; ++start_count) {
    std::vector<Vector> known_roots;
    for (const RootSet& root_set : collector.root_sets()) {
      if (root_set.dimension > 0) return start_count;  // poles at points cannot cancel a continuum
      known_roots.push_back(root_set.members[0]);
    }
    if (const auto start = approach_new_root(field, sampler.sample_uniform(), known_roots)) {
      collector.search_from_start(*start);
    }
    failure_count = collector.root_sets().size() > known_roots.size() ? 0 : failure_count + 1;
  }
  return start_count;
}

std::vector<RootSet> find_critical_sets(const GameInstance& instance, const VectorField& descent,
                                        const CriticalityTest& is_critical_point,
                                        RootCollector& collector,
                                        PointSearchResult& search_result) {
  search_result.start_count = run_multistart(
      instance, descent, std::bind_front(&RootCollector::search_from_start, &collector));
  if (instance.has_finite_players()) return collector.root_sets();
  const std::optional<PointEnclosures> enclosures =
      run_subdivision(instance, descent, collector, search_result);
  if (!enclosures || enclosures->has_reached_work_limit) {
    search_result.start_count += search_with_deflation(descent, collector);
  }
  if (!enclosures) return collector.root_sets();
  return list_enclosed_points(instance, descent, *enclosures, is_critical_point, collector,
                              search_result);
}

}  // namespace

bool are_fields_proportional(const VectorField& first_field, const VectorField& second_field) {
  Vector ratios;
  for (const Vector& point : PointSampler(first_field.geometry()).sample_mixture(16)) {
    const Vector point_ratios = first_field(point).cwiseQuotient(second_field(point));
    if (ratios.size() == 0) ratios = point_ratios;
    if (!(compute_relative_norm(point_ratios - ratios, ratios) < 1e-9 && ratios.minCoeff() > 0)) {
      return false;
    }
  }
  return true;
}

int run_multistart(
    const GameInstance& instance, const VectorField& field,
    const std::function<void(const Vector& start, bool keep_active_set)>& search_callback) {
  const ConstraintGeometry& geometry = field.geometry();
  const auto max_start_count = static_cast<size_t>(kWorkPerIteration / field.newton_step_cost());
  const size_t random_start_count =
      std::clamp(max_start_count, kMinStarts, 64 * std::min<size_t>(geometry.size() + 1, 8));
  int start_count = 0;
  const auto search_from_start = [&](const Vector& start, bool keep_active_set = false) {
    search_callback(start, keep_active_set);
    ++start_count;
  };

  PointSampler sampler(geometry);
  search_from_start(sampler.compute_centre());
  for (size_t k = 0; k < std::min(instance.starts.size(), random_start_count / 4); ++k) {
    search_from_start(instance.starts[k]);
    if (k < 2) search_from_start(relax_along_flow(field, instance.starts[k]));
  }
  for (const Vector& start : sampler.sample_mixture(random_start_count, instance.starts)) {
    search_from_start(start);
  }
  for (size_t k = 0; k <= random_start_count / 32; ++k) {
    search_from_start(relax_along_flow(field, sampler.sample_uniform()));
  }

  // The number of faces is exponential in the dimension, so face starts have a separate limit.
  const size_t face_start_count =
      std::min(std::max(3 * max_start_count, kMinStarts),
               size_t{24} << std::min<size_t>(geometry.compute_dimension(), 7));
  for (size_t k = 0; k < face_start_count; ++k) {
    const Vector start = sampler.sample_on_face();
    if (geometry.find_tight_constraints(start).count_constraints() > 0) {
      search_from_start(start, k % 4 != 0);
    }
  }
  return start_count;
}

std::vector<RootSet> find_root_sets(const GameInstance& instance, const VectorField& descent,
                                    const VectorField& dynamics,
                                    const CriticalityTest& is_critical_point,
                                    PointSearchResult& search_result) {
  const ConstraintGeometry& geometry = descent.geometry();
  const bool has_finite_players = instance.has_finite_players();
  RootCollector critical_collector(descent, false);
  RootCollector fixed_point_collector(dynamics, true);
  std::vector<RootSet> root_sets =
      find_critical_sets(instance, descent, is_critical_point, critical_collector, search_result);
  if (instance.velocity && !are_fields_proportional(descent, dynamics)) {
    for (const RootSet& root_set : root_sets) {
      fixed_point_collector.search_from_start(root_set.members[0]);
    }
    search_result.start_count +=
        run_multistart(instance, dynamics,
                       std::bind_front(&RootCollector::search_from_start, &fixed_point_collector));
    if (has_finite_players) root_sets.clear();
    for (const RootSet& root_set : fixed_point_collector.root_sets()) {
      const auto is_critical = [&](const Vector& member) {
        return LocalLinearization(descent, member).is_fixed_point();
      };
      const auto is_duplicate = [&](const RootSet& other_set) {
        return other_set.dimension > 0 ||
               geometry.compute_distance(other_set.members[0], root_set.members[0]) < 1e-3;
      };
      if (has_finite_players || !std::ranges::all_of(root_set.members, is_critical) ||
          std::ranges::none_of(root_sets, is_duplicate)) {
        root_sets.push_back(root_set);
      }
    }
  }
  for (RootSet& root_set : root_sets) sort_by_centre_distance(geometry, root_set);

  // Keep up to kMaxPointsOutsideBox points outside a default search box. More than that usually
  // indicates a periodic cost, so all of them are dropped.
  const auto is_outside_box = [&](const RootSet& root_set) {
    return geometry.compute_box_distance(root_set.members[0]) > 1e-9;
  };
  if (!std::ranges::all_of(root_sets, is_outside_box)) {
    // Far from the box, a saturating cost produces many spurious continua.
    std::erase_if(root_sets, [&](const RootSet& root_set) {
      return root_set.dimension > 1 && is_outside_box(root_set);
    });
  }
  if (static_cast<size_t>(std::ranges::count_if(root_sets, is_outside_box)) >
      kMaxPointsOutsideBox) {
    std::erase_if(root_sets, is_outside_box);
    search_result.notes.push_back({SearchNote::Kind::kPointsOutsideBox});
  }
  if (critical_collector.is_truncated() || fixed_point_collector.is_truncated()) {
    search_result.notes.push_back({SearchNote::Kind::kContinuaUnexplored});
  }
  if (!has_finite_players &&
      critical_collector.flat_count() + fixed_point_collector.flat_count() > 0) {
    search_result.notes.push_back({SearchNote::Kind::kFlatRegion});
  }
  return root_sets;
}

}  // namespace gradplay
