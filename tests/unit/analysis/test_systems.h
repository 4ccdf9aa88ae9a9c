// Small dynamical systems with closed forms, for the tests of the verifiers.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "analysis/dynamics/flow_systems.h"
#include "analysis/dynamics/orbit_batch.h"
#include "formula/ir/ops.h"
#include "formula/passes/rewrite.h"

namespace gradplay {

using Equations = std::function<std::vector<Expr>(const std::vector<Expr>& coordinates)>;

inline Expr build_equations(Expr point, const Equations& equations) {
  std::vector<Expr> coordinates;
  for (int64_t i = 0; i < point.size(); ++i) coordinates.push_back(get_row(point, i));
  return finalize_arithmetic({stack(equations(coordinates))})[0];
}

inline std::unique_ptr<DynamicalSystem> make_map(int64_t size, const Equations& equations) {
  const Expr x = make_variable("x", {size});
  return std::make_unique<DynamicalSystem>(
      SystemDefinition{.start = {{x, make_start_actions(size)}},
                       .step = {{x, build_equations(x, equations)}},
                       .actions = x},
      AngleEmbedding(size, {}));
}

inline std::unique_ptr<FlowSystems> make_flow(int64_t size, const Equations& equations) {
  const Expr x = make_variable("x", {size});
  return std::make_unique<FlowSystems>(FlowDefinition{x, build_equations(x, equations)});
}

inline std::unique_ptr<DynamicalSystem> make_logistic_map(double r) {
  return make_map(1, [r](const auto& x) { return std::vector{r * x[0] * (1 - x[0])}; });
}

inline Vector advance_state(const DynamicalSystem& system, const Vector& state,
                            int64_t step_count) {
  OrbitBatch batch(system, state);
  batch.advance(step_count);
  return batch.get_state();
}

inline Vector iterate_map(const DynamicalSystem& system, const Vector& start, int64_t step_count) {
  return advance_state(system, system.make_state({}, 0, start), step_count);
}

}  // namespace gradplay
