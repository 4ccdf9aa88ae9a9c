#include "analysis/interval/interval_newton.h"

namespace gradplay {
namespace {

// Relative to the row's scale. A smaller pivot is a rounding error of the elimination.
constexpr double kMinPivot = 1e-14;

using RealRow = std::vector<double>;

// Returns the inverse of the midpoint matrix by Gauss-Jordan elimination with scaled partial
// pivoting. It skips a column without a pivot, so a singular matrix is still reduced. The result
// needs no accuracy, since any combination of the equations has their roots.
std::vector<RealRow> invert_midpoints(const std::vector<LinearEnclosure>& equations,
                                      const IntervalBox& offsets) {
  const size_t size = equations.size();
  std::vector<RealRow> rows(size, RealRow(2 * size));
  for (size_t i = 0; i < size; ++i) {
    double scale = kUnderflowBound;
    for (size_t j = 0; j < size; ++j) {
      scale = std::max(scale, equations[i].slopes[j].magnitude() * offsets[j].width());
    }
    for (size_t j = 0; j < size; ++j) rows[i][j] = equations[i].slopes[j].midpoint() / scale;
    rows[i][size + i] = 1 / scale;
  }
  std::vector<bool> has_pivot(size);
  for (size_t k = 0; k < size; ++k) {
    size_t pivot_index = k;
    for (size_t i = 0; i < size; ++i) {
      if (!has_pivot[i] && std::abs(rows[i][k]) > std::abs(rows[pivot_index][k])) pivot_index = i;
    }
    const double pivot = rows[pivot_index][k];
    double column_scale = 0;
    for (size_t i = 0; i < size; ++i) {
      column_scale = std::max(column_scale, std::abs(rows[i][k]));
    }
    if (!(std::abs(pivot) > kMinPivot * column_scale)) continue;
    std::swap(rows[k], rows[pivot_index]);
    has_pivot[k] = true;
    for (double& element : rows[k]) element /= pivot;
    for (size_t i = 0; i < size; ++i) {
      const double factor = rows[i][k];
      if (i == k || factor == 0) continue;
      for (size_t j = 0; j < 2 * size; ++j) rows[i][j] -= factor * rows[k][j];
    }
  }
  for (RealRow& row : rows) row.erase(row.begin(), row.begin() + std::ssize(equations));
  return rows;
}

}  // namespace

bool contract_offsets(const LinearEnclosure& function, Interval target, IntervalBox& offsets) {
  const size_t size = offsets.size();
  // remainders[j] is what the terms before j must sum to.
  thread_local IntervalBox remainders;
  remainders.assign(size + 1, target - function.value);
  for (size_t j = size; j > 0; --j) {
    remainders[j - 1] = remainders[j] - function.slopes[j - 1] * offsets[j - 1];
  }
  if (!remainders[0].contains(0)) return false;
  Interval earlier_terms;
  for (size_t j = 0; j < size; ++j) {
    const Interval slope = function.slopes[j];
    const Interval term = remainders[j + 1] - earlier_terms;
    if (!slope.contains(0) || !term.contains(0)) {
      const Interval solutions = term / slope;
      if (!solutions.intersects(offsets[j])) return false;
      offsets[j] = intersect(offsets[j], solutions);
    }
    earlier_terms = earlier_terms + slope * offsets[j];
  }
  return true;
}

std::vector<LinearEnclosure> precondition_equations(const std::vector<LinearEnclosure>& equations,
                                                    const IntervalBox& offsets) {
  const size_t size = equations.size();
  const std::vector<RealRow> inverse = invert_midpoints(equations, offsets);
  std::vector<LinearEnclosure> result(size, {0, IntervalBox(size)});
  for (size_t i = 0; i < size; ++i) {
    for (size_t k = 0; k < size; ++k) {
      const double factor = inverse[i][k];
      if (factor == 0 || !std::isfinite(factor)) continue;
      result[i].value = result[i].value + factor * equations[k].value;
      for (size_t j = 0; j < size; ++j) {
        if (equations[k].slopes[j] == Interval(0)) continue;
        result[i].slopes[j] = result[i].slopes[j] + factor * equations[k].slopes[j];
      }
    }
  }
  return result;
}

IntervalBox apply_krawczyk(const std::vector<LinearEnclosure>& preconditioned_equations,
                           const IntervalBox& offsets) {
  IntervalBox image;
  for (const auto& [value, slopes] : preconditioned_equations) {
    Interval sum = -value;
    for (size_t j = 0; j < offsets.size(); ++j) {
      sum = sum + (Interval(j == image.size() ? 1 : 0) - slopes[j]) * offsets[j];
    }
    image.push_back(sum);
  }
  return image;
}

}  // namespace gradplay
