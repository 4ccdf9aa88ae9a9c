#include "analysis/claims/estimator_noise.h"

#include <algorithm>

#include "analysis/field/vector_field.h"
#include "formula/ir/ops.h"
#include "formula/passes/expression_properties.h"
#include "formula/passes/rewrite.h"
#include "model/compiler/execution_plan.h"
#include "model/compiler/program_fusion.h"
#include "model/game/joint_objective.h"

namespace gradplay {
namespace {

constexpr double kMaxOperations = 1e5;  // a larger formula would exceed the limit of the algebra

// Returns a copy of `experiment` whose rules record the gradient estimate and never update the
// action.
Experiment make_frozen_experiment(Experiment experiment, int64_t cell_index) {
  const SourceLocation location = experiment.location;
  Algorithm recording_rule{.name = "record", .is_builtin = true};
  recording_rule.state = {{"estimate", Formula(parse_formula("0 * x", location))}};
  recording_rule.set_update("estimate = g(x)", location);
  const auto rule = std::make_shared<const Algorithm>(std::move(recording_rule));
  for (Player& player : experiment.players) {
    player.rule = {rule, {}, location};
    player.activation_condition = {};
    player.moves_per_round = 1;
    player.channels.clear();
  }
  experiment.domain = {};
  experiment.is_alternating = false;
  experiment.record = {.state = true};

  Rewriter first_replica_rewriter(
      remake_node,
      {{make_repetition_index(), 0.0}, {make_cell_index(), static_cast<double>(cell_index)}});
  ParamTable params(experiment);
  std::vector<Param> fixed_params;
  for (const Param& param : experiment.params) {
    const Expr value = params.get_value(param);
    fixed_params.push_back(
        param.sweep_values || is_constant(value)
            ? param
            : Param{param.name, Formula(first_replica_rewriter(value), location)});
  }
  experiment.params = std::move(fixed_params);
  return experiment;
}

Expr get_recorded_value(const ExecutionPlan& plan, const std::string& name) {
  return std::ranges::find(plan.recording_step, name,
                           [](const Assignment& assignment) { return assignment.target->name; })
      ->value;
}

// Returns the estimates at `point` in round n + 1. Round n initialises the estimators' state.
Expr build_estimates(const Experiment& frozen_experiment, Expr point) {
  const ExecutionPlan plan = build_plan(frozen_experiment);
  const Program program = fuse_programs(plan);
  Bindings state, actions;
  for (const auto& [target, value] : program.start.finish) state[target] = value;
  std::vector<Expr> estimates;
  for (int64_t offset = 0; const Player& player : frozen_experiment.players) {
    const Expr action = get_recorded_value(plan, player.name);
    const std::vector<Expr> variables = collect_variables({&action, 1});
    if (variables.size() != 1 || flatten(variables[0]) != flatten(action)) {
      throw InputError("the members of '{}' do not share one program", player.name);
    }
    actions[variables[0]] = state[variables[0]] =
        reshape(slice(point, 0, offset, action.size()), variables[0].shape());
    offset += action.size();
    estimates.push_back(flatten(get_recorded_value(plan, player.name + "_estimate")));
  }
  const auto advance = [&] {
    Rewriter rewriter(remake_node, state);
    for (const auto& [target, value] : program.round.finish) {
      if (!actions.contains(target)) state[target] = rewriter(value);
    }
  };
  advance();
  const bool has_state = std::ranges::any_of(frozen_experiment.players, [](const Player& player) {
    return !player.estimator.algorithm->state.empty();
  });
  if (has_state) {
    state[make_round_index()] = make_round_index() + 1;
    advance();
  }
  return substitute(concat(estimates), state);
}

bool has_builtin_probes(const Player& player) {
  const Algorithm& estimator = *player.estimator.algorithm;
  return estimator.is_builtin &&
         std::ranges::count(estimator.options, "delta", &NamedFormula::name) > 0;
}

Expr build_probe_radii(const Experiment& experiment) {
  ParamTable params(experiment);
  const AgentPartition partition(params);
  const JointObjective objective(params, partition, nullptr, {});
  std::vector<Expr> radii;
  for (const Player& player : experiment.players) {
    radii.push_back(
        flatten(objective.map_members(radii.size(), [&](const AgentClassMembers& members) {
          const auto option = player.estimator.options.find("delta");
          if (!has_builtin_probes(player)) return Expr(0.0);
          if (option == player.estimator.options.end()) {
            return Expr(1.0);  // the default is a constant
          }
          ExperimentScope scope(params,
                                make_name_bindings(experiment, members.self, make_round_index()));
          return reduce_all(Op::kMaxOf, option->second.compile(scope));
        })));
  }
  return concat(radii);
}

// A built-in estimator without `noise` has the expectation that its `mean` declares, up to the
// smoothing by its probes. If it makes no draws, or is custom, it is compared with ω itself, from
// which `stop_gradient` may make it differ.
Expr build_reference(Experiment frozen_experiment, const SymbolicGame& game, Expr estimates) {
  std::vector<Player>& players = frozen_experiment.players;
  const auto is_builtin = [](const Player& player) {
    return player.estimator.algorithm->is_builtin;
  };
  const auto makes_draws = [&](const Player& player) {
    return game.sample_count > 0 || player.feedback == FeedbackKind::kActions ||
           player.estimator.algorithm->name != "exact";
  };
  if (!std::ranges::all_of(players, is_builtin) || std::ranges::none_of(players, makes_draws)) {
    return game.pathwise_field ? game.pathwise_field : game.field;
  }
  bool has_noise = false;
  for (Player& player : players) has_noise |= static_cast<bool>(std::exchange(player.noise, {}));
  return has_noise ? build_estimates(frozen_experiment, game.point) : estimates;
}

}  // namespace

std::optional<EstimateFormulas> build_estimate_formulas(const Experiment& experiment,
                                                        const GameInstance& instance,
                                                        int64_t cell_index) {
  Rewriter specialize(remake_node, {{make_repetition_index(), 0.0},
                                    {make_cell_index(), static_cast<double>(cell_index)}});
  const auto project = [&](Expr value) {
    SymbolicGame game = instance.game;
    game.field = specialize(value);
    return -build_descent_field(game);
  };
  try {
    const Experiment frozen_experiment = make_frozen_experiment(experiment, cell_index);
    const Expr estimates = build_estimates(frozen_experiment, instance.game.point);
    if (count_operations({estimates}) > kMaxOperations) return std::nullopt;
    return EstimateFormulas{
        project(estimates),
        project(estimates - build_reference(frozen_experiment, instance.game, estimates)),
        specialize(build_probe_radii(frozen_experiment))};
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace gradplay
