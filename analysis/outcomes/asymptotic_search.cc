#include "analysis/outcomes/asymptotic_search.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/outcomes/limit_search.h"
#include "analysis/verifiers/aperiodic_orbit.h"
#include "analysis/verifiers/divergence.h"
#include "analysis/verifiers/heteroclinic_cycle.h"

namespace gradplay {
namespace {

// Returns the run's epochs, followed by the windows merged into epochs that double the round.
std::vector<Epoch> collect_epochs(const ContinuedOrbit& orbit) {
  std::vector<Epoch> epochs = split_into_epochs(*orbit.trajectory);
  double epoch_start = orbit.trajectory->rounds.back();
  std::optional<Epoch> epoch;
  for (const WindowStatistics& window : orbit.windows) {
    epoch = {epoch ? epoch->low.cwiseMin(window.low) : window.low,
             epoch ? epoch->high.cwiseMax(window.high) : window.high, window.end_point};
    if (window.end_clock < 1.6 * epoch_start) continue;
    epochs.push_back(*std::exchange(epoch, std::nullopt));
    epoch_start = window.end_clock;
  }
  return epochs;
}

// Converts a certificate in embedded coordinates to one in actions.
Certificate extract_tail_actions(Certificate tail, const AngleEmbedding& embedding) {
  if (!tail.is_verified()) return tail;
  tail.point = embedding.extract_actions(tail.point);
  tail.uncertainty(embedding.angle_indices()) +=
      tail.uncertainty.tail(embedding.angle_indices().size()).eval();
  tail.uncertainty.conservativeResize(tail.point.size());
  return tail;
}

// A tail that converges has a limit that is not critical only in the cases below.
Certificate verify_tail(const RunModel& model, const ContinuedOrbit& orbit,
                        std::span<const Epoch> epochs) {
  const Tolerances& tolerances = model.tolerances();
  const Vector scale = orbit.compute_point_scale();
  Certificate tail =
      extract_tail_actions(verify_convergent_tail(epochs, tolerances), model.embedding());
  if (!tail.is_verified()) return tail;
  tail.is_flow = orbit.is_flow();
  if (!orbit.trajectory->step_schedule.is_nonsummable()) {
    tail.reason = ReasonCode::kSummableSteps;
    return tail;
  }
  Certificate critical = verify_critical_tail(model, orbit.trajectory->replica, epochs, scale);
  critical.is_flow = orbit.is_flow();
  if (critical.is_verified()) return critical;
  if (const std::optional<RestPoint> root = find_flow_rest_point(model, orbit, tail.point)) {
    if (!root->rates.empty() && root->rates[0] < 0 &&
        ((root->actions - tail.point).array().abs() <= tail.uncertainty.array()).all()) {
      tail.point = root->actions;
      tail.uncertainty = tolerances.point_distance * scale.head(tail.point.size());
      return tail;
    }
  }
  const double uncertainty = compute_relative_norm(tail.uncertainty, scale.head(tail.point.size()));
  const bool has_negligible_probability =
      (tail.point(model.embedding().probability_indices()).array() < 1e-290).any();
  const bool has_moved =
      tail.point != model.embedding().extract_actions(orbit.trajectory->get_embedded_point(0));
  const bool is_converged = model.has_time_varying_costs()
                                ? uncertainty <= tolerances.basin_distance
                                : !orbit.can_use_newton(model) && uncertainty <= 1e-6;
  return is_converged && has_moved && !has_negligible_probability ? tail : Certificate();
}

// The logits of a Markov game grow for ever on the way to a pure policy.
Certificate verify_policies(const RunModel& model, const ContinuedOrbit& orbit,
                            std::span<const Epoch> epochs) {
  std::vector<Epoch> policy_epochs;
  Vector previous;
  for (const Epoch& epoch : epochs.last(std::min<size_t>(epochs.size(), 5))) {
    const Vector policies = model.compute_policies(
        orbit.trajectory->replica, model.embedding().extract_actions(epoch.end_point));
    if (previous.size() > 0) {
      policy_epochs.push_back({policies.cwiseMin(previous), policies.cwiseMax(previous), policies});
    }
    previous = policies;
  }
  Certificate tail = verify_convergent_tail(policy_epochs, model.tolerances());
  if (!tail.is_verified() || orbit.windows.back().count_revolutions(orbit.scale) > 1 ||
      compute_max_norm(orbit.windows.back().get_range()) == 0 ||
      compute_max_norm(tail.uncertainty) > model.tolerances().arrival) {
    return {};
  }
  return {.kind = OutcomeKind::kPoint,
          .reason = ReasonCode::kConvergentPolicies,
          .evidence = tail.evidence,
          .point = orbit.trajectory->last_actions,
          .is_flow = orbit.is_flow(),
          .policies = tail.point.cwiseMax(0).cwiseMin(1)};
}

Certificate verify_slow_convergence(const RunModel& model, const ContinuedOrbit& orbit) {
  if (orbit.limit.reason == ReasonCode::kUnstable) return {};
  std::vector<Epoch> window_epochs;
  for (const WindowStatistics& window : orbit.windows) {
    window_epochs.push_back({window.low, window.high, window.end_point});
  }
  const std::vector<Epoch> epochs = orbit.is_flow() ? window_epochs : collect_epochs(orbit);
  Certificate certificate = verify_tail(model, orbit, epochs);
  if (!certificate.is_verified() && !orbit.is_flow()) {
    certificate = verify_tail(model, orbit, window_epochs);
  }
  if (!certificate.is_verified() && model.run().experiment().markov && !orbit.windows.empty()) {
    certificate = verify_policies(model, orbit, epochs);
  }
  return certificate;
}

bool is_slowing_down(const ContinuedOrbit& orbit) {
  // A flow is slow near a saddle, unless it has not moved at all.
  if (orbit.windows.size() < 4 || (orbit.is_flow() && orbit.windows.back().speed_ratio > 1e-2)) {
    return false;
  }
  const auto get_frequency = [&](const WindowStatistics& window) {
    return window.count_revolutions(orbit.scale) / (window.end_clock - window.start_clock);
  };
  return !(get_frequency(orbit.windows.back()) > 0.85 * get_frequency(orbit.windows.end()[-3]));
}

Certificate verify_heteroclinic(const RunModel& model, const ContinuedOrbit& orbit) {
  if (!model.can_linearize(*orbit.system) || orbit.windows.empty()) return {};
  const Vector scale = orbit.compute_point_scale();
  const Vector tangent_scale = orbit.compute_tangent_scale(scale);
  HeteroclinicCandidate candidate{orbit.first_state, scale, model.get_horizon(*orbit.system)};
  if (orbit.is_flow()) {
    model.get_flow()->set_error_scale(candidate.state, scale);
  } else {
    candidate.step_count += model.run().round_count();
  }
  model.check_work(*orbit.system, candidate.step_count);
  // The rules' own state may not show the rates at a saddle, where their memory drifts.
  candidate.find_saddle = [&](const Vector& state) {
    return model.get_small_flow() != nullptr
               ? find_flow_rest_point(model, orbit, orbit.system->get_actions(state))
               : find_rest_point(*orbit.system, state, tangent_scale, model.tolerances());
  };
  candidate.is_equilibrium = [&](const Vector& state) {
    const Vector actions = orbit.system->get_actions(state);
    const std::optional<NashVerdict> verdict =
        model.verify_nash(orbit.trajectory->replica, actions,
                          model.tolerances().arrival * scale.head(actions.size()));
    const std::optional<RestPoint> root = candidate.find_saddle(state);
    return !verdict || verdict->is_critical || (root && !root->rates.empty() && root->rates[0] < 0);
  };
  return verify_heteroclinic_cycle(
      orbit.is_flow() ? model.get_flow()->get_explicit_system() : *orbit.system, candidate,
      model.tolerances());
}

Certificate verify_slow_divergence(const RunModel& model, const ContinuedOrbit& orbit) {
  // The logits of a Markov game may grow while its policies stay bounded.
  if (orbit.windows.size() < 4 || orbit.system->has_noise() || model.run().experiment().markov ||
      !model.can_linearize(*orbit.system) || !orbit.trajectory->step_schedule.is_nonsummable()) {
    return {};
  }
  const Vector origin = orbit.trajectory->get_last_point();
  Vector weights = Vector::Ones(origin.size());
  weights(model.embedding().probability_indices()).setZero();
  const auto get_distance = [&](int lag) {
    const WindowStatistics& window = orbit.windows.end()[-lag];
    return compute_relative_norm(
        (window.high - origin).cwiseMax(origin - window.low).cwiseProduct(weights), orbit.scale);
  };
  const double gain = get_distance(1) - get_distance(2),
               previous_gain = get_distance(2) - get_distance(3);
  if (!(previous_gain > 0 && gain > 0.5 * previous_gain && get_distance(3) > get_distance(4))) {
    return {};
  }
  const WindowStatistics& window = orbit.windows.back();
  const double steps_per_revolution =
      static_cast<double>(window.step_count) / window.count_revolutions(orbit.scale);
  const double step_count =
      window.count_revolutions(orbit.scale) < 1
          ? std::max(static_cast<double>(window.step_count) / 1024, 64.0)
          : std::min(32 * steps_per_revolution, static_cast<double>(window.step_count) / 16);
  return verify_divergence(
      *orbit.system, model.get_small_flow(),
      {orbit.window_state, orbit.state, origin, orbit.scale, static_cast<int64_t>(step_count) + 1});
}

// The exponents are measured along the last window, which is known to be bounded.
void verify_aperiodic_orbits(const RunModel& model, std::span<ContinuedOrbit* const> orbits) {
  const DynamicalSystem& system = *orbits[0]->system;
  const int64_t window_step_count = orbits[0]->windows.back().step_count;
  const int64_t step_count =
      std::clamp<int64_t>(1 << 14, window_step_count / 2, 2 * window_step_count);
  std::vector<TangentOrbit> tangent_orbits;
  for (const ContinuedOrbit* orbit : orbits) {
    tangent_orbits.push_back(
        {orbit->window_state, orbit->compute_tangent_scale(orbit->compute_point_scale())});
  }
  const std::vector<LyapunovExponents> exponents =
      measure_largest_exponents(system, tangent_orbits, step_count);
  std::set<std::pair<int64_t, OutcomeKind>> measured_cells;
  for (size_t k = 0; k < orbits.size(); ++k) {
    ContinuedOrbit& orbit = *orbits[k];
    orbit.limit = verify_aperiodic_orbit(
        orbit.windows, orbit.scale, exponents[k],
        orbit.is_flow() ? model.tolerances().search_integration : 0, model.tolerances());
    if (!orbit.limit.is_verified()) continue;
    orbit.limit.point = system.get_actions(orbit.state);
    orbit.limit.is_flow = orbit.is_flow();
    // Only the first replica of an outcome is reported.
    const int64_t cell_index = DynamicalSystem::get_replica(orbit.state).cell_index;
    if (model.can_linearize(system) &&
        measured_cells.emplace(cell_index, orbit.limit.kind).second) {
      measure_spectrum(system, tangent_orbits[k], std::min<int64_t>(step_count / 4, 1 << 17),
                       *orbit.limit.exponents);
    }
  }
}

// Floating-point numbers are finitely many, so a chaotic orbit can land exactly on an unstable
// periodic orbit. If that happens after the run, the orbit before the landing is the one that
// counts.
Certificate verify_chaos_before_landing(const RunModel& model, ContinuedOrbit orbit) {
  const auto is_periodic = [](const WindowStatistics& window) {
    return window.return_distance == 0 || window.low == window.high;
  };
  while (!orbit.windows.empty() && is_periodic(orbit.windows.back())) orbit.windows.pop_back();
  if (orbit.is_flow() || orbit.windows.empty()) return {};
  orbit.windows.pop_back();
  if (find_unsteady_motion(orbit.windows, orbit.scale, model.tolerances())) return {};
  orbit.state = orbit.window_state = orbit.start_state;
  ContinuedOrbit* const pointer = &orbit;
  verify_aperiodic_orbits(model, {&pointer, 1});
  return orbit.limit.kind == OutcomeKind::kChaotic ? orbit.limit : Certificate();
}

}  // namespace

Certificate verify_critical_tail(const RunModel& model, int64_t replica,
                                 std::span<const Epoch> epochs, const Vector& scale) {
  Certificate tail =
      extract_tail_actions(verify_convergent_tail(epochs, model.tolerances()), model.embedding());
  if (!tail.is_verified()) return tail;
  const Vector action_scale = scale.head(tail.point.size());
  // The coordinates are coupled, so one that appears settled can still follow the others.
  const double uncertainty = compute_relative_norm(tail.uncertainty, action_scale);
  if (!(uncertainty <= 4 * model.tolerances().arrival)) return {};
  const std::optional<NashVerdict> verdict =
      model.verify_nash(replica, tail.point, std::max(uncertainty, 1e-12) * action_scale);
  if (!verdict || !verdict->is_critical) return {};
  tail.point = verdict->point;
  tail.uncertainty = model.tolerances().point_distance * action_scale;
  return tail;
}

void find_limits(const RunModel& model, std::span<ContinuedOrbit> orbits) {
  search_limits(model, orbits);
  const auto try_verifier = [&](ContinuedOrbit& orbit, const auto& verify) {
    Certificate certificate = verify(model, orbit);
    const bool is_verified = certificate.is_verified();
    if (is_verified) orbit.limit = std::move(certificate);
    return is_verified;
  };
  std::map<std::pair<const DynamicalSystem*, size_t>, std::vector<ContinuedOrbit*>>
      aperiodic_candidates;
  for (ContinuedOrbit& orbit : orbits) {
    if (orbit.limit.is_verified()) {
      // Near a heteroclinic cycle, rounding pins an orbit to a saddle, or throws a flow off the
      // cycle.
      if ((orbit.limit.kind == OutcomeKind::kPoint && orbit.limit.is_attracting == false) ||
          (orbit.limit.kind == OutcomeKind::kDiverged && orbit.is_flow())) {
        try_verifier(orbit, verify_heteroclinic);
      }
      if (orbit.limit.is_attracting == false) try_verifier(orbit, verify_chaos_before_landing);
      continue;
    }
    if (orbit.limit.reason == ReasonCode::kNotANumber ||
        try_verifier(orbit, verify_slow_convergence) ||
        (is_slowing_down(orbit) && try_verifier(orbit, verify_heteroclinic)) ||
        try_verifier(orbit, verify_slow_divergence) || orbit.system->has_noise() ||
        (!orbit.is_flow() && orbit.trajectory->step_schedule.is_decaying)) {
      continue;
    }
    if (std::optional<Certificate> failure =
            find_unsteady_motion(orbit.windows, orbit.scale, model.tolerances())) {
      orbit.limit = std::move(*failure);
    } else if (!orbit.system->tangent_indices().empty()) {
      aperiodic_candidates[{orbit.system, orbit.windows.size()}].push_back(&orbit);
    }
  }
  for (const auto& [key, candidates] : aperiodic_candidates) {
    verify_aperiodic_orbits(model, candidates);
    for (ContinuedOrbit* orbit : candidates) {
      // Integration errors can sustain irregular loops next to a homoclinic one.
      if (orbit->windows.back().speed_ratio < 1e-3) try_verifier(*orbit, verify_heteroclinic);
    }
  }
}

}  // namespace gradplay
