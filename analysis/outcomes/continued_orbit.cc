#include "analysis/outcomes/continued_orbit.h"

#include <algorithm>

namespace gradplay {

ContinuedOrbit::ContinuedOrbit(const RunModel& model, DynamicsKind dynamics,
                               const SampledTrajectory& replica_trajectory, const Vector& actions)
    : trajectory(&replica_trajectory),
      system(model.get_system(dynamics)),
      first_state(trajectory->first_state),
      state(trajectory->last_state),
      scale(trajectory->compute_coordinate_scales()) {
  const ReplicaId replica = model.run().get_replica_id(trajectory->replica);
  const Vector first_actions = model.embedding().extract_actions(trajectory->get_embedded_point(0));
  if (dynamics == DynamicsKind::kExpectedRound) {
    first_state = system->make_state(replica, 0, first_actions);
    state = system->make_state(replica, trajectory->rounds.back(), actions);
  } else if (dynamics == DynamicsKind::kMeanFlow) {
    const double tolerance = model.tolerances().search_integration;
    first_state = model.get_flow()->make_state(replica, first_actions, scale, tolerance);
    state = model.get_flow()->make_state(replica, actions, scale, tolerance);
  }
  start_state = state;
}

Vector ContinuedOrbit::compute_point_scale() const {
  const Vector magnitudes = system->get_embedded_point(state).cwiseAbs();
  const double largest = std::max(scale.maxCoeff(), magnitudes.maxCoeff());
  Vector result = scale;
  for (int64_t i = 0; i < result.size(); ++i) {
    const bool has_moved = scale[i] > 1e-9 * magnitudes[i] + 1e-280 &&
                           (magnitudes[i] > 0 || scale[i] > 1e-12 * largest);
    if (!has_moved) {
      result[i] = magnitudes[i] > 1e-280 ? magnitudes[i] : largest > 1e-280 ? largest : 1;
    }
  }
  const AngleEmbedding& embedding = system->embedding();
  result(embedding.probability_indices()).setOnes();
  result(embedding.angle_indices()).setOnes();
  result.tail(embedding.angle_indices().size()).setOnes();
  return result;
}

Vector ContinuedOrbit::compute_tangent_scale(const Vector& point_scale) const {
  Vector magnitudes = state.array().isFinite().select(state.cwiseAbs(), 0);
  if (memory_magnitudes.size() > 0) magnitudes = magnitudes.cwiseMax(memory_magnitudes);
  // The elements of a variable have the same unit.
  Vector state_scale(state.size());
  int64_t offset = 0;
  for (const Expr variable : system->variables()) {
    const double magnitude = compute_max_norm(magnitudes.segment(offset, variable.size()));
    state_scale.segment(offset, variable.size()).setConstant(magnitude > 1e-280 ? magnitude : 1);
    offset += variable.size();
  }
  state_scale(system->action_indices()) = point_scale.head(system->action_indices().size());
  return state_scale(system->tangent_indices());
}

// The factor is not round, since a multiplier 1 + h λ that is exactly 0 would indicate a
// projection.
double ContinuedOrbit::compute_euler_step() const {
  return 0.00137035999 * trajectory->times.back();
}

std::optional<RestPoint> find_flow_rest_point(const RunModel& model, const ContinuedOrbit& orbit,
                                              const Vector& actions, const Vector& bias) {
  const FlowSystems* flow = model.get_small_flow();
  if (flow == nullptr) return std::nullopt;
  const Vector scale = orbit.compute_point_scale().head(actions.size());
  Vector state = flow->make_state(DynamicalSystem::get_replica(orbit.state), actions, scale, 0);
  state[kStepSizeIndex] = orbit.compute_euler_step();
  flow->set_bias(state, bias);
  return find_rest_point(flow->get_euler_system(), state, scale, model.tolerances());
}

std::vector<Epoch> split_into_epochs(const SampledTrajectory& trajectory) {
  std::vector<Epoch> epochs;
  for (const double fraction : {0.125, 0.25, 0.5, 1.0}) {
    const size_t begin = trajectory.find_sample_index(fraction / 2);
    const size_t end = trajectory.find_sample_index(fraction);
    if (end == begin) continue;
    auto [low, high] = trajectory.compute_bounds(begin, end + 1);
    epochs.push_back({std::move(low), std::move(high), trajectory.get_embedded_point(end)});
  }
  return epochs;
}

}  // namespace gradplay
