#include "analysis/outcomes/sample_paths.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/outcomes/limit_search.h"
#include "analysis/outcomes/outcome.h"
#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

constexpr int64_t kMinPathCount = 4, kMaxPathCount = 32;
constexpr int64_t kMinRoundCount =
    8192;  // where the work allows, so that a short run is judged well
constexpr double kFirstStream = 0x1p30;  // above every repetition index

// A sample whose noise-free limit is known.
struct LabelledPoint {
  Vector point;
  size_t basin_index = 0;
  double depth = 0;  // the distance from the centre of its basin's samples
};

// A switch counts once a path is among the inner half of another basin's samples, so that crossing
// a boundary back and forth is not counted.
void measure_switching(const SamplePaths& samples, const std::vector<LabelledPoint>& references,
                       const Vector& scale, StationaryDistribution& distribution) {
  std::vector<double> core_depths;
  for (size_t b = 0; b < distribution.basins.size(); ++b) {
    std::vector<double> depths;
    for (const LabelledPoint& reference : references) {
      if (reference.basin_index == b) depths.push_back(reference.depth);
    }
    core_depths.push_back(compute_median(depths));
  }
  const Vector inverse_scale = scale.cwiseInverse();
  const double weight = 1 / static_cast<double>(samples.paths.size() * samples.paths[0].rows());
  double switch_count = 0;
  for (const Matrix& path : samples.paths) {
    std::optional<size_t> current_basin;
    for (int64_t k = 0; k < path.rows(); ++k) {
      const LabelledPoint& nearest =
          *std::ranges::min_element(references, {}, [&](const LabelledPoint& reference) {
            return (path.row(k).transpose() - reference.point)
                .cwiseProduct(inverse_scale)
                .squaredNorm();
          });
      distribution.basins[nearest.basin_index].fraction += weight;
      if (nearest.depth > core_depths[nearest.basin_index]) continue;
      if (current_basin && *current_basin != nearest.basin_index) ++switch_count;
      current_basin = nearest.basin_index;
    }
  }
  distribution.switching_rate =
      switch_count / static_cast<double>(samples.paths.size() * samples.round_count);
}

void add_basins(const RunModel& model, DynamicsKind dynamics, const ContinuedOrbit& example,
                const SamplePaths& samples, Certificate& certificate) {
  constexpr size_t kReferenceCount = 64;
  const AngleEmbedding& embedding = model.embedding();
  const std::vector<Vector> points = samples.select_points(kReferenceCount);
  std::vector<ContinuedOrbit> orbits;
  for (const Vector& point : points) {
    orbits.emplace_back(model, dynamics, *example.trajectory, embedding.extract_actions(point));
  }
  search_limits(model, orbits);

  StationaryDistribution& distribution = *certificate.distribution;
  std::vector<const Certificate*> limits;
  std::vector<LabelledPoint> references;
  const Vector scale = compute_scale(certificate.low, certificate.high);
  for (size_t k = 0; k < orbits.size(); ++k) {
    const Certificate& limit = orbits[k].limit;
    const size_t basin_index =
        std::ranges::find_if(limits,
                             [&](const Certificate* other) {
                               return are_limits_equal(*other, limit, embedding, scale);
                             }) -
        limits.begin();
    if (basin_index == limits.size()) {
      limits.push_back(&limit);
      distribution.basins.push_back({limit.kind, limit.point});
    }
    double depth = 0;
    if (limit.kind == OutcomeKind::kPoint) {
      depth = compute_relative_norm(points[k] - embedding.embed_actions(limit.point), scale);
    }
    references.push_back({points[k], basin_index, depth});
  }
  if (limits.size() == 1) references.resize(1);
  measure_switching(samples, references, scale, distribution);
  std::ranges::stable_sort(distribution.basins, std::greater(), &BasinOccupancy::fraction);
}

}  // namespace

SamplePaths::SamplePaths(const RunModel& model, std::span<const ContinuedOrbit* const> members) {
  constexpr int64_t kMaxElementCount = 1 << 17;
  const DynamicalSystem& rules = *model.run().rules();
  const int64_t run_length = model.run().round_count();
  // Up to eight paths of a small system cost as much as one, since they share vector lanes.
  const int64_t lane_count = std::max<int64_t>(
      std::ssize(members), model.can_linearize(rules) ? 8 / model.run().replica_count() : 1);
  const int64_t total_rounds = model.get_horizon(rules) * lane_count;
  const int64_t preferred_rounds = std::max(4 * run_length, kMinRoundCount);
  const int64_t path_count =
      std::clamp(total_rounds / preferred_rounds, kMinPathCount, kMaxPathCount);
  round_count = std::min(preferred_rounds, total_rounds / path_count);
  if (round_count < std::max<int64_t>(run_length / 4, 256)) return;
  model.check_work(rules, round_count);
  for (int64_t p = 0; p < path_count; ++p) {
    Vector& state = end_states.emplace_back(members[p % members.size()]->trajectory->last_state);
    state[DynamicalSystem::kStreamIndex] = kFirstStream + static_cast<double>(p);
  }
  const int64_t sample_count = std::clamp<int64_t>(
      kMaxElementCount / path_count / static_cast<int64_t>(model.embedding().size()), 64, 4096);
  paths = sample_orbits(rules, end_states,
                        sample_stratified_steps(
                            round_count, std::min<int64_t>(sample_count, 128 * std::ssize(members) +
                                                                             round_count / 64)));
}

std::vector<Vector> SamplePaths::select_points(size_t count) const {
  std::vector<Vector> points;
  const auto row_count = static_cast<size_t>(paths[0].rows());
  for (size_t k = 0; k < count; ++k) {
    points.emplace_back(paths[k % paths.size()].row((2 * k + 1) * row_count / (2 * count)));
  }
  return points;
}

void describe_distribution(const RunModel& model, DynamicsKind dynamics,
                           const ContinuedOrbit& example, const SamplePaths& samples,
                           Certificate& certificate) {
  const DynamicalSystem& rules = *model.run().rules();
  if (model.can_linearize(rules) && !rules.tangent_indices().empty()) {
    const ContinuedOrbit orbit(model, DynamicsKind::kRules, *example.trajectory, {});
    const TangentOrbit tangent_orbit{orbit.state,
                                     orbit.compute_tangent_scale(orbit.compute_point_scale())};
    const ExponentEstimate exponent =
        estimate_exponents(rules, {&tangent_orbit, 1}, 1, samples.round_count)[0][0];
    if (!std::isnan(exponent.value)) certificate.exponents = {.largest = exponent};
  }
  if (example.limit.is_attracting == true) {
    add_basins(model, dynamics, example, samples, certificate);
  }
}

}  // namespace gradplay
