#include "analysis/claims/monotonicity_proof.h"

#include "analysis/numerics/symmetric_matrix.h"

namespace gradplay {
namespace {

// Of a matrix with a unit diagonal, for each row: the rounding error of its elements and of a
// backward-stable solver.
constexpr double kEigenvalueTolerance = 1e-13;
constexpr double kRangeTestFraction = 1e-6;  // of a a', well above that tolerance
constexpr size_t kMaxMatrixOperations = 30'000'000;
constexpr size_t kMaxUnprovedPoints = 64;

enum class Definiteness : uint8_t { kUnknown, kSemidefinite, kDefinite };

Definiteness classify_matrix(const Matrix& matrix) {
  const double eigenvalue = compute_least_scaled_eigenpair(matrix).value;
  const double tolerance = kEigenvalueTolerance * static_cast<double>(matrix.rows());
  if (eigenvalue > tolerance) return Definiteness::kDefinite;
  return eigenvalue >= -tolerance ? Definiteness::kSemidefinite : Definiteness::kUnknown;
}

// A symmetric matrix that is 0 outside the rows and columns of `indices`.
struct SparseBlock {
  std::vector<size_t> indices;
  Matrix matrix;
};

std::map<Monomial, SparseBlock> collect_coefficient_matrices(const std::vector<Polynomial>& form,
                                                             size_t dimension) {
  std::map<Monomial, SparseBlock> blocks;
  for (size_t k = 0; k < form.size(); ++k) {
    for (const auto& [monomial, coefficient] : form[k]) {
      std::vector<size_t>& indices = blocks[monomial].indices;
      if (indices.empty() || indices.back() != k / dimension) indices.push_back(k / dimension);
    }
  }
  size_t operation_count = 0;
  for (auto& [monomial, block] : blocks) {
    const size_t size = block.indices.size();
    operation_count += size * size * size;
    if (operation_count > kMaxMatrixOperations) throw AlgebraError("the matrices are too large");
    block.matrix.resize(size, size);
    for (size_t k = 0; k < size * size; ++k) {
      const Polynomial& element =
          form[block.indices[k / size] * dimension + block.indices[k % size]];
      block.matrix(k) = element.contains(monomial) ? element.at(monomial) : 0;
    }
  }
  return blocks;
}

class FormProver {
 public:
  FormProver(SymbolicField& field, const IntervalBox& box, size_t dimension)
      : field_(field),
        algebra_(field.algebra()),
        box_(box),
        bounds_(algebra_, box),
        dimension_(dimension) {}

  // Writes S as a sum of monomials times constant matrices, each product semidefinite. The result
  // is kDefinite if v' S v can vanish on no segment of direction v.
  Definiteness prove_by_terms(const std::vector<Polynomial>& form) {
    Matrix strict_part = Matrix::Zero(dimension_, dimension_);
    for (auto& [monomial, block] : collect_coefficient_matrices(form, dimension_)) {
      const Interval range = bounds_.enclose(monomial);
      if (range == Interval(0)) continue;
      if (range.high <= 0) block.matrix = -block.matrix;
      const bool has_sign = range.low >= 0 || range.high <= 0;
      if (!has_sign || classify_matrix(block.matrix) == Definiteness::kUnknown) {
        return Definiteness::kUnknown;
      }
      strict_part(block.indices, block.indices) += extract_strict_part(monomial, block);
    }
    return std::max(classify_matrix(strict_part), Definiteness::kSemidefinite);
  }

  // As above, after multiplication by a positive common denominator.
  Definiteness prove_by_numerators(std::vector<Polynomial> form) {
    algebra_.reset_work();
    const Monomial denominator = algebra_.clear_denominators(form);
    const auto is_positive = [&](const Factor& factor) { return bounds_.enclose(factor).low >= 0; };
    return std::ranges::all_of(denominator, is_positive) ? prove_by_terms(form)
                                                         : Definiteness::kUnknown;
  }

  Definiteness prove_by_subdivision(const std::vector<Polynomial>& form,
                                    std::vector<Vector>& unproved_points) {
    Definiteness result = Definiteness::kDefinite;
    const auto holds = [&](PolynomialBounds& bounds) {
      if (is_infeasible(field_.geometry(), bounds.box())) return true;
      const Definiteness definiteness = factorize(form, bounds);
      if (definiteness != Definiteness::kUnknown) result = std::min(result, definiteness);
      return definiteness != Definiteness::kUnknown;
    };
    const std::vector<IntervalBox> boxes = find_unproved_boxes(
        algebra_, {box_, holds, form, dimension_ * dimension_ * (dimension_ / 6 + 1)});
    for (size_t k = 0; k < boxes.size(); k += 1 + boxes.size() / kMaxUnprovedPoints) {
      if (!std::ranges::all_of(boxes[k], &Interval::is_bounded)) continue;
      Vector point(boxes[k].size());
      std::ranges::transform(boxes[k], point.begin(), &Interval::midpoint);
      unproved_points.push_back(field_.geometry().project_point(point));
    }
    return boxes.empty() ? result : Definiteness::kUnknown;
  }

 private:
  // Returns a matrix P such that the term is positive almost everywhere on a segment of direction v
  // if v' P v > 0. A power of a' x + b vanishes on a segment only if a' v = 0, so it gives a a'.
  Matrix extract_strict_part(const Monomial& monomial, const SparseBlock& block) {
    Monomial vanishing_factors = monomial;
    std::erase_if(vanishing_factors, [&](const Factor& factor) {
      return algebra_[factor.first].op == Op::kExp || factor.second < 0 ||
             !bounds_.enclose(factor).contains(0);
    });
    if (vanishing_factors.empty()) return block.matrix;
    const bool has_simplex = dimension_ != box_.size();
    const std::optional<Polynomial> affine_form =
        algebra_.get_affine_form(vanishing_factors[0].first);
    if (vanishing_factors.size() > 1 || !affine_form || has_simplex) return 0 * block.matrix;
    Vector normal = Vector::Zero(block.matrix.rows());
    for (const auto& [variable, coefficient] : *affine_form) {
      if (variable.empty()) continue;
      const auto index = std::ranges::find(block.indices, static_cast<size_t>(variable[0].first));
      if (index == block.indices.end()) return 0 * block.matrix;
      normal[index - block.indices.begin()] = coefficient;
    }
    normal.normalize();
    const Matrix part = normal.dot(block.matrix * normal) * normal * normal.transpose();
    const bool is_dominated =
        classify_matrix(block.matrix - kRangeTestFraction * part) != Definiteness::kUnknown;
    return (is_dominated ? 1 : 0) * part;
  }

  // Cholesky factorisation in interval arithmetic. A pivot may be 0 only if its column is.
  Definiteness factorize(const std::vector<Polynomial>& form, PolynomialBounds& bounds) const {
    const size_t n = dimension_;
    std::vector<Interval> lower(n * n);
    for (size_t k = 0; k < n * n; ++k) {
      if (k % n <= k / n) lower[k] = bounds.enclose(form[k]);
    }
    Definiteness result = Definiteness::kDefinite;
    for (size_t k = 0; k < n; ++k) {
      const Interval pivot = lower[k * n + k];
      if (pivot.low < 0) return Definiteness::kUnknown;
      if (pivot.low == 0) result = Definiteness::kSemidefinite;
      for (size_t i = k + 1; i < n; ++i) {
        const Interval element = lower[i * n + k];
        if (element == Interval(0)) continue;
        if (pivot.low == 0) return Definiteness::kUnknown;
        for (size_t j = k + 1; j <= i; ++j) {
          const Interval product =
              j == i ? compute_integer_power(element, 2) : element * lower[j * n + k];
          lower[i * n + j] = lower[i * n + j] - product / pivot;
        }
      }
    }
    return result;
  }

  SymbolicField& field_;
  Algebra& algebra_;
  const IntervalBox& box_;
  PolynomialBounds bounds_;
  size_t dimension_;
};

bool has_only_upward_jumps(SymbolicField& field, const IntervalBox& box, const Vector& weights) {
  if (!field.is_regular(box)) return false;
  const std::optional<std::vector<FieldJump>> jumps = field.find_jumps(box);
  PolynomialBounds bounds(field.algebra(), box);
  return jumps && std::ranges::all_of(*jumps, [&](const FieldJump& jump) {
           int64_t pivot = 0;
           jump.normal.cwiseAbs().maxCoeff(&pivot);
           return field.is_normal_jump(jump, weights) &&
                  (jump.normal[pivot] * bounds.enclose(jump.change[pivot])).low >= 0;
         });
}

}  // namespace

MonotonicityProof prove_monotone(SymbolicField& field, const Vector& player_weights) {
  const ConstraintGeometry& geometry = field.geometry();
  Vector weights(geometry.size());
  for (size_t i = 0; i < geometry.size(); ++i) {
    weights[i] = player_weights[geometry.get_block_index(i)];
  }
  const std::vector<Polynomial> form = field.build_tangent_form(weights, 1);

  std::vector<IntervalBox> boxes = {enclose_space(geometry)};
  if (enclose_search_box(geometry) != boxes[0]) boxes.push_back(enclose_search_box(geometry));
  MonotonicityProof proof;
  for (size_t k = 0; k < boxes.size() && !proof.is_monotone; ++k) {
    if (!try_proof([&] { return has_only_upward_jumps(field, boxes[k], weights); })) continue;
    FormProver prover(field, boxes[k], geometry.compute_dimension());
    Definiteness result = try_proof([&] { return prover.prove_by_terms(form); });
    if (result == Definiteness::kUnknown) {
      result = try_proof([&] { return prover.prove_by_numerators(form); });
    }
    if (result == Definiteness::kUnknown) {
      result = prover.prove_by_subdivision(form, proof.unproved_points);
    }
    proof.is_monotone = result != Definiteness::kUnknown;
    proof.is_strict = result == Definiteness::kDefinite;
    proof.is_box_only = k > 0;
  }
  return proof;
}

}  // namespace gradplay
