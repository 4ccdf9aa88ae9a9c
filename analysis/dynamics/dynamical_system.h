// A map on a flat state vector, compiled from expressions: one round of the players' rules, or one
// step of an ODE method. OrbitBatch executes it. DynamicalSystem is thread-safe.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/dynamics/lazy.h"
#include "analysis/field/angle_embedding.h"
#include "analysis/numerics/vector_function.h"

namespace gradplay {

enum class SystemKind : uint8_t {
  kMap,        // the clock is the last completed round
  kFlow,       // the clock is the time, which each step advances
  kEulerStep,  // x + h v(x): it has the rest points of a flow, and the multipliers 1 + h λ
};

struct SystemDefinition {
  SystemKind kind = SystemKind::kMap;
  Step start;    // assigns every variable; may read make_start_actions()
  Step step;     // may read make_round_index()
  Expr actions;  // the flat joint action; each element must be an element of a variable
  std::vector<Expr> control_variables;  // variables of `start` that are never perturbed
};

Expr make_start_actions(size_t coordinate_count);
Expr make_clock_variable();

// A step of a system that also updates accumulators.
struct MeasuringKernel {
  Kernel setup;  // computes the values that are constant on an orbit
  Kernel step;
};

struct ReplicaId {
  int64_t cell_index = 0;
  int64_t repetition_index = 0;
};

class DynamicalSystem {
 public:
  // Every state starts with the repetition and cell indices, followed by these two elements.
  static constexpr size_t kClockIndex = 2;
  static constexpr size_t kStreamIndex =
      3;  // selects the per-round draws; initially the repetition

  DynamicalSystem(SystemDefinition definition, AngleEmbedding embedding);

  SystemKind kind() const { return definition_.kind; }
  const AngleEmbedding& embedding() const { return embedding_; }
  const std::vector<Expr>& variables() const { return variables_; }
  size_t state_size() const { return state_size_; }
  size_t get_state_index(Expr variable) const;  // of its first element
  // The state index of each coordinate of the joint action.
  const std::vector<size_t>& action_indices() const { return action_indices_; }
  // The state indices that span the tangent space. Constants and counters are not among them.
  const std::vector<size_t>& tangent_indices() const { return tangent_indices_; }
  bool has_noise() const { return has_noise_; }
  // Returns whether a step reads the round index or a counter.
  bool is_time_dependent() const { return is_time_dependent_; }
  double operation_count() const { return operation_count_; }  // of one step of one orbit

  // `actions` may be empty if the definition does not read them.
  Vector make_state(ReplicaId replica, double clock = 0, const Vector& actions = {}) const;
  static ReplicaId get_replica(const Vector& state) {
    return {static_cast<int64_t>(state[1]), static_cast<int64_t>(state[0])};
  }
  Vector get_actions(const Vector& state) const { return state(action_indices_); }
  Vector get_embedded_point(const Vector& state) const {
    return embedding_.embed_actions(get_actions(state));
  }
  // Returns a - b, with angles wrapped to [-π, π]. Equal infinities and NaNs have the difference 0.
  Vector subtract_states(const Vector& a, const Vector& b) const;

  // Builds a kernel that also executes `accumulators`, which read the state before the step.
  MeasuringKernel build_kernel(const Step& accumulators) const;
  Expr build_embedded_point() const { return embedding_.embed_actions(definition_.actions); }
  Expr actions() const { return definition_.actions; }
  Expr build_time_step() const;  // the increment of the clock

 private:
  friend class OrbitBatch;

  MeasuringKernel build_tangent_kernel() const;

  SystemDefinition definition_;
  AngleEmbedding embedding_;
  std::vector<Expr> variables_, tangent_variables_, constant_variables_;
  size_t state_size_ = 0;
  std::vector<size_t> action_indices_, tangent_indices_;
  bool has_noise_ = false;
  bool is_time_dependent_ = false;
  double operation_count_ = 0;
  Expr tangent_;
  std::optional<VectorFunction> initializer_;
  std::optional<MeasuringKernel> step_kernel_;
  Lazy<MeasuringKernel> tangent_kernel_, window_kernel_;
};

}  // namespace gradplay
