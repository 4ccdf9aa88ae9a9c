#include "analysis/verifiers/heteroclinic_cycle.h"

#include <algorithm>

#include "analysis/dynamics/flow_systems.h"
#include "analysis/verifiers/orbit_path.h"

namespace gradplay {
namespace {

constexpr double kMaxLengthChange = 1.25;  // between loops of the same itinerary
constexpr double kSlowSpeed = 0.05;        // relative to the greatest speed in the loop
constexpr double kMaxSaddleDistance = 0.1;

struct LoopDescription {
  Certificate certificate;
  size_t saddle_count = 0;
  size_t slow_point_count = 0;  // of those below kSlowSpeed
};

LoopDescription describe_loop(const DynamicalSystem& system, const HeteroclinicCandidate& candidate,
                              const OrbitPath& path, const PathLoop& loop) {
  const std::vector<PathPoint>& points = path.points();
  LoopDescription description;
  Certificate& certificate = description.certificate;
  certificate.is_flow = system.kind() == SystemKind::kFlow;
  certificate.low = certificate.high = points[loop.begin].position.cwiseProduct(candidate.scale);
  double max_speed = 0;
  for (size_t k = loop.begin; k < loop.end; ++k) {
    const Vector point = system.get_embedded_point(points[k].slowest_state);
    certificate.low = certificate.low.cwiseMin(point);
    certificate.high = certificate.high.cwiseMax(point);
    max_speed = std::max(max_speed, points[k].min_speed);
  }
  HeteroclinicCycle& cycle = certificate.heteroclinic_cycle.emplace();
  cycle.first_loop_clock =
      std::ranges::lower_bound(points, loop.length, {}, &PathPoint::length)->clock;
  double ratio = 1;
  std::vector<Vector> turning_points;
  for (const size_t k : path.find_slow_points(loop)) {
    const Vector actions = system.get_actions(points[k].slowest_state);
    turning_points.push_back(actions);
    if (points[k].min_speed > kSlowSpeed * max_speed) continue;
    ++description.slow_point_count;
    const std::optional<RestPoint> saddle = candidate.find_saddle(points[k].slowest_state);
    const bool is_saddle = saddle && !saddle->rates.empty() && saddle->rates[0] > 0 &&
                           saddle->rates.back() < 0 &&
                           compute_relative_norm(system.embedding().embed_actions(saddle->actions) -
                                                     system.embedding().embed_actions(actions),
                                                 candidate.scale) <= kMaxSaddleDistance;
    cycle.itinerary.push_back(is_saddle ? saddle->actions : actions);
    if (!is_saddle) continue;
    ++description.saddle_count;
    ratio *= -*std::ranges::find_if(saddle->rates, [](double rate) { return rate < 0; }) /
             saddle->rates[0];
  }
  if (cycle.itinerary.empty()) cycle.itinerary = std::move(turning_points);
  if (description.saddle_count > 0 && description.saddle_count == description.slow_point_count) {
    cycle.eigenvalue_ratio = ratio;
  }
  certificate.point = cycle.itinerary.empty() ? system.get_actions(points[loop.end].slowest_state)
                                              : cycle.itinerary[0];
  return description;
}

bool have_equal_lengths(const PathLoop& a, const PathLoop& b) {
  return std::max(a.length, b.length) <= kMaxLengthChange * std::min(a.length, b.length);
}

constexpr int kHalvingCount = 3;

// Compares the durations of the loops that end with the path, and at a half, a quarter and an
// eighth of its time. Returns the least growth, or 0 if the loops have different itineraries.
double measure_loop_growth(const OrbitPath& path, const PathLoop& last_loop) {
  const std::vector<PathPoint>& points = path.points();
  PathLoop loop = last_loop;
  double min_growth = INFINITY;
  for (int k = 0; k < kHalvingCount; ++k) {
    const std::optional<PathLoop> earlier_loop =
        path.find_loop(path.find_point((points[0].clock + points[loop.end].clock) / 2));
    if (!earlier_loop || !have_equal_lengths(*earlier_loop, last_loop)) return 0;
    min_growth = std::min(min_growth, loop.duration / earlier_loop->duration);
    loop = *earlier_loop;
  }
  return min_growth;
}

// On the boundary of a simplex, the order of the faces may vary, and the last stay may outlast the
// simulation. Returns the least growth of the time per unit of length, over the same halvings.
double measure_boundary_slowing(const DynamicalSystem& system,
                                const HeteroclinicCandidate& candidate, const OrbitPath& path,
                                const PathLoop& last_loop) {
  constexpr double kMinLoopCount = 3;
  constexpr double kBoundaryProbability = 1e-3;
  const std::vector<PathPoint>& points = path.points();
  const auto is_near_boundary = [&](size_t i) {
    const auto get_probability = [&](const PathPoint& point) {
      return system.get_actions(point.slowest_state)[i];
    };
    const auto [low, high] =
        std::ranges::minmax(std::span(points).subspan(last_loop.begin), {}, get_probability);
    return get_probability(low) < kBoundaryProbability && get_probability(high) > 0.25;
  };
  if (points.back().length < kMinLoopCount * last_loop.length ||
      std::ranges::none_of(system.embedding().probability_indices(), is_near_boundary) ||
      candidate.is_equilibrium(points.back().slowest_state)) {
    return 0;
  }
  double min_growth = INFINITY;
  double duration = path.end_clock() - points[0].clock;
  for (int k = 0; k < kHalvingCount; ++k, duration /= 2) {
    min_growth =
        std::min(min_growth, 2 * points[path.find_point(points[0].clock + duration / 2)].length /
                                 points[path.find_point(points[0].clock + duration)].length);
  }
  return min_growth;
}

Certificate verify_growing_residence(const DynamicalSystem& system,
                                     const HeteroclinicCandidate& candidate, const Vector& state,
                                     const Tolerances& tolerances) {
  const OrbitPath path(system, state, candidate.scale, candidate.step_count);
  // The last stretch may lead to a part of the boundary that no earlier loop visited.
  std::optional<PathLoop> last_loop;
  constexpr size_t kMaxSkippedPointCount = 256;
  for (size_t k = 1; !last_loop && k <= std::min(path.points().size(), kMaxSkippedPointCount);
       k += 4) {
    last_loop = path.find_loop(path.points().size() - k);
  }
  if (!last_loop) return {};
  double growth = measure_loop_growth(path, *last_loop);
  if (growth < tolerances.sustained_growth) {
    growth = measure_boundary_slowing(system, candidate, path, *last_loop);
  }
  const TestResult growth_test =
      test_at_least("growth of the residence time in each of three doublings", growth,
                    tolerances.sustained_growth);
  if (growth_test.passed != true) return {};
  LoopDescription description = describe_loop(system, candidate, path, *last_loop);
  // Without slow phases, only a bounded space excludes a spiral that grows for ever.
  if (description.slow_point_count == 0 && system.embedding().probability_indices().empty()) {
    return {};
  }
  Certificate& certificate = description.certificate;
  certificate.kind = OutcomeKind::kHeteroclinic;
  certificate.reason = ReasonCode::kGrowingResidence;
  certificate.evidence = {growth_test};
  if (const std::optional<PathLoop> previous_loop = path.find_loop(last_loop->begin + 3)) {
    certificate.heteroclinic_cycle->residence_growth =
        last_loop->duration / previous_loop->duration;
  }
  return certificate;
}

Certificate verify_saddle_cycle(const DynamicalSystem& system,
                                const HeteroclinicCandidate& candidate, const Vector& state,
                                const Tolerances& tolerances) {
  constexpr int kMinReturnCount = 3;
  constexpr int kMaxReturnCount = 64;
  constexpr double kMinExcursionLength = 0.5;
  int return_count = 0;
  double previous_length = -INFINITY;
  std::optional<PathLoop> loop;
  const auto displace_inwards = [&](Vector& rest_state, const OrbitPath& path) {
    const std::vector<PathPoint>& points = path.points();
    const double length = points.back().length;
    if (length - std::exchange(previous_length, length) < kMinExcursionLength) return false;
    if (++return_count > kMinReturnCount) {
      const std::optional<PathLoop> last_loop = path.find_loop(points.size() - 1);
      const std::optional<PathLoop> previous_loop =
          last_loop ? path.find_loop(last_loop->begin + 3) : std::nullopt;
      if (previous_loop && have_equal_lengths(*previous_loop, *last_loop)) loop = last_loop;
    }
    Vector direction = Vector::Zero(rest_state.size());
    for (const PathPoint& point : points) {
      direction += system.subtract_states(point.slowest_state, rest_state) /
                   static_cast<double>(points.size());
    }
    rest_state(system.tangent_indices()) +=
        tolerances.saddle_displacement * direction(system.tangent_indices());
    return !loop && return_count < kMaxReturnCount;
  };
  const OrbitPath path(system, state, candidate.scale, candidate.step_count, displace_inwards,
                       tolerances.saddle_speed);
  if (!loop) return {};
  LoopDescription description = describe_loop(system, candidate, path, *loop);
  if (description.saddle_count == 0) return {};
  Certificate& certificate = description.certificate;
  certificate.kind = OutcomeKind::kHeteroclinic;
  certificate.reason = ReasonCode::kSaddleCycle;
  certificate.evidence = {test_at_least("returns to the saddles after a displacement",
                                        return_count - 1, kMinReturnCount)};
  return certificate;
}

}  // namespace

Certificate verify_heteroclinic_cycle(const DynamicalSystem& system,
                                      const HeteroclinicCandidate& candidate,
                                      const Tolerances& tolerances) {
  Vector state = candidate.state;
  Certificate certificate = verify_growing_residence(system, candidate, state, tolerances);
  if (certificate.is_verified() || system.has_noise()) return certificate;
  if (system.kind() == SystemKind::kFlow) state[kToleranceIndex] = tolerances.precise_integration;
  return verify_saddle_cycle(system, candidate, state, tolerances);
}

}  // namespace gradplay
