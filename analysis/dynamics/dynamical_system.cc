#include "analysis/dynamics/dynamical_system.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_set>

#include "analysis/dynamics/window_statistics.h"
#include "engine/cost_model.h"
#include "engine/passes/lowering.h"
#include "engine/passes/phase_splitting.h"
#include "engine/passes/scheduling.h"
#include "formula/ir/ops.h"
#include "formula/passes/adjoint.h"
#include "formula/passes/derivative.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

Expr make_stream_variable() { return make_variable("#stream", {}); }

// Removes the state that the actions do not depend on, such as running averages for [record], and
// the assignments that change nothing.
void prune_unused_state(SystemDefinition& definition) {
  std::unordered_set<Expr> live_variables(definition.control_variables.begin(),
                                          definition.control_variables.end());
  live_variables.insert(make_clock_variable());
  for (std::vector<Expr> worklist = {definition.actions}; !worklist.empty();) {
    for (const Expr variable : collect_variables(std::exchange(worklist, {}))) {
      if (!live_variables.insert(variable).second) continue;
      const auto update = std::ranges::find(definition.step, variable, &Assignment::target);
      if (update != definition.step.end()) worklist.push_back(update->value);
    }
  }
  std::erase_if(definition.start, [&](const Assignment& assignment) {
    return !live_variables.contains(assignment.target);
  });
  std::erase_if(definition.step, [&](const Assignment& assignment) {
    return !live_variables.contains(assignment.target) || assignment.value == assignment.target;
  });
}

// Makes the per-round draws read the stream variable, and returns whether there are any.
bool redirect_draws(Step& step) {
  bool has_draws = false;
  Rewriter rewriter([&](Expr node, std::vector<Expr> operands) {
    if (node->op == Op::kUniform && !is_constant(node->operands[1])) {
      has_draws = true;
      operands[0] = broadcast(make_stream_variable(), operands[0].shape());
    }
    return remake_node(node, std::move(operands));
  });
  for (Assignment& assignment : step) assignment.value = rewriter(assignment.value);
  return has_draws;
}

// Returns whether `update` only adds to its target, or overwrites it, with values whose derivative
// with respect to `updated_variables` is 0. Examples are a count of moves and a status flag.
bool is_counter(const Assignment& update, const std::unordered_set<Expr>& updated_variables) {
  std::unordered_set<Expr> dependent_nodes;
  const std::vector<Expr> nodes = sort_topologically({&update.value, 1});
  std::unordered_set<Expr> differentiated_nodes = {update.value};
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (size_t k = 0; differentiated_nodes.contains(*node) && k < (*node)->operands.size(); ++k) {
      if (has_derivative(*node, k)) differentiated_nodes.insert((*node)->operands[k]);
    }
  }
  for (const Expr node : nodes) {
    if (!differentiated_nodes.contains(node)) continue;
    if (updated_variables.contains(node) && node != update.target) return false;
    bool is_dependent = node == update.target;
    for (size_t k = 0; k < node->operands.size(); ++k) {
      is_dependent |= has_derivative(node, k) && dependent_nodes.contains(node->operands[k]);
    }
    if (!is_dependent) continue;
    constexpr std::array kCounterOps = {Op::kVariable, Op::kAdd,  Op::kWhere, Op::kView, Op::kCopy,
                                        Op::kConcat,   Op::kTake, Op::kPut,   Op::kMax};
    if (std::ranges::count(kCounterOps, node->op) == 0) return false;
    dependent_nodes.insert(node);
  }
  return true;
}

// The interpreter copies a table whenever it updates a row, which its estimated cost omits. A large
// state is therefore compiled at once.
Kernel make_step_kernel(const Step& step, size_t state_size) {
  constexpr size_t kLargeStateSize = 1024;
  return Kernel(step, {.replica_rounds = state_size > kLargeStateSize ? 1e9 : 0});
}

}  // namespace

Expr make_start_actions(size_t coordinate_count) {
  return make_variable("#start_actions", {static_cast<int64_t>(coordinate_count)});
}

Expr make_clock_variable() { return make_variable("#clock", {}); }

DynamicalSystem::DynamicalSystem(SystemDefinition definition, AngleEmbedding embedding)
    : definition_(std::move(definition)),
      embedding_(std::move(embedding)),
      tangent_kernel_([this] { return build_tangent_kernel(); }),
      window_kernel_([this] { return build_kernel(build_window_accumulators(*this)); }) {
  prune_unused_state(definition_);
  Step& step = definition_.step;
  has_noise_ = redirect_draws(step);
  definition_.start.insert(definition_.start.begin(),
                           {{make_repetition_index(), make_repetition_index()},
                            {make_cell_index(), make_cell_index()},
                            {make_clock_variable(), make_clock_variable()},
                            {make_stream_variable(), make_repetition_index()}});
  initializer_.emplace(
      std::vector{make_repetition_index(), make_cell_index(), make_clock_variable(),
                  make_start_actions(embedding_.coordinate_count())},
      engine::get_step_values(definition_.start));

  std::unordered_set<Expr> updated_variables;
  for (const Assignment& assignment : step) updated_variables.insert(assignment.target);
  const std::vector<Expr> action_variables = collect_variables({&definition_.actions, 1});
  is_time_dependent_ = count_uses(engine::get_step_values(step)).contains(make_round_index());
  for (const auto& [variable, initial_value] : definition_.start) {
    variables_.push_back(variable);
    state_size_ += variable.size();
    const auto update = std::ranges::find(step, variable, &Assignment::target);
    if (variable == make_clock_variable() ||
        std::ranges::count(definition_.control_variables, variable) > 0) {
      continue;
    }
    if (update == step.end()) {
      constant_variables_.push_back(variable);
    } else if (std::ranges::count(action_variables, variable) == 0 &&
               is_counter(*update, updated_variables)) {
      is_time_dependent_ = true;
    } else {
      tangent_variables_.push_back(variable);
      for (size_t i = state_size_ - variable.size(); i < state_size_; ++i) {
        tangent_indices_.push_back(i);
      }
    }
  }
  tangent_ = make_variable("#tangent", {std::max<int64_t>(std::ssize(tangent_indices_), 1)});

  const Vector state_indices =
      Vector::LinSpaced(state_size_, 0, static_cast<double>(state_size_ - 1)).array().round();
  for (const double index : VectorFunction(variables_, {definition_.actions})(state_indices)) {
    action_indices_.push_back(static_cast<size_t>(index));
  }

  Phase phase{.finish = step};
  const Step setup = engine::hoist_invariants(phase, constant_variables_);
  step_kernel_ = {Kernel(setup), make_step_kernel(phase.finish, state_size_)};
  operation_count_ = engine::CostModel(engine::lower_step(phase.finish)).operation_count() + 1;
}

size_t DynamicalSystem::get_state_index(Expr variable) const {
  size_t index = 0;
  for (size_t k = 0; variables_.at(k) != variable; ++k) index += variables_[k].size();
  return index;
}

Vector DynamicalSystem::make_state(ReplicaId replica, double clock, const Vector& actions) const {
  Vector input = Vector::Zero(initializer_->input_size());
  input.head(3) << static_cast<double>(replica.repetition_index),
      static_cast<double>(replica.cell_index), clock;
  input.segment(3, actions.size()) = actions;
  return (*initializer_)(input, 0);
}

Vector DynamicalSystem::subtract_states(const Vector& a, const Vector& b) const {
  Vector difference = a - b;
  for (int64_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) difference[i] = 0;
  }
  for (const size_t coordinate : embedding_.angle_indices()) {
    double& angle = difference[action_indices_[coordinate]];
    angle = std::remainder(angle, 2 * std::numbers::pi);
  }
  return difference;
}

Expr DynamicalSystem::build_time_step() const {
  const auto update =
      std::ranges::find(definition_.step, make_clock_variable(), &Assignment::target);
  return update == definition_.step.end()
             ? Expr(1.0)
             : apply_elementwise_exact(Op::kSub, {update->value, update->target});
}

MeasuringKernel DynamicalSystem::build_kernel(const Step& accumulators) const {
  Phase phase{.finish = definition_.step};
  phase.finish.insert(phase.finish.end(), accumulators.begin(), accumulators.end());
  const Step setup = engine::hoist_invariants(phase, constant_variables_);
  return {Kernel(setup), make_step_kernel(phase.finish, state_size_)};
}

// Substitutes v + t dv for every variable v. The next tangent is the derivative in t at t = 0.
MeasuringKernel DynamicalSystem::build_tangent_kernel() const {
  if (tangent_variables_.empty()) return *step_kernel_;
  const Expr t = make_variable("#t", {});
  Rewriter perturbation_rewriter;
  int64_t offset = 0;
  for (const Expr variable : tangent_variables_) {
    const Expr direction = reshape(slice(tangent_, 0, offset, variable.size()), variable.shape());
    perturbation_rewriter.bind(variable, variable + t * direction);
    offset += variable.size();
  }
  std::vector<Expr> values;
  for (const Expr variable : tangent_variables_) {
    const auto update = std::ranges::find(definition_.step, variable, &Assignment::target);
    values.push_back(flatten(perturbation_rewriter(update->value)));
  }
  const Expr derivative = compute_jvp(concat(values), t, 1.0);
  return build_kernel(
      {{tangent_, finalize_arithmetic({Rewriter(resimplify_node, {{t, 0.0}})(derivative)})[0]}});
}

}  // namespace gradplay
