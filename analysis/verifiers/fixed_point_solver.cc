#include "analysis/verifiers/fixed_point_solver.h"

#include <algorithm>

#include "analysis/dynamics/subspace.h"
#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/deterministic_rng.h"

namespace gradplay {
namespace {

constexpr int kMaxIterations = 16;
// A state direction is invisible if it changes the next state by less than this.
constexpr double kInvisibleSensitivity = 1e-10;

// A linearisation in orthonormal coordinates of the quotient space.
struct ReducedLinearization {
  Matrix basis;
  Matrix jacobian;
  Vector residual;
  bool has_drift = false;
};

struct TangentStructure {
  std::vector<size_t> hidden_coordinates;  // the tangent coordinates that are not actions
  Matrix constraints;                      // each row is orthogonal to all feasible directions
};

TangentStructure build_tangent_structure(const FixedPointProblem& problem) {
  const DynamicalSystem& system = problem.system;
  const std::vector<size_t>& tangent_indices = system.tangent_indices();
  const auto size = std::ssize(tangent_indices);
  TangentStructure structure{.constraints = Matrix(0, size)};
  for (int64_t k = 0; k < size; ++k) {
    if (std::ranges::count(system.action_indices(), tangent_indices[k]) == 0) {
      structure.hidden_coordinates.push_back(k);
    }
  }
  for (const auto& [begin, end] : system.embedding().simplex_ranges()) {
    Vector normal = Vector::Zero(size);
    for (size_t i = begin; i < end; ++i) {
      const auto it = std::ranges::find(tangent_indices, system.action_indices()[i]);
      if (it == tangent_indices.end()) continue;
      normal[it - tangent_indices.begin()] = problem.scale[it - tangent_indices.begin()];
    }
    structure.constraints = stack_rows(structure.constraints, normal.normalized().transpose());
  }
  if (problem.section_normal.size() > 0) {
    structure.constraints = stack_rows(structure.constraints, problem.section_normal.transpose());
  }
  return structure;
}

std::optional<ReducedLinearization> linearize_in_quotient(const FixedPointProblem& problem,
                                                          const TangentStructure& structure,
                                                          const Vector& state) {
  const std::optional<MapLinearization> linearization = problem.linearize(state);
  if (!linearization) return std::nullopt;
  const Vector& scale = problem.scale;
  const Matrix jacobian =
      scale.cwiseInverse().asDiagonal() * linearization->jacobian * scale.asDiagonal();
  const Vector displacement = problem.system.subtract_states(linearization->end_state, state);
  const Vector residual = displacement(problem.system.tangent_indices()).cwiseQuotient(scale);
  if (!jacobian.allFinite() || !residual.allFinite()) return std::nullopt;

  const std::vector<size_t>& hidden = structure.hidden_coordinates;
  const Matrix change = jacobian - Matrix::Identity(scale.size(), scale.size());
  const Matrix null_space = split_space(change(Eigen::all, hidden),
                                        std::max(kInvisibleSensitivity, problem.jacobian_error))
                                .complement;
  Matrix invisible_directions = Matrix::Zero(null_space.cols(), scale.size());
  invisible_directions(Eigen::all, hidden) = null_space.transpose();
  const Matrix basis =
      split_space(stack_rows(structure.constraints, invisible_directions), 1e-9).complement;
  return ReducedLinearization{basis, basis.transpose() * jacobian * basis,
                              basis.transpose() * residual,
                              (invisible_directions * residual).norm() > kInvisibleSensitivity};
}

std::vector<Complex> compute_multipliers(const Matrix& jacobian) {
  std::vector<Complex> multipliers;
  for (const Eigenpair& eigenpair : compute_eigenpairs(jacobian)) {
    multipliers.push_back(eigenpair.value);
  }
  std::ranges::stable_sort(multipliers, std::greater(), [](Complex z) { return std::norm(z); });
  return multipliers;
}

}  // namespace

std::optional<FixedPointSolution> solve_fixed_point(const FixedPointProblem& problem,
                                                    Vector state) {
  const DynamicalSystem& system = problem.system;
  const TangentStructure structure = build_tangent_structure(problem);
  const std::optional<ReducedLinearization> initial =
      linearize_in_quotient(problem, structure, state);
  if (!initial) return std::nullopt;

  ReducedLinearization best = *initial;
  Vector displacement = Vector::Zero(problem.scale.size());
  Vector first_step = displacement;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const double residual = best.residual.norm();
    if (residual <= problem.target_residual) break;
    const Matrix identity = Matrix::Identity(best.jacobian.rows(), best.jacobian.rows());
    const Vector step = best.basis * solve_minimum_norm(identity - best.jacobian, best.residual,
                                                        problem.jacobian_error);
    Vector next_state = state;
    next_state(system.tangent_indices()) += step.cwiseProduct(problem.scale);
    for (const size_t i : system.embedding().probability_indices()) {
      double& probability = next_state[system.action_indices()[i]];
      probability = std::max(probability, 0.0);
    }
    std::optional<ReducedLinearization> next =
        linearize_in_quotient(problem, structure, next_state);
    if (!next || !(next->residual.norm() < 0.7 * residual)) break;
    best = std::move(*next);
    state = std::move(next_state);
    displacement += step;
    if (iteration == 0) first_step = step;
  }
  FixedPointSolution solution{.state = std::move(state),
                              .residual = compute_max_norm(best.residual),
                              .distance = compute_max_norm(displacement),
                              .jacobian_norm = best.jacobian.norm(),
                              .multipliers = compute_multipliers(best.jacobian),
                              .has_drift = best.has_drift};
  solution.initial_multipliers =
      solution.distance > 0 ? compute_multipliers(initial->jacobian) : solution.multipliers;
  if (solution.distance > 0) {
    solution.first_step_error = compute_max_norm(displacement - first_step) / solution.distance;
  }
  return solution;
}

MonodromyTracker::MonodromyTracker(const DynamicalSystem& system, const Vector& state)
    : batch_(system,
             std::vector<Vector>(std::max<size_t>(system.tangent_indices().size(), 1), state)) {
  batch_.get_tangents().setIdentity();
}

Vector extrapolate_state(Vector state, const Vector& drift, double factor) {
  for (int64_t i = 0; i < state.size(); ++i) {
    if (std::isfinite(drift[i])) state[i] += factor * drift[i];
  }
  return state;
}

// Applies the Jacobians of consecutive rounds at one state to one vector, and compares the results.
int64_t find_forcing_period(const DynamicalSystem& system, const Vector& state) {
  constexpr int64_t kRoundCount = 512;
  constexpr double kFarRoundCount = 0x1p40;  // by then, terms such as 1/n are constant
  if (!system.is_time_dependent() || system.tangent_indices().empty()) return 1;
  OrbitBatch batch(system, state);
  batch.advance(kRoundCount);
  Vector drift = system.subtract_states(batch.get_state(), state);
  drift(system.tangent_indices()).setZero();
  Vector far_state = extrapolate_state(state, drift, kFarRoundCount / kRoundCount);

  DeterministicRng rng;
  Matrix weights(system.tangent_indices().size(), 2);
  for (double& weight : weights.reshaped()) weight = rng.draw_normal();
  Vector signatures(kRoundCount);
  for (double& signature : signatures) {
    far_state(system.tangent_indices()) = state(system.tangent_indices());
    batch.set_state(far_state);
    batch.get_tangents() = weights.col(0);
    batch.advance_tangents(1);
    signature = batch.get_tangents().col(0).dot(weights.col(1));
    far_state = batch.get_state();
  }
  for (int64_t period = 1; period <= kRoundCount / 2; ++period) {
    const int64_t count = kRoundCount - period;
    if (compute_max_norm(signatures.head(count) - signatures.tail(count)) <=
        1e-9 * compute_max_norm(signatures)) {
      return period;
    }
  }
  return 1;
}

}  // namespace gradplay
