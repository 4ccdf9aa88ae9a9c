#include "model/compiler/symbolic_game.h"

#include <algorithm>
#include <array>

#include "model/compiler/expected_dynamics.h"
#include "model/compiler/program_builder.h"
#include "model/compiler/program_fusion.h"
#include "model/compiler/round_param.h"
#include "model/compiler/small_step_limit.h"
#include "model/game/analysis_params.h"
#include "model/game/initial_conditions.h"
#include "model/game/joint_objective.h"

namespace gradplay {
namespace {

int64_t get_action_size(const Player& player) { return count_elements(player.get_stacked_shape()); }

// Returns a function that maps a player index to its slice of the flat joint action `point`.
std::function<Expr(size_t)> make_action_accessor(const Experiment& experiment, Expr point) {
  std::vector<Expr> actions;
  int64_t offset = 0;
  for (const Player& player : experiment.players) {
    actions.push_back(
        reshape(slice(point, 0, offset, get_action_size(player)), player.get_stacked_shape()));
    offset += get_action_size(player);
  }
  return [actions](size_t player_index) { return actions[player_index]; };
}

Expr concat_over_players(const Experiment& experiment,
                         const std::function<Expr(size_t)>& build_value) {
  std::vector<Expr> parts;
  for (size_t player_index = 0; player_index < experiment.players.size(); ++player_index) {
    parts.push_back(flatten(build_value(player_index)));
  }
  return concat(parts);
}

void append_coordinate_names(const Experiment& experiment, const Player& player,
                             int64_t member_index, std::vector<std::string>& coordinate_names) {
  const auto labels = experiment.get_axis_labels(player);
  const Shape strides = compute_row_major_strides(player.shape);
  for (int64_t element_index = 0; element_index < count_elements(player.shape); ++element_index) {
    std::string& name = coordinate_names.emplace_back(player.format_member_name(member_index));
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      const int64_t index = element_index / strides[axis] % player.shape[axis];
      name += "[" + (labels[axis].empty() ? std::to_string(index) : labels[axis][index]) + "]";
    }
  }
}

void add_blocks(ParamTable& params, const AgentPartition& partition, size_t player_index,
                SymbolicGame& game) {
  const Player& player = params.experiment().players[player_index];
  std::vector<ActionSpace> spaces(player.member_count());
  for (const size_t class_index : partition.get_class_indices(player_index)) {
    const AgentClassMembers& members = partition.agent_classes()[class_index];
    const ActionSpace space = build_action_space(params, members.self);
    for (int64_t position = 0; position < members.size(); ++position) {
      Rewriter slicer = make_member_slicer(members.size(), position);
      ActionSpace& member_space = spaces[members.indices[position]] = space;
      for (Expr* bound :
           {&member_space.lower_bound, &member_space.upper_bound, &member_space.size}) {
        if (*bound) *bound = slicer(*bound);
      }
    }
  }
  const Algorithm* rule = player.rule.algorithm.get();
  const bool is_fixed = rule != nullptr && rule->is_builtin && rule->name == "fixed";
  for (int64_t member_index = 0; member_index < player.member_count(); ++member_index) {
    game.blocks.push_back({player.format_member_name(member_index), player_index,
                           std::ssize(game.coordinate_names), count_elements(player.shape),
                           spaces[member_index], player.is_finite, is_fixed});
    append_coordinate_names(params.experiment(), player, member_index, game.coordinate_names);
  }
}

// Returns each member's largest step size over its coordinates, or 1 if it has no step size.
Expr build_step_sizes(ParamTable& params, const JointObjective& joint_objective, Expr round) {
  return concat_over_players(params.experiment(), [&](size_t player_index) {
    return joint_objective.map_members(player_index, [&](const AgentClassMembers& members) {
      const Expr step = build_step_size(params, members, round);
      return step ? reduce_all(Op::kMaxOf, step) : 1.0;
    });
  });
}

bool has_custom_memory(const Player& player) {
  return std::ranges::any_of(std::array{player.rule.algorithm, player.estimator.algorithm},
                             [](const auto& algorithm) {
                               return algorithm && !algorithm->is_builtin &&
                                      !algorithm->state.empty() && !algorithm->mean_formula;
                             });
}

// Compiles the fused round under `Strategy`, constructed with `options`, starting at `point`.
template <class Strategy, class... Options>
ExpectedRound compile_expected_round(ParamTable& params, Expr point, Options... options) {
  const Experiment& experiment = params.experiment();
  const AgentPartition partition(params);
  const JointObjective initial_actions(params, partition, make_action_accessor(experiment, point),
                                       {});
  const Strategy dynamics(initial_actions, options...);
  const CompileContext context{params, partition, dynamics};
  ProgramBuilder program_builder(context);
  ExecutionPlan plan;
  program_builder.build_programs(plan);
  Program fused_program = fuse_programs(plan);
  return {std::move(fused_program.start.finish), std::move(fused_program.round.finish),
          concat_over_players(experiment,
                              [&](size_t player_index) {
                                return get_stacked_action(context, program_builder, player_index);
                              }),
          std::ranges::any_of(experiment.players, has_custom_memory)};
}

}  // namespace

SymbolicGame build_symbolic_game(const Experiment& experiment, const ParamValues& values) {
  ParamValues true_cost_values = values;
  true_cost_values[kTrueCostParam] = 1.0;
  ParamTable params(experiment, std::move(true_cost_values));
  const AgentPartition partition(params);
  SymbolicGame game;
  for (size_t player_index = 0; player_index < experiment.players.size(); ++player_index) {
    add_blocks(params, partition, player_index, game);
  }
  game.point = make_variable("#point", {std::ssize(game.coordinate_names)});

  const auto last_round = static_cast<double>(std::max<int64_t>(experiment.round_count, 1));
  const Expr round = values.contains(kRoundParam) ? values.at(kRoundParam) : Expr(last_round);
  const auto get_action = make_action_accessor(experiment, game.point);
  const JointObjective joint_objective(
      params, partition, get_action,
      {.round = round, .draw_round = 1.0, .sample_count = kDefaultSampleCount});
  const auto concat_over_members =
      [&](const std::function<Expr(const AgentClassMembers&)>& build_value) {
        return concat_over_players(experiment, [&](size_t player_index) {
          return joint_objective.map_members(player_index, build_value);
        });
      };
  game.field = concat_over_players(experiment, [&](size_t player_index) {
    return joint_objective.build_gradients(player_index);
  });
  if (std::ranges::count(experiment.players, Player::ObjectiveKind::kGradient,
                         &Player::objective_kind) == 0) {
    game.costs = concat_over_players(
        experiment, [&](size_t player_index) { return joint_objective.build_costs(player_index); });
  }
  game.projection = concat_over_members([&](const AgentClassMembers& members) {
    return project(build_action_space(params, members.self),
                   joint_objective.get_self_action(members));
  });
  if (experiment.domain) game.domain = build_domain_check(params, get_action, round);
  game.step_sizes = build_step_sizes(params, joint_objective, make_round_index());
  game.initial_point = concat_over_members(
      [&](const AgentClassMembers& members) { return build_initial_action(params, members); });
  game.sample_count = joint_objective.sample_count();
  if (game.sample_count > 0) {
    const JointObjective pathwise_objective(params, partition, get_action, {.round = round});
    game.pathwise_field = concat_over_players(experiment, [&](size_t player_index) {
      return pathwise_objective.build_gradients(player_index);
    });
    if (game.costs) {
      game.pathwise_costs = concat_over_players(experiment, [&](size_t player_index) {
        return pathwise_objective.build_costs(player_index);
      });
    }
  }
  return game;
}

Expr build_mean_velocity(const Experiment& experiment, const ParamValues& values, Expr point) {
  ParamTable params(experiment, values);
  const Expr scale = make_variable("#step_scale", {});
  const ExpectedRound round_map = compile_expected_round<MeanDynamics>(params, point, scale);
  const auto last_round = static_cast<double>(std::max<int64_t>(experiment.round_count, 1));
  const AgentPartition partition(params);
  const Expr step_sizes =
      build_step_sizes(params, JointObjective(params, partition, nullptr, {}), last_round);
  const Expr max_step = reduce_all(Op::kMaxOf, step_sizes);
  return finalize_arithmetic(
      {build_small_step_limit(round_map, {.point = point,
                                          .step_scale = scale,
                                          .time_scale = where(max_step, 1 / max_step, 0.0),
                                          .round = last_round})})[0];
}

ExpectedRound build_expected_round(const Experiment& experiment, const ParamValues& values,
                                   Expr point, Expr step_scale) {
  ParamTable params(experiment, values);
  return compile_expected_round<ExpectedDynamics>(params, point, step_scale,
                                                  ExpectedDynamics::LossPolicy::kRejected);
}

ExpectedRound build_mean_loss_round(const Experiment& experiment, Expr point) {
  ParamTable params(experiment);
  return compile_expected_round<ExpectedDynamics>(params, point, Expr(1.0),
                                                  ExpectedDynamics::LossPolicy::kAveraged);
}

}  // namespace gradplay
