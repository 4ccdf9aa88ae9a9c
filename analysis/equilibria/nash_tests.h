// The tests of a listed point that depend only on the costs, not on the learning rules: local Nash
// equilibrium (see nash_point.h), better replies and local minimax. EquilibriumTests is immutable
// and thread-safe.
#pragma once

#include "analysis/equilibria/local_linearization.h"
#include "analysis/equilibria/nash_functions.h"
#include "analysis/equilibria/unilateral_deviations.h"

namespace gradplay {

class EquilibriumTests {
 public:
  // `descent` must outlive this object.
  EquilibriumTests(const GameInstance& instance, const VectorField& descent);

  // `model` linearises the descent field at the point; `uncertainty` bounds the point's error.
  TestResult test_nash(const LocalLinearization& model, const Vector& uncertainty) const;
  std::optional<BetterReply> find_better_reply(const Vector& point,
                                               const Vector& uncertainty) const;
  // Tests for local minimax as defined by Jin, Netrapalli and Jordan; the minimiser moves first.
  TestResult test_local_minimax(const LocalLinearization& model, const TestResult& nash_test) const;

  // Returns the eigenvalues of Dω, restricted to the spaces' equality constraints.
  std::vector<Complex> compute_eigenvalues(const Vector& point) const;

 private:
  Vector compute_gradient_error(const Vector& point, const Vector& uncertainty) const;

  const VectorField& descent_;
  std::optional<DeviationSearch> deviation_search_;
  GameFunctions functions_;
  size_t leader_index_;
};

}  // namespace gradplay
