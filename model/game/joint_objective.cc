#include "model/game/joint_objective.h"

#include "formula/ir/ops.h"
#include "model/game/analysis_params.h"

namespace gradplay {
namespace {

// Returns the member's coordinates of the flat joint action `point`.
Expr get_member_action(const Experiment& experiment, const PlayerReference& self, Expr point) {
  int64_t offset = 0;
  for (size_t index = 0; index < self.player_index; ++index) {
    offset += count_elements(experiment.players[index].get_stacked_shape());
  }
  const Player& player = experiment.players[self.player_index];
  const Shape shape = player.get_stacked_shape();
  const Expr actions = reshape(slice(point, 0, offset, count_elements(shape)), shape);
  return player.count ? take(actions, self.index) : actions;
}

}  // namespace

JointObjective::JointObjective(ParamTable& params, const AgentPartition& partition,
                               std::function<Expr(size_t)> get_action, EvaluationContext evaluation)
    : params_(params), partition_(partition), evaluation_(std::move(evaluation)) {
  evaluation_.get_action = std::move(get_action);
}

Expr JointObjective::get_self_action(const AgentClassMembers& members) const {
  const Expr stacked_action = evaluation_.get_action(members.self.player_index);
  return params_.experiment().players[members.self.player_index].count
             ? take(stacked_action, members.self.index)
             : stacked_action;
}

Expr JointObjective::map_members(
    size_t player_index, const std::function<Expr(const AgentClassMembers&)>& build_value) const {
  return partition_.gather_player_value(player_index, [&](size_t class_index) {
    const AgentClassMembers& members = partition_.agent_classes()[class_index];
    return AgentClassBatcher(members.size())
        .batch_stacked(finalize_arithmetic({build_value(members)})[0]);
  });
}

Expr JointObjective::map_members(size_t player_index, Expr (Objective::*build_quantity)()) const {
  return map_members(player_index, [&](const AgentClassMembers& members) {
    EvaluationContext member_evaluation = evaluation_;
    member_evaluation.self_action = member_evaluation.observed_self_action =
        get_self_action(members);
    if (const Expr deviation = find_internal_param(params_, kDeviationParam)) {
      member_evaluation.self_action =
          get_member_action(params_.experiment(), members.self, deviation);
    }
    member_evaluation.get_action = [&](size_t other_index) {
      return evaluation_.get_action(other_index == kOpponentIndex ? player_index : other_index);
    };
    Objective objective(params_, members.self, member_evaluation);
    const Expr result = (objective.*build_quantity)();
    if (const int64_t objective_sample_count = objective.sample_count();
        objective_sample_count > 0) {
      sample_count_ = sample_count_ > 0 ? std::min(sample_count_, objective_sample_count)
                                        : objective_sample_count;
    }
    return result;
  });
}

}  // namespace gradplay
