#include "analysis/outcomes/noisy_point.h"

#include <algorithm>
#include <numbers>

#include "analysis/field/constraint_geometry.h"
#include "analysis/outcomes/limit_outcome.h"
#include "analysis/verifiers/arrival.h"
#include "analysis/verifiers/point_attraction.h"
#include "analysis/verifiers/stationary_distribution.h"

namespace gradplay {
namespace {

constexpr double kMaxStrayFraction = 0.125;   // of the paths of a run that is still converging
constexpr double kRelaxedContraction = 1e-3;  // over four run lengths
constexpr double kMaxSpreadMultiple = 4;

Vector compute_rms_distances(const SamplePaths& samples, const Vector& point) {
  Vector squares = Vector::Zero(point.size());
  for (const Matrix& path : samples.paths) {
    squares += (path.rowwise() - point.transpose()).cwiseAbs2().colwise().mean();
  }
  return (squares / static_cast<double>(samples.paths.size())).cwiseSqrt();
}

PointAttraction measure_group_attraction(const NoisyGroup& group, const Vector& point) {
  const RunModel& model = group.model;
  const ContinuedOrbit& example = *group.members[0];
  const SampledTrajectory& trajectory = *example.trajectory;
  const DynamicsKind dynamics =
      example.is_flow() ? DynamicsKind::kMeanFlow : DynamicsKind::kExpectedRound;
  const DynamicalSystem& system = *model.get_system(dynamics);
  // Noise that dies out still moves play a little along a continuum of points.
  const double negligible_distance = example.limit.is_attracting == true
                                         ? model.tolerances().point_distance
                                         : model.tolerances().basin_distance;
  AttractionQuery query{
      .point = point,
      .negligible_distance = negligible_distance * example.scale,
      .duration = 4 * (example.is_flow() ? trajectory.times.back() : trajectory.rounds.back()),
      .max_step_count = model.get_horizon(system) / 2};
  for (const Vector& sample : group.samples.select_points(4 * group.samples.paths.size())) {
    query.states.push_back(
        ContinuedOrbit(model, dynamics, trajectory, model.embedding().extract_actions(sample))
            .state);
  }
  return measure_attraction(system, query);
}

TestResult test_space_fraction(const NoisyGroup& group, const Vector& spread) {
  const RunReplay& run = group.model.run();
  const ReplicaId id = run.get_replica_id(group.members[0]->trajectory->replica);
  const ConstraintGeometry geometry(
      specialize_blocks(run.blocks(), id.cell_index, id.repetition_index), {});
  double max_fraction = 0;
  for (const ConstraintGeometry::BlockGeometry& block : geometry.blocks()) {
    for (size_t i = block.begin; i < block.end; ++i) {
      const double width = block.has_norm_constraint()  ? 2 * block.size
                           : block.has_sum_constraint() ? block.size
                           : block.kind == ActionSpace::Kind::kCircle
                               ? std::numbers::pi
                               : geometry.high()[i] - geometry.low()[i];
      if (width > 0) max_fraction = std::max(max_fraction, spread[i] / width);
    }
  }
  return test_at_most("spread, relative to the space", max_fraction,
                      group.model.tolerances().space_fraction);
}

// Tests whether the paths remain as near as a run that has reached the point, over their second
// half.
TestResult test_converged_paths(const NoisyGroup& group, const Vector& point) {
  size_t stray_count = 0;
  for (size_t p = 0; p < group.samples.paths.size(); ++p) {
    const SampledTrajectory& trajectory = *group.members[p % group.members.size()]->trajectory;
    const Matrix& path = group.samples.paths[p];
    const Vector distances = (path.bottomRows(path.rows() / 2).rowwise() - point.transpose())
                                 .cwiseAbs()
                                 .colwise()
                                 .maxCoeff();
    const Vector early_distances =
        trajectory.compute_max_distances(point, trajectory.find_sample_index(1.0 / 32) + 1);
    stray_count +=
        !(compute_relative_norm(distances, early_distances) <= group.model.tolerances().arrival);
  }
  return test_at_most(
      "fraction of the sample paths that stray",
      static_cast<double>(stray_count) / static_cast<double>(group.samples.paths.size()),
      kMaxStrayFraction);
}

// Returns 1 for each coordinate in which the point is a root of the mean velocity, and 0 where a
// boundary or a kink holds it. There, noise displaces play to one side without any bias.
Vector find_free_coordinates(const NoisyGroup& group, const Vector& actions) {
  const FlowSystems* flow = group.model.get_small_flow();
  if (flow == nullptr || group.members[0]->limit.is_attracting != true) {
    return Vector::Zero(actions.size());
  }
  const SampledTrajectory& trajectory = *group.members[0]->trajectory;
  const Vector speeds =
      flow->compute_velocity(group.model.run().get_replica_id(trajectory.replica), actions)
          .cwiseAbs();
  const Vector scale = group.members[0]->scale.head(actions.size());
  Vector is_free =
      (speeds.array() * trajectory.times.back() <= 1e-4 * scale.array()).cast<double>();
  for (const auto& [begin, end] : group.model.embedding().simplex_ranges()) {
    if (actions.segment(begin, end - begin).minCoeff() < 1e-6) {
      is_free.segment(begin, end - begin).setZero();
    }
  }
  return is_free;
}

// Multiplicative noise can stabilise a point that repels the expected round.
void set_pathwise_stability(const NoisyGroup& group, Certificate& certificate) {
  const ContinuedOrbit orbit(group.model, DynamicsKind::kRules, *group.members[0]->trajectory, {});
  const TangentOrbit tangent_orbit{orbit.state,
                                   orbit.compute_tangent_scale(orbit.compute_point_scale())};
  const ExponentEstimate exponent =
      estimate_exponents(*orbit.system, {&tangent_orbit, 1}, 1, group.samples.round_count)[0][0];
  if (exponent.value > exponent.error) return;
  certificate.exponents = {.largest = exponent};
  certificate.is_attracting = exponent.value < -exponent.error ? std::optional(true) : std::nullopt;
}

void set_biased_point(Certificate& certificate, Vector point, Vector uncertainty) {
  certificate.reason = ReasonCode::kBiasedLimit;
  certificate.point = std::move(point);
  certificate.uncertainty = std::move(uncertainty);
}

// With constant steps, a biased estimator shifts the mean of the stationary distribution.
void correct_stationary_bias(const NoisyGroup& group, Certificate& certificate) {
  constexpr double kMinOffset = 0.5;  // in standard deviations; curvature alone causes less
  const AngleEmbedding& embedding = group.model.embedding();
  const Vector& mean = group.distribution.distribution->mean;
  Vector squares = Vector::Zero(mean.size());
  for (const Matrix& path : group.samples.paths) {
    squares += (path.colwise().mean().transpose() - mean).cwiseAbs2();
  }
  const Vector error = group.model.tolerances().significance * squares.cwiseSqrt() /
                       static_cast<double>(group.samples.paths.size());
  const Vector threshold =
      error.cwiseMax(kMinOffset * group.distribution.spread) + 1e-6 * group.members[0]->scale;
  const Vector offset =
      extract_spread(embedding, (mean - embedding.embed_actions(certificate.point)).cwiseAbs());
  if (!(offset.array() > extract_spread(embedding, threshold).array()).any()) return;
  const Vector free_offset = offset.cwiseProduct(find_free_coordinates(group, certificate.point));
  if (!(free_offset.array() == offset.array()).all()) return;
  set_biased_point(certificate, embedding.extract_actions(mean), extract_spread(embedding, error));
}

// With decaying steps, the limit is the root of the mean velocity plus the bias that persists.
bool correct_persistent_bias(const NoisyGroup& group, const AveragingResult& averaging,
                             Certificate& certificate) {
  const Vector bias = averaging.bias.cwiseProduct(find_free_coordinates(group, certificate.point));
  if (bias.isZero(0)) return true;
  const ContinuedOrbit& example = *group.members[0];
  const auto solve_with_bias = [&](const Vector& offset) {
    return find_flow_rest_point(group.model, example, example.trajectory->last_actions, offset);
  };
  const std::optional<RestPoint> root = solve_with_bias(bias);
  const std::optional<RestPoint> shifted_root =
      solve_with_bias(bias + group.model.tolerances().significance * averaging.bias_error);
  if (!root || !shifted_root || root->rates.empty() || root->rates[0] >= 0) return false;
  set_biased_point(certificate, root->actions, (shifted_root->actions - root->actions).cwiseAbs());
  return true;
}

}  // namespace

Vector extract_spread(const AngleEmbedding& embedding, Vector spread) {
  for (size_t k = 0; k < embedding.angle_indices().size(); ++k) {
    double& angle = spread[embedding.angle_indices()[k]];
    angle = std::hypot(angle, spread[embedding.coordinate_count() + k]);
  }
  return spread.head(embedding.coordinate_count());
}

AveragingResult verify_group_averaging(const NoisyGroup& group) {
  const RunModel& model = group.model;
  const ContinuedOrbit& example = *group.members[0];
  const int64_t replica = example.trajectory->replica;
  AveragingQuery query{group.samples.end_states,
                       example.scale.head(model.embedding().coordinate_count()),
                       std::clamp<int64_t>(group.samples.round_count / 4, 512, 1 << 15),
                       [&](double round) { return model.run().compute_max_step(replica, round); }};
  if (const FlowSystems* flow = model.get_flow()) {
    query.compute_velocity = [flow,
                              id = model.run().get_replica_id(replica)](const Vector& actions) {
      return flow->compute_velocity(id, actions);
    };
  }
  return verify_noise_averaging(*model.run().rules(), query, model.tolerances());
}

Certificate verify_noisy_point(const NoisyGroup& group) {
  const Tolerances& tolerances = group.model.tolerances();
  const AngleEmbedding& embedding = group.model.embedding();
  const ContinuedOrbit& example = *group.members[0];
  Certificate certificate = example.limit;
  if (certificate.reason == ReasonCode::kSummableSteps) return certificate;
  if (certificate.policies.size() > 0) {
    double change = 0;
    for (const Vector& state : group.samples.end_states) {
      const Vector actions = group.model.run().rules()->get_actions(state);
      change = std::max(change, compute_max_norm(group.model.compute_policies(
                                                     example.trajectory->replica, actions) -
                                                 certificate.policies));
    }
    return certificate.require(test_at_most("change in a probability on the sample paths", change,
                                            tolerances.arrival))
               ? certificate
               : certificate.reject(ReasonCode::kNotStationary);
  }
  const Vector point = embedding.embed_actions(certificate.point);
  const bool is_decaying = example.trajectory->step_schedule.is_decaying;
  const bool is_stationary = group.distribution.is_verified();
  const Vector spread = compute_rms_distances(group.samples, point);
  if (!spread.allFinite()) return {.reason = ReasonCode::kNotStationary};
  certificate.reason = ReasonCode::kConcentratedNoise;
  if (certificate.is_attracting == false && !is_decaying) {
    set_pathwise_stability(group, certificate);
  }
  if (compute_relative_norm(spread, example.scale) <= tolerances.point_distance) return certificate;

  AveragingResult averaging;
  if (is_decaying) {
    averaging = verify_group_averaging(group);
    for (const TestResult& test : averaging.evidence) {
      if (!certificate.require(test)) return certificate.reject(*averaging.failure);
    }
  }
  const PointAttraction attraction = measure_group_attraction(group, point);
  // Where the limit was found as a convergent tail, the samples are as near as the noise-free steps
  // allow.
  const bool is_at_kink = is_decaying && !example.is_flow();
  if (!is_at_kink &&
      !certificate.require(
          test_at_most("fraction of the samples that do not return", attraction.remaining_fraction,
                       is_stationary ? tolerances.escape_fraction : kMaxStrayFraction))) {
    return certificate.reject(ReasonCode::kNotStationary);
  }
  const bool is_relaxed =
      is_stationary || (is_decaying && attraction.median_contraction <= kRelaxedContraction);
  if (!is_relaxed) {
    if (is_decaying || certificate.require(test_converged_paths(group, point))) return certificate;
    return certificate.reject(ReasonCode::kNotStationary);
  }

  if (is_stationary) {
    if (!certificate.require(test_at_most("fraction of the samples that start an excursion",
                                          attraction.excursion_fraction,
                                          tolerances.escape_fraction))) {
      return certificate.reject(ReasonCode::kNotStationary);
    }
    correct_stationary_bias(group, certificate);
  } else if (averaging.bias.size() > 0 && !correct_persistent_bias(group, averaging, certificate)) {
    return {.reason = ReasonCode::kPersistentBias};
  }
  const Vector centre = embedding.embed_actions(certificate.point);
  certificate.spread = compute_rms_distances(group.samples, centre);
  if (is_stationary &&
      (!certificate.require(
           test_space_fraction(group, extract_spread(embedding, certificate.spread))) ||
       !certificate.require(test_at_most("spread, in median distances",
                                         measure_tail_weight(group.samples.paths, centre),
                                         tolerances.tail_weight)))) {
    return certificate.reject(ReasonCode::kNotStationary);
  }
  if (!is_stationary &&
      test_space_fraction(group, extract_spread(embedding, certificate.spread)).passed != true) {
    certificate.spread = {};
  }
  return certificate;
}

ReplicaOutcome make_noisy_point_outcome(const NoisyGroup& group, const Certificate& certificate,
                                        const ContinuedOrbit& member) {
  if (certificate.policies.size() > 0 || certificate.reason == ReasonCode::kSummableSteps) {
    return make_outcome(group.model, member);
  }
  const AngleEmbedding& embedding = group.model.embedding();
  const SampledTrajectory& trajectory = *member.trajectory;
  const Vector distances = trajectory.compute_rms_distances(
      embedding.embed_actions(certificate.point), trajectory.find_sample_index(0.75));
  TestResult test = test_arrival(certificate, {trajectory, embedding, member.windows, true},
                                 group.model.tolerances());
  if (test.passed != true && certificate.spread.size() > 0) {
    const Vector spread =
        certificate.spread + group.model.tolerances().arrival / kMaxSpreadMultiple * member.scale;
    test = test_at_most("final distance, in spreads of the sample paths",
                        compute_relative_norm(distances, spread), kMaxSpreadMultiple);
  }
  ReplicaOutcome outcome = make_outcome(certificate, std::move(test));
  const bool is_at_point = compute_relative_norm(distances, member.scale) <= 1e-15;
  outcome.spread = extract_spread(embedding, is_at_point ? 0 * distances : 1 * distances);
  return outcome;
}

}  // namespace gradplay
