#include "analysis/outcomes/noise_classifier.h"

#include <algorithm>

#include "analysis/dynamics/orbit_batch.h"
#include "analysis/outcomes/limit_outcome.h"
#include "analysis/outcomes/noisy_point.h"
#include "analysis/verifiers/arrival.h"
#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

constexpr size_t kDistanceSampleCount = 128;

// Tests whether the sample paths stay near a cycle, or spread like a chaotic or recurrent orbit.
TestResult test_orbit_concentration(const NoisyGroup& group) {
  const ContinuedOrbit& example = *group.members[0];
  const Tolerances& tolerances = group.model.tolerances();
  const Vector half_widths = compute_half_widths(example.limit, *example.trajectory, true);
  const std::vector<Vector> points = group.samples.select_points(kDistanceSampleCount);
  std::vector<double> distances;
  Vector low = points[0], high = points[0];
  for (const Vector& point : points) {
    distances.push_back(
        point.allFinite() ? compute_orbit_distance(example.limit, point, half_widths) : 1e300);
    low = low.cwiseMin(point);
    high = high.cwiseMax(point);
  }
  std::ranges::sort(distances);
  // The median of a normal distribution's magnitude is 0.4 times its ninth decile.
  const double distance =
      std::max(distances[distances.size() / 2], 0.4 * distances[distances.size() * 9 / 10]);
  const double coverage = compute_relative_norm(high - low, 2 * half_widths);
  if (coverage < 0.5) {
    return test_at_least("range of the sample paths, relative to the limit set", coverage, 0.5);
  }
  return test_at_most("distance of the sample paths, in half-widths of the limit set", distance,
                      tolerances.noisy_orbit_distance);
}

// Noise must not be what moves play across a chaotic set, so it must do little in one revolution.
TestResult test_weak_noise(const NoisyGroup& group) {
  const ContinuedOrbit& example = *group.members[0];
  const Vector half_widths = compute_half_widths(example.limit, *example.trajectory, true);
  const WindowStatistics& window = example.windows.back();
  const auto round_count = static_cast<int64_t>(static_cast<double>(window.step_count) /
                                                window.count_revolutions(half_widths)) +
                           1;
  std::vector<Vector> states;
  for (const Vector& state : group.samples.end_states) {
    states.insert(states.end(), 2, state);
    states.back()[DynamicalSystem::kStreamIndex] +=
        static_cast<double>(group.samples.end_states.size());
  }
  const std::vector<Matrix> ends =
      sample_orbits(*group.model.run().rules(), states, {&round_count, 1});
  std::vector<double> distances;
  for (size_t k = 0; k < ends.size(); k += 2) {
    distances.push_back(compute_relative_norm(ends[k].row(0) - ends[k + 1].row(0), half_widths));
  }
  return test_at_most("separation by noise in one revolution, in half-widths",
                      compute_median(distances), group.model.tolerances().noisy_orbit_distance);
}

TestResult test_outward_paths(const NoisyGroup& group) {
  size_t outward_count = 0;
  for (size_t p = 0; p < group.samples.paths.size(); ++p) {
    const SampledTrajectory& trajectory = *group.members[p % group.members.size()]->trajectory;
    const Vector displacement =
        group.samples.paths[p].bottomRows(1).transpose() - trajectory.get_embedded_point(0);
    outward_count +=
        !(compute_relative_norm(displacement, trajectory.compute_coordinate_scales()) <= 1);
  }
  return test_at_least("sample paths that leave the range of the run",
                       static_cast<double>(outward_count),
                       static_cast<double>(group.samples.paths.size()));
}

// Returns the noise-free limit with further evidence, or the reason why noise invalidates it.
Certificate verify_noisy_orbit(const NoisyGroup& group) {
  const ContinuedOrbit& example = *group.members[0];
  const StepSchedule& schedule = example.trajectory->step_schedule;
  Certificate certificate = example.limit;
  if (certificate.kind == OutcomeKind::kDiverged) {
    return certificate.require(test_outward_paths(group))
               ? certificate
               : certificate.reject(ReasonCode::kNotStationary);
  }
  const bool is_neutral = certificate.kind == OutcomeKind::kRecurrent;
  if (is_neutral && !(schedule.is_decaying && schedule.is_square_summable())) {
    return {.reason = ReasonCode::kNeutralFamily};
  }
  // The mean dynamics describe constant steps only near a point, and an expected round with
  // decaying steps has no invariant orbit.
  if (!certificate.is_verified() || certificate.is_flow != schedule.is_decaying ||
      certificate.kind == OutcomeKind::kHeteroclinic ||
      certificate.kind == OutcomeKind::kLeftDomain) {
    return {.reason = ReasonCode::kNotStationary};
  }
  if (!schedule.is_decaying) {
    const bool is_concentrated =
        certificate.require(test_orbit_concentration(group)) &&
        (certificate.kind != OutcomeKind::kChaotic || certificate.require(test_weak_noise(group)));
    return is_concentrated ? certificate : certificate.reject(ReasonCode::kNotStationary);
  }
  const AveragingResult averaging = verify_group_averaging(group);
  std::ranges::copy(averaging.evidence, std::back_inserter(certificate.evidence));
  if (averaging.failure) return certificate.reject(*averaging.failure);
  return averaging.bias.size() > 0 ? Certificate{.reason = ReasonCode::kPersistentBias}
                                   : certificate;
}

Certificate make_stationary_certificate(const NoisyGroup& group, DynamicsKind dynamics) {
  Certificate certificate = group.distribution;
  describe_distribution(group.model, dynamics, *group.members[0], group.samples, certificate);
  const AngleEmbedding& embedding = group.model.embedding();
  certificate.distribution->mean = embedding.extract_actions(certificate.distribution->mean);
  certificate.spread = extract_spread(embedding, certificate.spread);
  return certificate;
}

std::vector<ReplicaOutcome> classify_group(const RunModel& model, DynamicsKind dynamics,
                                           std::span<const ContinuedOrbit* const> members) {
  NoisyGroup group{model, members, SamplePaths(model, members)};
  if (group.samples.paths.empty()) return {members.size(), {{.reason = ReasonCode::kWorkLimit}}};
  const ContinuedOrbit& example = *members[0];
  if (!example.trajectory->step_schedule.is_decaying) {
    group.distribution = verify_stationary_distribution(group.samples.paths, model.tolerances());
  }
  const bool is_point = example.limit.kind == OutcomeKind::kPoint;
  Certificate certificate = is_point ? verify_noisy_point(group) : verify_noisy_orbit(group);
  const bool is_spread = group.distribution.is_verified() &&
                         compute_relative_norm(group.distribution.spread, example.scale) >
                             model.tolerances().point_distance;
  if (!certificate.is_verified() && is_spread) {
    certificate = make_stationary_certificate(group, dynamics);
  }

  std::vector<ReplicaOutcome> outcomes;
  for (const ContinuedOrbit* member : members) {
    if (!certificate.is_verified()) {
      outcomes.push_back({certificate});
    } else if (certificate.kind == OutcomeKind::kStationary) {
      const double distance =
          compute_orbit_distance(certificate, member->trajectory->get_last_point(),
                                 compute_half_widths(certificate, *member->trajectory, true));
      outcomes.push_back(make_outcome(
          certificate, test_at_most("final distance, in half-widths of the distribution", distance,
                                    model.tolerances().noisy_orbit_distance)));
    } else if (is_point) {
      outcomes.push_back(make_noisy_point_outcome(group, certificate, *member));
    } else {
      outcomes.push_back(make_outcome(certificate, test_run_arrival(model, *member)));
    }
  }
  return outcomes;
}

}  // namespace

std::vector<ReplicaOutcome> classify_noisy_replicas(const RunModel& model, DynamicsKind dynamics,
                                                    std::span<const ContinuedOrbit> orbits) {
  std::vector<std::vector<const ContinuedOrbit*>> groups;
  for (const ContinuedOrbit& orbit : orbits) {
    const auto group =
        std::ranges::find_if(groups, [&](const std::vector<const ContinuedOrbit*>& members) {
          const ContinuedOrbit& other = *members[0];
          const bool is_neutral = orbit.limit.kind == OutcomeKind::kRecurrent &&
                                  other.limit.kind == OutcomeKind::kRecurrent &&
                                  !orbit.trajectory->step_schedule.is_decaying;
          return model.run().get_game_id(other.trajectory->replica) ==
                     model.run().get_game_id(orbit.trajectory->replica) &&
                 (is_neutral ||
                  are_limits_equal(other.limit, orbit.limit, model.embedding(), other.scale));
        });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&orbit);
  }
  std::vector<ReplicaOutcome> outcomes(orbits.size());
  for (const std::vector<const ContinuedOrbit*>& members : groups) {
    std::vector<ReplicaOutcome> group_outcomes = classify_group(model, dynamics, members);
    for (size_t k = 0; k < members.size(); ++k) {
      outcomes[members[k] - orbits.data()] = std::move(group_outcomes[k]);
    }
  }
  return outcomes;
}

}  // namespace gradplay
