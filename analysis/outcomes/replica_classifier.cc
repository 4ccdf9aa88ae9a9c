#include "analysis/outcomes/replica_classifier.h"

#include <algorithm>

#include "analysis/outcomes/limit_outcome.h"
#include "analysis/outcomes/noise_classifier.h"
#include "analysis/outcomes/record_classifier.h"
#include "analysis/verifiers/arrival.h"
#include "analysis/verifiers/consistency.h"

namespace gradplay {
namespace {

// Reports 3 instead of 3.000000000000001, if the difference is within the uncertainty.
void round_to_short_decimals(Vector& point, const Vector& uncertainty) {
  for (int64_t i = 0; i < point.size(); ++i) {
    if (!(uncertainty[i] > 1e-280)) continue;
    const double factor = std::pow(10.0, -std::ceil(std::log10(uncertainty[i])) - 5);
    const double rounded = std::round(point[i] * factor) / factor + 0;
    if (std::abs(rounded - point[i]) <= uncertainty[i] && factor >= 1) point[i] = rounded;
  }
}

bool has_steady_range(const SampledTrajectory* trajectory) {
  const std::vector<Epoch> epochs = split_into_epochs(*trajectory);
  if (epochs.empty()) return true;
  const Vector scale = trajectory->compute_coordinate_scales();
  const double ratio = compute_relative_norm(epochs.back().high - epochs.back().low, scale) /
                       compute_relative_norm(epochs[0].high - epochs[0].low, scale);
  return ratio > 0.1 && ratio < 10;
}

class BatchClassifier {
 public:
  BatchClassifier(const RunModel& model, std::span<const SampledTrajectory> trajectories)
      : model_(model),
        run_(model.run()),
        trajectories_(trajectories),
        outcomes_(trajectories.size()) {}

  std::vector<ReplicaOutcome> classify() && {
    std::vector<const SampledTrajectory*> constant_step_cases, decaying_step_cases, stopped_cases;
    for (const SampledTrajectory& trajectory : trajectories_) {
      if (std::optional<Certificate> certificate = find_recorded_ending(trajectory)) {
        get_outcome(&trajectory) = {*certificate};
        if (certificate->reason == ReasonCode::kStopCondition) stopped_cases.push_back(&trajectory);
      } else if (!run_.is_flow() && trajectory.last_state.size() == 0) {
        get_outcome(&trajectory) = classify_record(model_, trajectory);
      } else {
        (run_.is_flow() || trajectory.step_schedule.is_decaying ? decaying_step_cases
                                                                : constant_step_cases)
            .push_back(&trajectory);
      }
    }
    refine_stopped_points(stopped_cases);
    classify_constant_steps(constant_step_cases);
    classify_decaying_steps(decaying_step_cases);
    for (const SampledTrajectory& trajectory : trajectories_) finish_outcome(trajectory);
    return std::move(outcomes_);
  }

 private:
  using CaseList = std::vector<const SampledTrajectory*>;

  ReplicaOutcome& get_outcome(const SampledTrajectory* trajectory) {
    return outcomes_[trajectory - trajectories_.data()];
  }
  bool is_noisy() const { return run_.rules() != nullptr && run_.rules()->has_noise(); }

  std::optional<Certificate> find_recorded_ending(const SampledTrajectory& trajectory) const {
    const bool is_finite = trajectory.last_actions.allFinite();
    if (trajectory.status == ReplicaStatus::kLeftDomain ||
        (run_.is_flow() && is_finite &&
         !model_.is_in_domain(trajectory.replica, trajectory.last_actions))) {
      return Certificate{OutcomeKind::kLeftDomain, ReasonCode::kLeftDomain};
    }
    if (!is_finite) return Certificate{OutcomeKind::kDiverged, ReasonCode::kOverflow};
    if (trajectory.rounds.back() == 0) return Certificate{.reason = ReasonCode::kNoRounds};
    if (trajectory.status != ReplicaStatus::kConverged) return std::nullopt;
    return Certificate{.kind = OutcomeKind::kPoint,
                       .reason = ReasonCode::kStopCondition,
                       .point = trajectory.last_actions};
  }

  // A rule stops near its limit, which its mean dynamics locate exactly.
  void refine_stopped_points(const CaseList& cases) {
    if (cases.empty() || run_.experiment().markov || model_.get_small_flow() == nullptr) return;
    for (const ContinuedOrbit& orbit : continue_replicas(model_, DynamicsKind::kMeanFlow, cases)) {
      ReplicaOutcome outcome = make_outcome(model_, orbit);
      if (outcome.kind == OutcomeKind::kPoint) get_outcome(orbit.trajectory) = std::move(outcome);
    }
  }

  // `dynamics` are free of noise. If the model lacks them, a noisy run is judged by its sample
  // paths alone.
  void classify_by_limits(DynamicsKind dynamics, const CaseList& cases) {
    if (cases.empty()) return;
    std::vector<ContinuedOrbit> orbits;
    if (model_.get_system(dynamics) != nullptr) {
      orbits = continue_replicas(model_, dynamics, cases);
    } else if (is_noisy()) {
      for (const SampledTrajectory* trajectory : cases) {
        orbits.emplace_back(model_, DynamicsKind::kRules, *trajectory, Vector());
      }
    } else {
      for (const SampledTrajectory* trajectory : cases) {
        get_outcome(trajectory) = {{.reason = ReasonCode::kWorkLimit}};
      }
    }
    if (is_noisy()) {
      std::vector<ReplicaOutcome> outcomes = classify_noisy_replicas(model_, dynamics, orbits);
      for (size_t k = 0; k < orbits.size(); ++k) {
        get_outcome(orbits[k].trajectory) = std::move(outcomes[k]);
      }
      return;
    }
    for (const ContinuedOrbit& orbit : orbits) {
      const StepSchedule& schedule = orbit.trajectory->step_schedule;
      // Unless their squares are summable, the steps move a run from one neutral orbit to the next.
      const bool is_displaced = orbit.limit.kind == OutcomeKind::kRecurrent &&
                                schedule.is_decaying && !schedule.is_square_summable();
      get_outcome(orbit.trajectory) = is_displaced
                                          ? ReplicaOutcome{{.reason = ReasonCode::kNeutralFamily}}
                                          : make_outcome(model_, orbit);
    }
  }

  CaseList select_unexplained(const CaseList& cases) {
    CaseList selected;
    std::ranges::copy_if(
        cases, std::back_inserter(selected), [&](const SampledTrajectory* trajectory) {
          const ReplicaOutcome& outcome = get_outcome(trajectory);
          return !outcome.is_verified() && outcome.reason != ReasonCode::kNotReached &&
                 outcome.reason != ReasonCode::kNoiseNotAveraged &&
                 outcome.reason != ReasonCode::kStalled;
        });
    return selected;
  }

  // Continues the actual rules. They are not autonomous, or not deterministic, so only the kinds
  // that need no invariant set with a period or an exponent can be verified.
  void classify_by_rules(const CaseList& cases) {
    for (const ContinuedOrbit& orbit : continue_replicas(model_, DynamicsKind::kRules, cases)) {
      const OutcomeKind kind = orbit.limit.kind;
      if (kind != OutcomeKind::kPoint && kind != OutcomeKind::kDiverged &&
          kind != OutcomeKind::kHeteroclinic) {
        continue;
      }
      ReplicaOutcome outcome = make_outcome(model_, orbit);
      outcome.exponents.reset();
      get_outcome(orbit.trajectory) = std::move(outcome);
    }
  }

  // Nothing holds play on a neutral orbit, so a term that the mean dynamics omit, such as a
  // vanishing anchor, can move it off. The actual rules must stay on the orbit.
  void confirm_neutral_orbits(CaseList cases) {
    std::erase_if(cases, [&](const SampledTrajectory* trajectory) {
      return get_outcome(trajectory).kind != OutcomeKind::kRecurrent;
    });
    for (const ContinuedOrbit& orbit : continue_replicas(model_, DynamicsKind::kRules, cases)) {
      ReplicaOutcome& outcome = get_outcome(orbit.trajectory);
      if (orbit.limit.is_verified()) {
        outcome = make_outcome(model_, orbit);
      } else if (!(compute_orbit_distance(outcome, orbit.system->get_embedded_point(orbit.state),
                                          compute_half_widths(outcome, *orbit.trajectory, false)) <=
                   model_.tolerances().noisy_orbit_distance)) {
        outcome = {{.reason = ReasonCode::kNeutralFamily}};
      }
    }
  }

  void classify_constant_steps(const CaseList& cases) {
    if (cases.empty()) return;
    if (!is_noisy()) return classify_by_limits(DynamicsKind::kRules, cases);
    const bool has_expected_round = model_.get_system(DynamicsKind::kExpectedRound) != nullptr;
    classify_by_limits(has_expected_round ? DynamicsKind::kExpectedRound : DynamicsKind::kMeanFlow,
                       cases);
    CaseList remaining_cases = select_unexplained(cases);
    // A large ensemble is continued only where the run itself is shrinking or growing.
    constexpr int64_t kMaxContinuedCount = 64;
    if (run_.replica_count() > kMaxContinuedCount) std::erase_if(remaining_cases, has_steady_range);
    classify_by_rules(remaining_cases);
  }

  void classify_decaying_steps(const CaseList& cases) {
    if (cases.empty()) return;
    if (run_.is_flow()) return classify_by_limits(DynamicsKind::kMeanFlow, cases);
    // The mean dynamics describe neither summable steps nor a kink.
    CaseList flow_cases;
    std::ranges::copy_if(
        cases, std::back_inserter(flow_cases), [&](const SampledTrajectory* trajectory) {
          return trajectory->step_schedule.is_nonsummable() && model_.get_flow() != nullptr;
        });
    classify_by_limits(DynamicsKind::kMeanFlow, flow_cases);
    if (!is_noisy()) confirm_neutral_orbits(flow_cases);
    if (is_noisy()) {
      CaseList remaining_cases = select_unexplained(cases);
      std::erase_if(remaining_cases, [&](const SampledTrajectory* trajectory) {
        return get_outcome(trajectory).reason == ReasonCode::kNeutralFamily;
      });
      if (!remaining_cases.empty() && model_.get_system(DynamicsKind::kExpectedRound) != nullptr) {
        classify_by_limits(DynamicsKind::kExpectedRound, remaining_cases);
      }
    }
    classify_by_rules(select_unexplained(cases));
  }

  // Adds the Nash verdict of a point, and cross-checks the result.
  void finish_outcome(const SampledTrajectory& trajectory) {
    ReplicaOutcome& outcome = get_outcome(&trajectory);
    if (!is_consistent(outcome)) outcome = {{.reason = ReasonCode::kInconsistent}};
    const bool is_point =
        outcome.kind == OutcomeKind::kPoint || outcome.heading_kind == OutcomeKind::kPoint;
    if (!is_point || outcome.uncertainty.size() == 0) return;
    const int64_t game_id = run_.get_game_id(trajectory.replica);
    const auto known = std::ranges::find_if(known_verdicts_, [&](const KnownVerdict& verdict) {
      return verdict.game_id == game_id && verdict.point == outcome.point;
    });
    if (known != known_verdicts_.end()) {
      outcome.nash = known->verdict;
    } else {
      outcome.nash = model_.verify_nash(trajectory.replica, outcome.point, outcome.uncertainty);
      known_verdicts_.push_back({game_id, outcome.point, outcome.nash});
    }
    if (outcome.nash && outcome.nash->is_critical) outcome.point = outcome.nash->point;
    round_to_short_decimals(outcome.point, outcome.uncertainty);
  }

  struct KnownVerdict {
    int64_t game_id;
    Vector point;
    std::optional<NashVerdict> verdict;
  };

  const RunModel& model_;
  const RunReplay& run_;
  std::span<const SampledTrajectory> trajectories_;
  std::vector<ReplicaOutcome> outcomes_;
  std::vector<KnownVerdict> known_verdicts_;
};

}  // namespace

std::vector<ReplicaOutcome> classify_replicas(const RunModel& model,
                                              std::span<const SampledTrajectory> trajectories) {
  return BatchClassifier(model, trajectories).classify();
}

}  // namespace gradplay
