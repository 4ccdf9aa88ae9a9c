#include "analysis/continuation/solution_curve.h"

#include <algorithm>
#include <cmath>

#include "analysis/numerics/decompositions.h"

namespace gradplay {
namespace {

// The error of an eigenvalue relative to its modulus. A defective pair loses half of the digits.
constexpr double kEigenvalueTolerance = 1e-7;
constexpr double kSolverTolerance = 1e-12;  // relative to the spectral radius
constexpr double kMinGrowthRate = -700;     // keeps the test function finite at a multiplier of 0

// Returns one mode for each eigenvalue, whose margin is the absolute error of the solver.
std::optional<ModeList> compute_raw_modes(const Matrix& jacobian) {
  ModeList modes;
  double spectral_radius = 0;
  for (const Eigenpair& eigenpair : compute_eigenpairs(jacobian)) {
    if (!std::isfinite(std::abs(eigenpair.value))) return std::nullopt;
    modes.push_back({eigenpair.value, eigenpair.value.real()});
    spectral_radius = std::max(spectral_radius, std::abs(eigenpair.value));
  }
  for (LinearMode& mode : modes) mode.margin = kSolverTolerance * spectral_radius;
  return modes;
}

}  // namespace

std::optional<ModeList> compute_flow_modes(const Matrix& jacobian) {
  std::optional<ModeList> modes = compute_raw_modes(jacobian);
  if (!modes) return modes;
  for (LinearMode& mode : *modes) mode.margin += kEigenvalueTolerance * std::abs(mode.eigenvalue);
  return modes;
}

std::optional<ModeList> compute_map_modes(const Matrix& jacobian, double tolerance,
                                          double log_scale) {
  std::optional<ModeList> modes = compute_raw_modes(jacobian);
  if (!modes) return modes;
  const double scale = std::exp(std::min(log_scale, -kMinGrowthRate));
  for (LinearMode& mode : *modes) {
    const double absolute_error = scale * mode.margin;
    mode.eigenvalue *= scale;
    mode.growth_rate = std::max(std::log(std::abs(mode.eigenvalue)), kMinGrowthRate);
    // The margin exceeds |growth_rate| if and only if the error could change its sign.
    const double distance = std::abs(std::abs(mode.eigenvalue) - 1);
    mode.margin = distance > absolute_error ? tolerance : tolerance + std::abs(mode.growth_rate);
    mode.is_multiplier = true;
  }
  std::ranges::stable_sort(*modes, std::greater(), &LinearMode::growth_rate);
  return modes;
}

std::optional<bool> test_stability(const std::optional<ModeList>& modes) {
  if (!modes) return std::nullopt;
  const int sign = modes->empty() ? -1 : modes->front().get_sign();
  return sign == 0 ? std::nullopt : std::optional(sign < 0);
}

double compute_cosine(const Vector& a, const Vector& b, const Vector& scales) {
  const Vector scaled_a = a.cwiseQuotient(scales);
  const Vector scaled_b = b.cwiseQuotient(scales);
  return scaled_a.dot(scaled_b) / std::sqrt(scaled_a.squaredNorm() * scaled_b.squaredNorm());
}

Vector compute_tangent(const std::vector<Vector>& null_space, const Vector& direction,
                       const Vector& scales) {
  Vector tangent = Vector::Zero(direction.size());
  for (const Vector& basis_vector : null_space) {
    tangent += compute_cosine(basis_vector, direction, scales) * basis_vector;
  }
  return tangent / compute_relative_norm(tangent, scales);
}

}  // namespace gradplay
