#include "analysis/equilibria/rule_memory.h"

#include <algorithm>

#include "analysis/numerics/decompositions.h"
#include "analysis/numerics/eigenvalue_bounds.h"

namespace gradplay {
namespace {

constexpr int kMaxNewtonSteps = 20;
constexpr double kStateTolerance = 1e-9;  // relative; a rest point is accurate to about 1e-13
constexpr size_t kMaxAlternatives = 4;
// The step size times the largest rate of the dynamics. It separates slow modes from memory that
// relaxes at a rate above 1e-5 a round, and leaves them 7 digits.
constexpr double kSmallStep = 1e-7;
// The memory may have rates that the actions' eigenvalues do not show; the actual step bounds them.
constexpr double kMinRateTimesStep = 0.01;
constexpr double kStepRatio = 16;
constexpr double kMultiplierError = 1e-14;

// Returns whether a mode neither decays nor is constant, as for a flag that alternates.
bool has_oscillating_mode(const Matrix& jacobian) {
  return std::ranges::any_of(compute_eigenpairs(jacobian), [](const Eigenpair& eigenpair) {
    return std::abs(std::abs(eigenpair.value) - 1) < kStateTolerance &&
           std::abs(eigenpair.value - 1.0) > std::sqrt(kStateTolerance);
  });
}

// Returns the multipliers minus 1, by ascending modulus.
std::vector<Complex> compute_multiplier_offsets(const Matrix& jacobian) {
  std::vector<Complex> offsets;
  for (const Eigenpair& eigenpair : compute_eigenpairs(jacobian)) {
    offsets.push_back(eigenpair.value - 1.0);
  }
  std::ranges::stable_sort(offsets, {}, [](Complex offset) { return std::abs(offset); });
  return offsets;
}

double compute_distance_to_set(Complex value, const std::vector<Complex>& values) {
  double distance = INFINITY;
  for (const Complex other : values) distance = std::min(distance, std::abs(value - other));
  return distance;
}

// Returns the eigenvalues of the modes whose multipliers tend to 1 with the step size, or nullopt
// if another mode does not decay. The margins are the changes between two step sizes.
std::optional<Spectrum> compute_slow_spectrum(const StepJacobian& compute_jacobian, double step) {
  const Matrix jacobian = compute_jacobian(step);
  const Matrix coarse_jacobian = compute_jacobian(kStepRatio * step);
  if (!jacobian.allFinite() || !coarse_jacobian.allFinite()) return std::nullopt;
  const std::vector<Complex> offsets = compute_multiplier_offsets(jacobian);
  std::vector<Complex> coarse_offsets = compute_multiplier_offsets(coarse_jacobian);
  if (offsets.size() != coarse_offsets.size()) return std::nullopt;
  Spectrum spectrum;
  for (size_t k = 0; k < offsets.size(); ++k) {
    if (std::abs(offsets[k]) < std::abs(coarse_offsets[k]) / 2 + kMultiplierError) {
      spectrum.values.push_back(offsets[k] / step);
    } else if (!(std::abs(1.0 + offsets[k]) < 1)) {
      return std::nullopt;
    }
    coarse_offsets[k] /= kStepRatio * step;
  }
  std::ranges::sort(spectrum.values, std::greater(),
                    [](Complex value) { return std::pair(value.real(), value.imag()); });
  for (const Complex value : spectrum.values) {
    spectrum.margins.push_back(compute_distance_to_set(value, coarse_offsets) +
                               kMultiplierError / step);
  }
  return spectrum;
}

FlowStability classify_spectrum(const Spectrum& spectrum, bool has_active_constraints) {
  FlowStability flow{Stability::kMarginal, spectrum.values};
  if (spectrum.count_with_sign(1) > 0) {
    const bool has_attracting_direction =
        spectrum.count_with_sign(-1) > 0 || has_active_constraints;
    flow.stability = has_attracting_direction ? Stability::kSaddle : Stability::kUnstable;
  } else if (spectrum.all_have_sign(-1)) {
    flow.stability = Stability::kStable;
  }
  flow.hyperbolicity_test.metric_name = "from the eigenvalues of the actions and the rule's state";
  if (spectrum.count_with_sign(0) == 0) flow.hyperbolicity_test.passed = true;
  return flow;
}

}  // namespace

std::optional<SteadyState> find_steady_state(
    const std::function<RoundLinearization(const Vector&)>& linearize_round, Vector state,
    int64_t round_count) {
  const int64_t size = state.size();
  RoundLinearization round = linearize_round(state);
  const auto compute_residual_jacobian = [&](const std::vector<size_t>& columns) -> Matrix {
    return Matrix(round.state_jacobian - Matrix::Identity(size, size))(Eigen::all, columns);
  };
  std::vector<size_t> memory_indices = make_index_range(size);
  std::erase_if(memory_indices, [&](size_t i) { return !round.action_jacobian.col(i).isZero(0); });

  Vector drift = Vector::Zero(size);
  const Matrix initial_jacobian = compute_residual_jacobian(memory_indices);
  for (const size_t i : memory_indices) {
    const double change = round.next_state[i] - state[i];
    const bool is_drifting = initial_jacobian.row(i).isZero(0) &&
                             std::abs(change) > kStateTolerance * (1 + std::abs(state[i]));
    if (is_drifting) drift[i] = change;
  }
  state += static_cast<double>(round_count - 1) * drift;
  std::erase_if(memory_indices, [&](size_t i) { return drift[i] != 0; });

  for (int iteration = 0; iteration < kMaxNewtonSteps; ++iteration) {
    round = linearize_round(state);
    const Vector residual = round.next_state - state - drift;
    if (!residual.allFinite() || !round.state_jacobian.allFinite()) return std::nullopt;
    const Vector scales = 1 + state.array().abs();
    const bool is_steady = compute_relative_norm(residual, scales) <= kStateTolerance;
    if (memory_indices.empty()) {
      return is_steady ? std::optional(SteadyState{state}) : std::nullopt;
    }
    const LeastSquaresSolver solver(compute_residual_jacobian(memory_indices),
                                    scales(memory_indices));
    if (!is_steady) {
      state(memory_indices) -= solver.solve(residual);
      continue;
    }
    if (has_oscillating_mode(round.state_jacobian(memory_indices, memory_indices)) &&
        iteration > 0) {
      return std::nullopt;
    }
    SteadyState result{state};
    for (const Vector& direction : solver.null_space()) {
      if (result.alternatives.size() == kMaxAlternatives) break;
      result.alternatives.emplace_back(state)(memory_indices) += direction;
    }
    return result;
  }
  return std::nullopt;
}

FlowStability make_undecided_flow(std::string reason) {
  return {Stability::kMarginal, {}, {std::nullopt, std::move(reason)}};
}

FlowStability reconcile_with_round(const FlowStability& flow, const StepJacobian& compute_jacobian,
                                   double actual_step, bool has_active_constraints) {
  double rate = kMinRateTimesStep / actual_step;
  for (const Complex value : flow.eigenvalues) rate = std::max(rate, std::abs(value));
  const std::optional<Spectrum> spectrum =
      compute_slow_spectrum(compute_jacobian, kSmallStep / rate);
  if (!spectrum) return make_undecided_flow("the rule's state does not settle at small steps");

  const FlowStability round_flow = classify_spectrum(*spectrum, has_active_constraints);
  // A term that does not shrink with the step, such as a pull towards an anchor, hides slow modes.
  if (spectrum->values.size() < flow.eigenvalues.size()) {
    return round_flow.stability == flow.stability || flow.stability == Stability::kMarginal
               ? flow
               : make_undecided_flow("the rule moves the actions even at step 0");
  }
  bool has_same_eigenvalues = spectrum->values.size() == flow.eigenvalues.size();
  for (size_t k = 0; k < spectrum->values.size(); ++k) {
    has_same_eigenvalues &=
        compute_distance_to_set(spectrum->values[k], flow.eigenvalues) <= spectrum->margins[k];
  }
  const bool is_consistent =
      round_flow.stability == flow.stability || round_flow.stability == Stability::kMarginal;
  return has_same_eigenvalues && is_consistent ? flow : round_flow;
}

}  // namespace gradplay
