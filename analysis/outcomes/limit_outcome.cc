#include "analysis/outcomes/limit_outcome.h"

#include <algorithm>

#include "analysis/outcomes/asymptotic_search.h"
#include "analysis/verifiers/arrival.h"

namespace gradplay {
namespace {

// The weight of an unused action drifts, so the multipliers of the rules omit the rate at which its
// probability changes. The mean dynamics have that rate.
void add_boundary_stability(const RunModel& model, ContinuedOrbit& orbit) {
  Certificate& limit = orbit.limit;
  const bool has_zero_probability =
      (limit.point(model.embedding().probability_indices()).array() < 1e-290).any();
  if (limit.reason != ReasonCode::kFixedPoint || limit.is_flow ||
      !(limit.has_drift || has_zero_probability)) {
    return;
  }
  const std::optional<RestPoint> root = find_flow_rest_point(model, orbit, limit.point);
  if (!root || root->rates.empty()) {
    if (limit.has_drift) limit.exponents.reset();
    if (!orbit.state(orbit.system->tangent_indices()).allFinite()) limit.is_attracting.reset();
    return;
  }
  // A projection can absorb a perturbation in one round, which the flow does not show.
  if (!limit.has_drift && orbit.state(orbit.system->tangent_indices()).allFinite()) return;
  const double rate = root->rates[0] * orbit.trajectory->step_schedule.last_step;
  if (rate <= limit.exponents->largest.value) return;
  limit.exponents = {.largest = {rate}, .spectrum = {rate}};
  limit.is_attracting = rate == 0 ? std::nullopt : std::optional(rate < 0);
}

// Rounding can stop an orbit: its steps may be lost, or its gradient or a probability may
// underflow.
std::optional<ReasonCode> find_rounding_failure(const RunModel& model,
                                                const ContinuedOrbit& orbit) {
  const Certificate& limit = orbit.limit;
  if (limit.reason != ReasonCode::kFixedPoint || limit.is_attracting == true) return std::nullopt;
  const SampledTrajectory& trajectory = *orbit.trajectory;
  const std::optional<NashVerdict> verdict =
      model.verify_nash(trajectory.replica, limit.point, limit.uncertainty);
  if (verdict && verdict->is_critical) return std::nullopt;
  for (const size_t i : model.embedding().probability_indices()) {
    if (limit.is_attracting == false && limit.point[i] < 1e-290 &&
        trajectory.embedded_points(0, i) > 0) {
      return ReasonCode::kUnderflow;
    }
  }
  const FlowSystems* flow = model.get_small_flow();
  if (limit.is_attracting == false || flow == nullptr) return std::nullopt;
  const Vector velocity =
      flow->compute_velocity(DynamicalSystem::get_replica(orbit.state), limit.point);
  const auto [low, high] = trajectory.compute_bounds(0, trajectory.sample_count());
  for (int64_t i = 0; i < velocity.size(); ++i) {
    const double step = std::abs(velocity[i]) * trajectory.step_schedule.last_step;
    if (low[i] == high[i] && step > 0 && step < 1e-15 * std::abs(low[i])) {
      return ReasonCode::kStalled;
    }
  }
  const std::vector<double> rates =
      limit.exponents ? limit.exponents->spectrum : std::vector<double>();
  const bool is_flat = !limit.has_drift && rates.size() == orbit.system->tangent_indices().size() &&
                       !rates.empty() &&
                       std::ranges::all_of(rates, [](double rate) { return rate == 0; });
  return is_flat ? std::optional(ReasonCode::kStalled) : std::nullopt;
}

}  // namespace

std::vector<ContinuedOrbit> continue_replicas(
    const RunModel& model, DynamicsKind dynamics,
    std::span<const SampledTrajectory* const> trajectories) {
  std::vector<ContinuedOrbit> orbits;
  for (const SampledTrajectory* trajectory : trajectories) {
    orbits.emplace_back(model, dynamics, *trajectory, trajectory->last_actions);
  }
  find_limits(model, orbits);
  for (ContinuedOrbit& orbit : orbits) {
    if (orbit.limit.kind != OutcomeKind::kPoint) continue;
    add_boundary_stability(model, orbit);
    if (const auto failure = find_rounding_failure(model, orbit)) {
      orbit.limit = {.reason = *failure};
    }
  }
  return orbits;
}

TestResult test_run_arrival(const RunModel& model, const ContinuedOrbit& orbit) {
  const SampledTrajectory& trajectory = *orbit.trajectory;
  if (orbit.limit.kind == OutcomeKind::kLeftDomain) {
    return {false, "the run is still inside the domain"};
  }
  if (orbit.limit.policies.size() > 0) {
    const Vector change =
        model.compute_policies(trajectory.replica, trajectory.last_actions) - orbit.limit.policies;
    return test_at_most("remaining change in a probability", compute_max_norm(change),
                        model.tolerances().arrival);
  }
  const bool is_noisy = model.run().rules() != nullptr && model.run().rules()->has_noise();
  return test_arrival(orbit.limit, {trajectory, model.embedding(), orbit.windows, is_noisy},
                      model.tolerances());
}

ReplicaOutcome make_outcome(const Certificate& limit, TestResult arrival_test) {
  ReplicaOutcome outcome{limit};
  if (outcome.require(std::move(arrival_test))) return outcome;
  outcome.heading_kind = std::exchange(outcome.kind, OutcomeKind::kUndecided);
  outcome.reason = ReasonCode::kNotReached;
  outcome.evidence = {outcome.evidence.back()};
  return outcome;
}

}  // namespace gradplay
