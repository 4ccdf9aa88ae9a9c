// What the classification of a run derives from its experiment: the dynamics that continue a
// replica, the tests on its game, and the work that each replica may take. Everything is built on
// first use. Thread-safe.
#pragma once

#include <memory>
#include <stdexcept>

#include "analysis/dynamics/flow_systems.h"
#include "analysis/equilibria/nash_verifier.h"
#include "analysis/trajectory/run_replay.h"
#include "analysis/verifiers/tolerances.h"
#include "model/game/experiment.h"

namespace gradplay {

enum class DynamicsKind : uint8_t { kRules, kExpectedRound, kMeanFlow };

struct WorkLimitExceeded : std::runtime_error {
  WorkLimitExceeded() : std::runtime_error("the classification exceeds its work limit") {}
};

// Work is counted in arithmetic operations, not seconds, so that no verdict depends on the machine.
class RunModel {
 public:
  // `run` must outlive the model. `work_limit` never changes a verdict; it only makes check_work()
  // throw.
  explicit RunModel(const RunReplay& run, double work_limit = INFINITY);

  const RunReplay& run() const { return run_; }
  const AngleEmbedding& embedding() const { return run_.embedding(); }
  const Tolerances& tolerances() const { return tolerances_; }
  bool has_time_varying_costs() const { return has_time_varying_costs_; }

  // These return null if the experiment has no such dynamics, or if they are too large to follow.
  const DynamicalSystem* get_system(DynamicsKind kind) const;
  const FlowSystems* get_flow() const { return flow_.get().get(); }
  // Returns the flow only if it is small enough to be linearised.
  const FlowSystems* get_small_flow() const;

  // Returns the number of steps for which one replica may be continued.
  int64_t get_horizon(const DynamicalSystem& system) const;
  // Returns whether the Jacobian of `system` can be factorised within a replica's share of the
  // work.
  bool can_linearize(const DynamicalSystem& system) const;
  // Throws WorkLimitExceeded if `step_count` steps of one orbit exceed the work limit.
  void check_work(const DynamicalSystem& system, int64_t step_count) const;

  // Returns nullopt if the game has no gradients. Costs that depend on the round are taken at a
  // very late one, and can then only confirm a Nash point.
  std::optional<NashVerdict> verify_nash(int64_t replica, const Vector& point,
                                         const Vector& uncertainty) const;
  bool is_in_domain(int64_t replica, const Vector& actions) const;
  // Returns each player's action probabilities in each state of a Markov game; otherwise nothing.
  Vector compute_policies(int64_t replica, const Vector& actions) const;

 private:
  std::unique_ptr<DynamicalSystem> build_expected_system() const;
  std::unique_ptr<FlowSystems> build_flow() const;
  std::optional<NashVerifier> build_nash_verifier() const;
  bool is_affordable(const std::vector<Expr>& values) const;
  Vector pack_arguments(int64_t replica, const Vector& actions) const;

  const RunReplay& run_;
  Tolerances tolerances_;
  double work_limit_;
  double replica_work_;
  size_t max_jacobian_size_;
  bool has_time_varying_costs_;
  std::optional<VectorFunction> domain_function_;
  Lazy<std::unique_ptr<DynamicalSystem>> expected_system_;
  Lazy<std::unique_ptr<FlowSystems>> flow_;
  Lazy<std::optional<NashVerifier>> nash_verifier_;
  Lazy<VectorFunction> policy_function_;
};

}  // namespace gradplay
