#include "analysis/numerics/hopf_point.h"

#include <algorithm>
#include <cmath>

#include "analysis/numerics/lu_solvers.h"

namespace gradplay {
namespace {

using ComplexVector = Eigen::VectorXcd;
using JacobianFunction = std::function<Matrix(const Vector&)>;

// The rounding error of the coefficient, in units of |Jacobian| / (frequency * step^2).
constexpr double kRoundingError = 1e-13;
// A smaller coefficient changes the amplitude by less than the error of the Hopf point's location.
constexpr double kMinCoefficient = 1e-7;
// Halving the step divides the truncation error by 4, so two estimates of a coefficient of 0 differ
// by three times the second one, or by more if the leading term vanishes.
constexpr double kMaxRelativeChange = 0.2;
constexpr double kMinDegenerateChange = 2;

ComplexVector make_complex(const Vector& real_part, const Vector& imaginary_part) {
  return real_part.cast<Complex>() + Complex(0, 1) * imaginary_part.cast<Complex>();
}

ComplexVector multiply(const Matrix& matrix, const ComplexVector& vector) {
  return make_complex(matrix * Vector(vector.real()), matrix * Vector(vector.imag()));
}

// Solves (i shift - a) x = b as a real system.
ComplexVector solve_shifted_system(const Matrix& a, double shift, const ComplexVector& b) {
  const int64_t size = a.rows();
  Matrix system(2 * size, 2 * size);
  system << -a, -shift * Matrix::Identity(size, size), shift * Matrix::Identity(size, size), -a;
  const Vector solution = solve_dense_system(system, concatenate(b.real(), b.imag()));
  return make_complex(solution.head(size), solution.tail(size));
}

// With A q = iω q, A' p = -iω p and <p, q> = 1, and the second and third derivatives B and C:
//   l1 = Re <p, C(q, q, q*) + 2 B(q, -A^-1 B(q, q*)) + B(q*, (2iω - A)^-1 B(q, q))> / 2ω.
double compute_lyapunov_coefficient(const JacobianFunction& compute_jacobian, const Matrix& a,
                                    double frequency, const ComplexVector& q,
                                    const ComplexVector& p, double step) {
  std::array<Matrix, 2> slopes;  // of the Jacobian, along the real and imaginary parts of q
  Matrix curvature = Matrix::Zero(a.rows(), a.cols());
  for (size_t k = 0; k < 2; ++k) {
    const Vector displacement = step * (k == 0 ? Vector(q.real()) : Vector(q.imag()));
    const Matrix forward = compute_jacobian(displacement);
    const Matrix backward = compute_jacobian(-displacement);
    slopes[k] = (forward - backward) / (2 * step);
    curvature += (forward - 2 * a + backward) / (step * step);
  }
  // Returns B(q, vector) for the sign 1, and B(q*, vector) for the sign -1.
  const auto apply_bilinear_form = [&](double sign, const ComplexVector& vector) -> ComplexVector {
    return multiply(slopes[0], vector) + Complex(0, sign) * multiply(slopes[1], vector);
  };
  const ComplexVector mean_shift = solve_shifted_system(a, 0, apply_bilinear_form(-1, q));
  const ComplexVector harmonic = solve_shifted_system(a, 2 * frequency, apply_bilinear_form(1, q));
  const ComplexVector cubic_term = multiply(curvature, q) +
                                   2.0 * apply_bilinear_form(1, mean_shift) +
                                   apply_bilinear_form(-1, harmonic);
  return (p.dot(cubic_term) / p.dot(q)).real() / (2 * frequency);
}

}  // namespace

Eigenpair find_nearest_eigenpair(const Matrix& matrix, Complex eigenvalue) {
  return std::ranges::min(compute_eigenpairs(matrix, true), {}, [&](const Eigenpair& eigenpair) {
    return std::abs(eigenpair.value - eigenvalue);
  });
}

std::optional<Criticality> compute_criticality(const JacobianFunction& compute_jacobian,
                                               double frequency, const Vector& scales) {
  const auto compute_scaled_jacobian = [&](const Vector& displacement) -> Matrix {
    return scales.cwiseInverse().asDiagonal() *
           compute_jacobian(displacement.cwiseProduct(scales)) * scales.asDiagonal();
  };
  const Matrix a = compute_scaled_jacobian(Vector::Zero(scales.size()));
  const Eigenpair right = find_nearest_eigenpair(a, {0, frequency});
  const Eigenpair left = find_nearest_eigenpair(a.transpose(), {0, -frequency});
  if (right.real_part.size() == 0 || left.real_part.size() == 0) return std::nullopt;
  const ComplexVector q = make_complex(right.real_part, right.imaginary_part).normalized();
  const ComplexVector p = make_complex(left.real_part, left.imaginary_part);

  std::optional<Criticality> criticality;
  for (const double step : {1e-3, 1e-5}) {
    const auto compute_estimate = [&](double step_size) {
      return compute_lyapunov_coefficient(compute_scaled_jacobian, a, frequency, q, p, step_size);
    };
    const double coefficient = compute_estimate(step / 2);
    const double change = std::abs(compute_estimate(step) - coefficient);
    const double error_floor =
        kMinCoefficient + kRoundingError * a.cwiseAbs().maxCoeff() / (frequency * step * step);
    if (std::abs(coefficient) <= error_floor) return Criticality::kDegenerate;
    if (change < kMaxRelativeChange * std::abs(coefficient)) {
      return coefficient < 0 ? Criticality::kSupercritical : Criticality::kSubcritical;
    }
    criticality.reset();
    if (change > kMinDegenerateChange * std::abs(coefficient)) {
      criticality = Criticality::kDegenerate;
    }
  }
  return criticality;
}

}  // namespace gradplay
