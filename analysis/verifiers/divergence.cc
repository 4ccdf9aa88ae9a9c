#include "analysis/verifiers/divergence.h"

#include <algorithm>

#include "analysis/dynamics/window_statistics.h"
#include "analysis/verifiers/fixed_point_solver.h"

namespace gradplay {
namespace {

constexpr double kMaxTestedMagnitude = 1e30;
constexpr int kMinDoublingCount = 32;
constexpr double kResolvedGrowth = 1e-10;

double compute_rms_distance(const WindowStatistics& window, const DivergenceCandidate& candidate) {
  return std::hypot((window.mean - candidate.origin).cwiseQuotient(candidate.scale).norm(),
                    window.deviation.cwiseQuotient(candidate.scale).norm());
}

}  // namespace

Certificate verify_divergence(const DynamicalSystem& system, const FlowSystems* flows,
                              const DivergenceCandidate& candidate) {
  Vector drift = Vector::Zero(system.state_size());
  drift(system.tangent_indices()) =
      system.subtract_states(candidate.state, candidate.earlier_state)(system.tangent_indices());
  const Vector displacement = system.get_actions(drift);
  const int64_t size = displacement.size();
  const double magnitude = compute_max_norm(displacement);
  if (!std::isnormal(magnitude)) return {};
  const int doubling_count =
      std::max(kMinDoublingCount, std::ilogb(kMaxTestedMagnitude) - std::ilogb(magnitude));
  const double unit_distance = displacement.cwiseQuotient(candidate.scale.head(size)).norm();
  const ReplicaId replica = DynamicalSystem::get_replica(candidate.state);

  bool has_moved_outwards = false;
  for (int first_power = 0; first_power < doubling_count; first_power += kMaxLanes) {
    std::vector<Vector> states;
    for (int power = first_power; power < first_power + kMaxLanes; ++power) {
      states.push_back(extrapolate_state(candidate.state, drift, std::ldexp(1.0, power)));
    }
    const std::vector<Vector> scales(states.size(), candidate.scale);
    const auto first_windows = simulate_windows(system, states, scales, candidate.step_count);
    const auto second_windows = simulate_windows(system, states, scales, candidate.step_count);
    for (size_t k = 0; k < states.size(); ++k) {
      const WindowStatistics& window = second_windows[k];
      if (compute_max_norm(window.get_range()) > kOverflowMagnitude) continue;
      const double distance = compute_rms_distance(window, candidate);
      const double growth = distance / compute_rms_distance(first_windows[k], candidate) - 1;
      if (!(distance >= std::ldexp(unit_distance, first_power + static_cast<int>(k) - 3)) ||
          !(growth > -kResolvedGrowth)) {
        return {};
      }
      has_moved_outwards |= growth > kResolvedGrowth;
      if (growth > kResolvedGrowth || flows == nullptr) continue;
      const Vector velocity = flows->compute_velocity(replica, system.get_actions(states[k]));
      const Vector direction = (window.end_point - candidate.origin).cwiseQuotient(candidate.scale);
      if (velocity.cwiseQuotient(candidate.scale.head(size)).dot(direction.head(size)) < 0) {
        return {};
      }
    }
  }
  if (!has_moved_outwards) return {};
  return {OutcomeKind::kDiverged,
          ReasonCode::kOutwardMotion,
          {test_at_least("doublings of the distance without inward motion", doubling_count,
                         kMinDoublingCount)}};
}

}  // namespace gradplay
