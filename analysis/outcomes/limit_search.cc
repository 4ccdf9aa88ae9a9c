#include "analysis/outcomes/limit_search.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/verifiers/arrival.h"
#include "analysis/verifiers/closed_orbit.h"
#include "analysis/verifiers/divergence.h"
#include "analysis/verifiers/periodic_orbit.h"

namespace gradplay {
namespace {

constexpr int64_t kFirstWindowStepCount = 64;
constexpr size_t kMaxKnownLimitCount = 32;
constexpr size_t kMaxImplicitSize = 64;
// Windows agree this well on a cycle, and rarely in chaos.
constexpr double kSteadyMomentDistance = 3e-3;

constexpr double kMaxSampleDistance = 0.01;  // from the nearest sample of a cycle, in amplitudes

// An attractor that is already verified, with a window that is known to converge to it.
struct KnownLimit {
  const ContinuedOrbit* orbit;
  Vector basin_radius;
};

Vector compute_max_distances(const WindowStatistics& window, const Vector& point) {
  return (window.high - point).cwiseMax(point - window.low);
}

double compute_range_distance(const WindowStatistics& a, const WindowStatistics& b,
                              const Vector& amplitudes) {
  return compute_relative_norm((a.low - b.low).cwiseAbs().cwiseMax((a.high - b.high).cwiseAbs()),
                               amplitudes);
}

class LimitSearch {
 public:
  LimitSearch(const RunModel& model, std::span<ContinuedOrbit> orbits) : model_(model) {
    for (ContinuedOrbit& orbit : orbits) active_orbits_.push_back(&orbit);
  }

  void run() {
    const DynamicalSystem& system = *active_orbits_[0]->system;
    const int64_t horizon = model_.get_horizon(system);
    if (horizon < 3 * kFirstWindowStepCount) {
      for (ContinuedOrbit* orbit : active_orbits_) orbit->limit.reason = ReasonCode::kWorkLimit;
      return;
    }
    if (model_.can_linearize(system)) measure_memory_magnitudes(system);
    for (step_count_ = kFirstWindowStepCount; !active_orbits_.empty(); step_count_ *= 2) {
      model_.check_work(system, 2 * step_count_);
      is_final_ = 4 * step_count_ > horizon;
      simulate_window();
      std::erase_if(active_orbits_,
                    [&](ContinuedOrbit* orbit) { return examine_orbit(*orbit) || is_final_; });
    }
  }

 private:
  // The memory of a rule may vanish at the limit, so its unit is taken from the start of the run.
  void measure_memory_magnitudes(const DynamicalSystem& system) {
    if (std::ranges::is_permutation(system.tangent_indices(), system.action_indices())) return;
    std::vector<Vector> states;
    for (const ContinuedOrbit* orbit : active_orbits_) states.push_back(orbit->first_state);
    for_each_batch(system, states, [&](OrbitBatch& batch, size_t first_index) {
      for (int64_t step_count = 1; step_count < kFirstWindowStepCount; step_count *= 2) {
        batch.advance(step_count);
        for (size_t lane = 0; lane < batch.size(); ++lane) {
          const Vector state = batch.get_state(lane).cwiseAbs();
          Vector& magnitudes = active_orbits_[first_index + lane]->memory_magnitudes;
          if (magnitudes.size() == 0) magnitudes.setZero(state.size());
          magnitudes = state.array().isFinite().select(magnitudes.cwiseMax(state), magnitudes);
        }
      }
    });
  }

  void simulate_window() {
    std::map<const DynamicalSystem*, std::vector<ContinuedOrbit*>> orbits_by_system;
    for (ContinuedOrbit* orbit : active_orbits_) orbits_by_system[orbit->system].push_back(orbit);
    for (const auto& [system, orbits] : orbits_by_system) {
      std::vector<Vector> states, return_scales;
      for (ContinuedOrbit* orbit : orbits) {
        states.push_back(orbit->window_state = std::move(orbit->state));
        return_scales.push_back(orbit->windows.empty()
                                    ? orbit->scale
                                    : compute_amplitudes(orbit->windows.back(), orbit->scale));
      }
      std::vector<WindowStatistics> windows =
          simulate_windows(*system, states, return_scales, step_count_);
      for (size_t k = 0; k < orbits.size(); ++k) {
        orbits[k]->state = std::move(states[k]);
        orbits[k]->windows.push_back(std::move(windows[k]));
      }
    }
  }

  // Returns whether the search for this orbit has ended.
  bool examine_orbit(ContinuedOrbit& orbit) {
    const WindowStatistics& window = orbit.windows.back();
    const double range = compute_max_norm(window.get_range());
    const bool is_finite = window.end_point.allFinite();
    if (range > kOverflowMagnitude || !is_finite) {
      const bool has_grown =
          range > 1e10 * orbit.trajectory->compute_coordinate_scales().maxCoeff();
      orbit.limit = has_grown ? Certificate{OutcomeKind::kDiverged, ReasonCode::kOverflow}
                              : Certificate{.reason = ReasonCode::kNotANumber};
      if (has_grown || !is_finite) return true;
    }
    if (!model_.is_in_domain(orbit.trajectory->replica, orbit.system->get_actions(orbit.state))) {
      orbit.limit = {OutcomeKind::kLeftDomain, ReasonCode::kLeftDomain};
      return true;
    }
    orbit.scale = orbit.scale.cwiseMax(window.get_range());
    if (orbit.is_flow() && !adapt_integration(orbit)) return true;
    if (orbit.windows.size() < 2) return false;
    if (!orbit.can_use_newton(model_)) {
      // Only the convergence of the tail can be verified, and it has nothing more to gain.
      return orbit.windows.size() >= 4 &&
             compute_relative_norm(window.get_range(), orbit.scale) <= 1e-12 &&
             !orbit.system->has_noise();
    }
    if (match_known_limit(orbit)) return true;
    orbit.limit = verify_candidates(orbit);
    if (orbit.limit.is_attracting == true) remember_limit(orbit);
    return orbit.limit.is_verified();
  }

  // Switches to the implicit method if it is faster. Returns false if the flow chatters at a kink,
  // and advances more slowly than the rules would.
  bool adapt_integration(ContinuedOrbit& orbit) const {
    constexpr int64_t kMinStiffStepCount = 1024;
    constexpr double kMinStiffStepsPerRevolution = 1000;
    constexpr int64_t kImplicitStepCost = 8;
    const FlowSystems& flow = *model_.get_flow();
    const WindowStatistics& window = orbit.windows.back();
    flow.set_error_scale(orbit.state, window.get_range() + 1e-8 * orbit.scale);
    const auto step_count = static_cast<double>(step_count_);
    if (step_count_ < kMinStiffStepCount) return true;
    const double duration = window.end_clock - window.start_clock;
    if (orbit.system == &flow.get_explicit_system() &&
        orbit.system->tangent_indices().size() <= kMaxImplicitSize &&
        window.count_revolutions(orbit.scale) * kMinStiffStepsPerRevolution < step_count) {
      const int64_t trial_step_count = std::min<int64_t>(step_count_, 8192);
      OrbitBatch trial(flow.get_implicit_system(), orbit.state);
      trial.advance(trial_step_count / kImplicitStepCost);
      if ((trial.get_clock() - window.end_clock) * step_count >
          duration * static_cast<double>(trial_step_count)) {
        orbit.system = &flow.get_implicit_system();
        return true;
      }
    }
    if (model_.run().is_flow() ||
        duration > 1e-3 * step_count * orbit.trajectory->step_schedule.last_step ||
        compute_relative_norm(window.get_range(), orbit.scale) > 0.1) {
      return true;
    }
    orbit.windows.clear();
    return false;
  }

  int64_t get_forcing_period(ContinuedOrbit& orbit) const {
    if (orbit.forcing_period == 0) {
      orbit.forcing_period = find_forcing_period(*orbit.system, orbit.state);
    }
    return orbit.forcing_period;
  }

  Certificate verify_period(ContinuedOrbit& orbit, int64_t period) const {
    const bool is_exactly_periodic = !orbit.is_flow() && orbit.windows.back().return_distance == 0;
    const bool is_at_rest = compute_max_norm(orbit.windows.back().get_range()) == 0;
    PeriodicCandidate candidate{orbit.state,
                                orbit.compute_tangent_scale(orbit.compute_point_scale()),
                                std::lcm(period, get_forcing_period(orbit)),
                                is_final_ || is_exactly_periodic || is_at_rest};
    if (orbit.is_flow()) candidate.state[kStepSizeIndex] = orbit.compute_euler_step();
    if (candidate.period > 16 * kMaxPeriod) return {};
    return verify_periodic_orbit(
        orbit.is_flow() ? model_.get_flow()->get_euler_system() : *orbit.system, candidate,
        model_.tolerances());
  }

  Certificate verify_candidates(ContinuedOrbit& orbit) const {
    const WindowStatistics& window = orbit.windows.back();
    const WindowStatistics& previous = orbit.windows.end()[-2];
    const Vector point_scale = orbit.compute_point_scale();
    const double range = compute_relative_norm(window.get_range(), point_scale);
    const double revolution_count = window.count_revolutions(point_scale);
    const double previous_range = compute_relative_norm(previous.get_range(), point_scale);
    Certificate failure;
    const bool is_at_rest = (window.get_range().array() <=
                             1e-11 * window.end_point.array().abs() + 1e-15 * point_scale.array())
                                .all();
    if (is_at_rest ||
        (range < 0.7 * previous_range && range < 10 * model_.tolerances().basin_distance) ||
        (is_final_ && (range < 0.99 * previous_range || revolution_count < 1))) {
      failure = verify_period(orbit, 1);
      if (failure.is_verified()) return failure;
    }
    if (!orbit.is_flow() && window.return_step_count > 1 &&
        window.return_distance <= (is_final_ ? 1e-3 : 1e-6)) {
      Certificate certificate = verify_period(orbit, window.return_step_count);
      if (certificate.is_verified()) return certificate;
    }

    constexpr double kMinStepsPerRevolution = 8;
    constexpr double kMaxRevolutionCount = 40;  // in one period
    const Vector amplitudes = compute_amplitudes(window, orbit.scale);
    const double distance =
        std::max(compute_range_distance(previous, window, amplitudes),
                 revolution_count < 12 ? 0 : compute_moment_distance(previous, window, amplitudes));
    const double steps_per_revolution = static_cast<double>(window.step_count) / revolution_count;
    if (revolution_count < 2 || steps_per_revolution < kMinStepsPerRevolution ||
        distance > (is_final_ ? 3 : 1) * kSteadyMomentDistance) {
      return failure;
    }
    Vector cycle_scale = amplitudes;
    cycle_scale(orbit.system->embedding().angle_indices()).setConstant(range);
    const ClosedCandidate candidate{
        orbit.state, orbit.compute_tangent_scale(cycle_scale),
        static_cast<int64_t>(steps_per_revolution *
                             std::min(kMaxRevolutionCount, revolution_count)) +
            64,
        get_forcing_period(orbit), is_final_};
    Certificate certificate = verify_closed_orbit(*orbit.system, candidate, model_.tolerances());
    return certificate.is_verified() ? certificate : failure;
  }

  void remember_limit(const ContinuedOrbit& orbit) {
    std::vector<KnownLimit>& limits =
        known_limits_[model_.run().get_game_id(orbit.trajectory->replica)];
    if (limits.size() == kMaxKnownLimitCount) limits.erase(limits.begin());
    const Vector scale = orbit.compute_point_scale();
    const Vector distances = (orbit.system->get_embedded_point(orbit.state) -
                              orbit.system->embedding().embed_actions(orbit.limit.point))
                                 .cwiseAbs();
    // The verifier has shown that the dynamics are linear up to this distance.
    const double radius =
        std::min(compute_relative_norm(distances, scale), model_.tolerances().basin_distance);
    limits.push_back({&orbit, std::max(radius, 1e-13) * scale});
  }

  bool match_known_limit(ContinuedOrbit& orbit) {
    const WindowStatistics& window = orbit.windows.back();
    for (const auto& [known_orbit, basin_radius] :
         known_limits_[model_.run().get_game_id(orbit.trajectory->replica)]) {
      const Certificate& limit = known_orbit->limit;
      // A drifting variable, such as the weight of an unused action, must be verified for each
      // orbit.
      if (limit.has_drift) continue;
      const WindowStatistics& known_window = known_orbit->windows.back();
      const Vector amplitudes = compute_amplitudes(known_window, known_orbit->scale);
      const bool is_match =
          limit.kind == OutcomeKind::kPoint
              ? compute_relative_norm(
                    compute_max_distances(window,
                                          orbit.system->embedding().embed_actions(limit.point)),
                    basin_radius) <= 1
              : compute_range_distance(known_window, window, amplitudes) <=
                        model_.tolerances().basin_distance &&
                    limit.reason == ReasonCode::kClosedOrbit &&
                    compute_orbit_distance(limit, window.end_point, amplitudes) <=
                        kMaxSampleDistance;
      if (!is_match) continue;
      orbit.limit = limit;
      return true;
    }
    return false;
  }

  const RunModel& model_;
  std::vector<ContinuedOrbit*> active_orbits_;
  std::map<int64_t, std::vector<KnownLimit>> known_limits_;  // by game ID
  int64_t step_count_ = 0;                                   // of the current window
  bool is_final_ = false;
};

}  // namespace

void search_limits(const RunModel& model, std::span<ContinuedOrbit> orbits) {
  if (!orbits.empty()) LimitSearch(model, orbits).run();
}

}  // namespace gradplay
