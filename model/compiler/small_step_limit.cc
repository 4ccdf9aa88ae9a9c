#include "model/compiler/small_step_limit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "formula/ir/composites.h"
#include "formula/ir/ops.h"
#include "formula/passes/derivative.h"
#include "formula/passes/rewrite.h"

namespace gradplay {
namespace {

// Each evaluation of the velocity solves dense systems in the fast memory and in the actions.
constexpr int64_t kMaxDenseSize = 64;
// Exceeds the rounding error of spectral_radius(), so that a neutral variable is not fast.
constexpr double kMinRelaxationRate = 1e-9;
// Newton's method is exact after k steps for a cascade of k variables that are each affine in
// themselves, such as a running mean and a running variance.
constexpr size_t kMaxNewtonSteps = 4;

Bindings to_bindings(const Step& step) {
  Bindings bindings;
  for (const Assignment& assignment : step) bindings[assignment.target] = assignment.value;
  return bindings;
}

// Splits fused multiply-adds first, so that a product with a step of 0 vanishes.
bool depends_on(Expr value, Expr variable) {
  value = Rewriter([](Expr node, std::vector<Expr> operands) {
    return node->op == Op::kFma ? operands[0] * operands[1] + operands[2]
                                : resimplify_node(node, std::move(operands));
  })(value);
  return std::ranges::count(collect_variables({&value, 1}), variable) > 0;
}

// Evaluates `value` with distinct elements of about `magnitude` in every variable.
Expr evaluate_at_probe(Expr value, double magnitude) {
  Bindings bindings;
  for (const Expr variable : collect_variables({&value, 1})) {
    bindings[variable] =
        reshape(magnitude * (1 + 1 / (iota(variable.size()) + 3)), variable.shape());
  }
  return Rewriter(resimplify_node, bindings)(value);
}

// Returns whether the linear map `derivative` is a contraction at one of three scales of the
// actions. A rule whose memory is unstable at a rest point is detected there, by UpdateMap.
bool is_relaxing(Expr derivative) {
  return std::ranges::any_of(std::array{0.3, 0.01, 3.0}, [&](double magnitude) {
    const Expr radius = spectral_radius(evaluate_at_probe(derivative, magnitude));
    return get_uniform_constant(radius).value_or(1) < 1 - kMinRelaxationRate;
  });
}

// Returns the variables on which the next actions depend, directly or through later rounds, except
// the actions themselves.
Step find_memory(const ExpectedRound& round_map) {
  const Bindings next_values = to_bindings(round_map.round);
  std::vector<Expr> variables = collect_variables({&round_map.actions, 1});
  Step memory;
  for (size_t k = 0; k < variables.size(); ++k) {
    const auto entry = next_values.find(variables[k]);
    if (entry == next_values.end()) continue;
    for (const Expr variable : collect_variables({&entry->second, 1})) {
      if (std::ranges::count(variables, variable) > 0) continue;
      variables.push_back(variable);
      if (next_values.contains(variable)) memory.push_back({variable, next_values.at(variable)});
    }
  }
  return memory;
}

class SmallStepLimit {
 public:
  SmallStepLimit(const ExpectedRound& round_map, const SmallStepLimitOptions& options)
      : round_map_(round_map),
        options_(options),
        initial_values_(to_bindings(round_map.start)),
        next_actions_(substitute(round_map.actions, to_bindings(round_map.round))) {}

  Expr build_velocity() const {
    const Step fast_memory = find_fast_memory();
    if (!fast_memory.empty()) return build_quasi_steady_velocity(fast_memory);
    return take_limit(differentiate_by_scale(substitute(next_actions_, initial_values_)));
  }

 private:
  Expr take_limit(Expr value) const {
    return Rewriter(resimplify_node,
                    {{options_.step_scale, 0.0}, {make_round_index(), options_.round}})(value);
  }

  Expr differentiate_by_scale(Expr value) const {
    return compute_jvp(value, options_.step_scale, options_.time_scale);
  }

  bool is_fast(const Assignment& update) const {
    const int64_t size = update.target.size();
    const Expr derivative =
        reshape(jacobian(take_limit(update.value), update.target), {size, size});
    return is_relaxing(take_limit(substitute(derivative, initial_values_)));
  }

  // A filter whose rate is proportional to the step is included at its actual rate. That preserves
  // the rest points, and UpdateMap decides their stability.
  Step find_fast_memory() const {
    if (!round_map_.has_custom_memory || options_.point.size() > kMaxDenseSize) return {};
    Step memory;
    for (const auto& [target, value] : find_memory(round_map_)) {
      if (target.size() == 0 || target.size() > kMaxDenseSize) continue;
      const Expr actual_value = substitute(value, {{options_.step_scale, 1.0}});
      if (is_fast({target, value})) {
        memory.push_back({target, value});
      } else if (!depends_on(take_limit(next_actions_), target) &&
                 is_fast({target, actual_value})) {
        memory.push_back({target, actual_value});
      }
    }
    int64_t total_size = 0;
    for (const Assignment& assignment : memory) total_size += assignment.target.size();
    return total_size <= kMaxDenseSize ? memory : Step();
  }

  Expr build_quasi_steady_velocity(const Step& fast_memory) const {
    std::vector<Expr> initial_parts, next_parts;
    for (const auto& [target, value] : fast_memory) {
      initial_parts.push_back(flatten(initial_values_.at(target)));
      next_parts.push_back(flatten(value));
    }
    const Expr initial_memory = take_limit(concat(initial_parts));
    const int64_t size = initial_memory.size();
    const Expr memory = make_variable("#fast_memory", {size});
    Bindings bindings = initial_values_;
    for (int64_t offset = 0; const Assignment& assignment : fast_memory) {
      const Expr target = assignment.target;
      bindings[target] = reshape(slice(memory, 0, offset, target.size()), target.shape());
      offset += target.size();
    }
    const Expr next_actions = substitute(next_actions_, bindings);
    const Expr next_memory = substitute(concat(next_parts), bindings);

    const Expr relaxed_memory = take_limit(next_memory);
    const Expr restoring_matrix = eye(size) - jacobian(relaxed_memory, memory);
    // Where `restoring_matrix` is singular, the memory keeps its value.
    const Expr correction = solve(restoring_matrix, relaxed_memory - memory);
    const Expr newton_step = memory + where(less(abs(correction), HUGE_VAL), correction, 0.0);
    const size_t step_count = depends_on(restoring_matrix, memory) ? kMaxNewtonSteps : size_t{1};
    Expr steady_memory = initial_memory;
    for (size_t step = 0; step < step_count; ++step) {
      steady_memory = Rewriter(resimplify_node, {{memory, steady_memory}})(newton_step);
    }

    Expr velocity = take_limit(differentiate_by_scale(next_actions));
    const Expr zero_step_actions = take_limit(next_actions);
    if (depends_on(zero_step_actions, memory)) {
      const Expr resolvent = solve(restoring_matrix, eye(size));
      const Expr gain = matmul(jacobian(zero_step_actions, memory), resolvent);
      const Expr lag = matmul(matmul(gain, resolvent), jacobian(relaxed_memory, options_.point));
      velocity = velocity + matmul(gain, take_limit(differentiate_by_scale(next_memory)));
      velocity = solve(eye(velocity.size()) + lag, velocity);
    }
    return Rewriter(resimplify_node, {{memory, steady_memory}})(velocity);
  }

  const ExpectedRound& round_map_;
  const SmallStepLimitOptions& options_;
  Bindings initial_values_;
  Expr next_actions_;
};

}  // namespace

Expr build_small_step_limit(const ExpectedRound& round_map, const SmallStepLimitOptions& options) {
  return SmallStepLimit(round_map, options).build_velocity();
}

}  // namespace gradplay
