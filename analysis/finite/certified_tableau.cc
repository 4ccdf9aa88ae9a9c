#include "analysis/finite/certified_tableau.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace gradplay::finite {
namespace {

// Twice the unit roundoff, which also covers the rounding of the radii themselves.
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// Exceeds the error of an operation that underflows.
constexpr double kMinRadius = 1e-150;

using Sign = std::optional<int>;  // nullopt if undecided
__extension__ using WideInteger = __int128;

BoundedDouble operator*(const BoundedDouble& a, const BoundedDouble& b) {
  const double product = a.midpoint * b.midpoint;
  return {product, std::abs(a.midpoint) * b.radius + a.radius * (std::abs(b.midpoint) + b.radius) +
                       kEpsilon * std::abs(product)};
}

BoundedDouble operator-(const BoundedDouble& a, const BoundedDouble& b) {
  const double difference = a.midpoint - b.midpoint;
  return {difference, a.radius + b.radius + kEpsilon * std::abs(difference)};
}

// The interval `a` must exclude 0.
BoundedDouble compute_reciprocal(const BoundedDouble& a) {
  const double magnitude = std::abs(a.midpoint);
  return {1 / a.midpoint, (a.radius / (magnitude - a.radius) + kEpsilon) / magnitude};
}

Sign get_sign(const BoundedDouble& a) {
  if (!(std::abs(a.midpoint) > 2 * a.radius + kMinRadius)) return std::nullopt;
  return a.midpoint > 0 ? 1 : -1;
}
Sign get_sign(WideInteger a) { return (a > 0) - (a < 0); }
Sign get_sign(int64_t a) { return (a > 0) - (a < 0); }
Sign get_sign(const BigInteger& a) { return a.sign(); }

// Returns a * b - c * d.
template <class Number>
auto subtract_products(const Number& a, const Number& b, const Number& c, const Number& d) {
  if constexpr (std::is_same_v<Number, int64_t>) {
    return WideInteger{a} * b - WideInteger{c} * d;
  } else {
    return a * b - c * d;
  }
}

// The division is exact. Both overloads return false on overflow.
bool assign_quotient(int64_t& result, WideInteger dividend, int64_t divisor) {
  constexpr int64_t kLimit = std::numeric_limits<int64_t>::max();
  const bool is_narrow = -kLimit <= dividend && dividend <= kLimit;
  const WideInteger quotient =
      is_narrow ? static_cast<int64_t>(dividend) / divisor : dividend / divisor;
  result = static_cast<int64_t>(quotient);
  return -kLimit <= quotient && quotient <= kLimit;
}
bool assign_quotient(BigInteger& result, const BigInteger& dividend, const BigInteger& divisor) {
  result = dividend / divisor;
  return true;
}

// Returns 0 unless `a` is provably nonzero. Only rounded arithmetic prefers large pivots.
template <class Number>
double rate_pivot(const Number& a) {
  if (get_sign(a).value_or(0) == 0) return 0;
  if constexpr (std::is_same_v<Number, BoundedDouble>) return std::abs(a.midpoint);
  return 1;
}

// Returns the operation count of one element of a pivot.
template <class Number>
double estimate_element_work(const Number& determinant) {
  if constexpr (std::is_same_v<Number, BigInteger>) {
    return 100 * static_cast<double>(determinant.backend().size());
  }
  return 6;
}

}  // namespace

template <class Number>
CertifiedTableau<Number>::CertifiedTableau(const std::vector<BigInteger>& payoffs, int column_count)
    : row_count_(static_cast<int>(payoffs.size()) / column_count), column_count_(column_count) {
  const BigInteger max_payoff = std::ranges::max(payoffs);
  origin_.determinant = Number{1};
  for (int i = 0; i < row_count_; ++i) {
    origin_.row_labels.push_back(column_count + i);
    for (int j = 0; j < column_count; ++j) {
      const BigInteger& payoff = payoffs[i * column_count + j];
      if constexpr (std::is_same_v<Number, BoundedDouble>) {
        origin_.elements.push_back({divide_integers(payoff, max_payoff), kEpsilon});
      } else {
        origin_.elements.push_back(static_cast<Number>(payoff));
      }
    }
    origin_.elements.push_back(Number{1});
  }
  for (int j = 0; j < column_count; ++j) origin_.column_labels.push_back(j);
  state_ = origin_;
}

// Integers use fraction-free pivoting, in which every element is a minor of A.
template <class Number>
bool CertifiedTableau<Number>::pivot(int row, int column) {
  const Number pivot_element = std::exchange(at(row, column), state_.determinant);
  std::swap(state_.row_labels[row], state_.column_labels[column]);
  Number* const pivot_row = &at(row, 0);
  if constexpr (std::is_same_v<Number, BoundedDouble>) {
    const Number reciprocal = compute_reciprocal(pivot_element);
    for (int j = 0; j <= column_count_; ++j) pivot_row[j] = pivot_row[j] * reciprocal;
    for (int i = 0; i < row_count_; ++i) {
      if (i == row) continue;
      Number* const elements = &at(i, 0);
      const Number factor = std::exchange(elements[column], Number{0});
      for (int j = 0; j <= column_count_; ++j) elements[j] = elements[j] - factor * pivot_row[j];
    }
  } else {
    const Number divisor = std::exchange(state_.determinant, pivot_element);
    for (int i = 0; i < row_count_; ++i) {
      if (i == row) continue;
      Number* const elements = &at(i, 0);
      const Number factor = std::exchange(elements[column], Number{0});
      for (int j = 0; j <= column_count_; ++j) {
        const auto dividend = subtract_products(elements[j], pivot_element, factor, pivot_row[j]);
        if (!assign_quotient(elements[j], dividend, divisor)) return false;
      }
    }
    if (pivot_element < 0) {
      for (Number& element : state_.elements) element = -element;
      state_.determinant = -pivot_element;
    }
  }
  return true;
}

// Pivots from the current basis, which in a depth-first traversal is usually near the target.
template <class Number>
bool CertifiedTableau<Number>::move_to_basis(const LabelSet& nonbasic_labels,
                                             OperationBudget& budget) {
  for (int column = 0; column < column_count_; ++column) {
    if (nonbasic_labels[state_.column_labels[column]]) continue;
    int best_row = -1;
    double best_rating = 0;
    for (int i = 0; i < row_count_; ++i) {
      const double rating = nonbasic_labels[state_.row_labels[i]] ? rate_pivot(at(i, column)) : 0;
      if (rating <= best_rating) continue;
      best_rating = rating;
      best_row = i;
    }
    budget.spend(static_cast<double>(state_.elements.size()) *
                 estimate_element_work(state_.determinant));
    if (best_row < 0 || !pivot(best_row, column)) {
      state_ = origin_;
      return false;
    }
  }
  return true;
}

// Compares the ratios of the perturbed right side to the positive elements in `column`.
template <class Number>
std::optional<bool> CertifiedTableau<Number>::has_smaller_ratio(int row, int other_row,
                                                                int column) {
  const auto compare_ratios = [&](int j) {
    return get_sign(
        subtract_products(at(row, j), at(other_row, column), at(other_row, j), at(row, column)));
  };
  Sign sign = compare_ratios(column_count_);
  // The perturbation of a constraint has the column of its slack, which is a unit vector if basic.
  for (int label = column_count_; sign == 0; ++label) {
    if (label == state_.row_labels[row]) return false;
    if (label == state_.row_labels[other_row]) return true;
    const auto position = std::ranges::find(state_.column_labels, label);
    if (position != state_.column_labels.end()) {
      sign = compare_ratios(static_cast<int>(position - state_.column_labels.begin()));
    }
  }
  return sign ? std::optional(*sign < 0) : std::nullopt;
}

template <class Number>
std::optional<int> CertifiedTableau<Number>::find_leaving_row(int column) {
  std::optional<int> best_row;
  bool has_undecided_sign = false;
  for (int i = 0; i < row_count_; ++i) {
    const Sign sign = get_sign(at(i, column));
    has_undecided_sign |= !sign;
    if (sign != 1) continue;
    const std::optional<bool> is_better = best_row ? has_smaller_ratio(i, *best_row, column) : true;
    if (!is_better) return std::nullopt;
    if (*is_better) best_row = i;
  }
  // An element of undecided sign is harmless if its row would lose even with a positive sign.
  for (int i = 0; i < row_count_ && has_undecided_sign && best_row; ++i) {
    if (!get_sign(at(i, column)) && has_smaller_ratio(i, *best_row, column) != false) {
      return std::nullopt;
    }
  }
  return best_row;
}

template <class Number>
bool CertifiedTableau<Number>::inspect_basis(const LabelSet& nonbasic_labels,
                                             BasisNeighbourhood& result) {
  result.zero_labels = nonbasic_labels;
  for (int i = 0; i < row_count_; ++i) {
    const Sign sign = get_sign(at(i, column_count_));
    if (!sign) return false;
    result.zero_labels[state_.row_labels[i]] = sign == 0;
  }
  result.neighbours.assign(column_count_, nonbasic_labels);
  for (int column = 0; column < column_count_; ++column) {
    const std::optional<int> row = find_leaving_row(column);
    if (!row) return false;
    result.neighbours[column].reset(state_.column_labels[column]).set(state_.row_labels[*row]);
  }
  return true;
}

template <class Number>
bool CertifiedTableau<Number>::find_neighbours(const LabelSet& nonbasic_labels,
                                               BasisNeighbourhood& result,
                                               OperationBudget& budget) {
  const auto try_basis = [&] {
    budget.spend(static_cast<double>(state_.elements.size()) *
                 estimate_element_work(state_.determinant));
    return move_to_basis(nonbasic_labels, budget) && inspect_basis(nonbasic_labels, result);
  };
  if (try_basis()) return true;
  // The error bounds grow with each pivot, and the path from the origin is short.
  state_ = origin_;
  return try_basis();
}

template <class Number>
bool CertifiedTableau<Number>::compute_strategy(
    const LabelSet& nonbasic_labels, Vector& strategy,
    OperationBudget& budget) requires(!std::is_same_v<Number, BoundedDouble>) {
  if (!move_to_basis(nonbasic_labels, budget)) return false;
  BigInteger sum = 0;
  for (int i = 0; i < row_count_; ++i) {
    if (state_.row_labels[i] < column_count_) sum += at(i, column_count_);
  }
  strategy = Vector::Zero(column_count_);
  for (int i = 0; i < row_count_; ++i) {
    const int label = state_.row_labels[i];
    if (label < column_count_) strategy[label] = divide_integers(at(i, column_count_), sum);
  }
  return true;
}

template class CertifiedTableau<int64_t>;
template class CertifiedTableau<BoundedDouble>;
template class CertifiedTableau<BigInteger>;

}  // namespace gradplay::finite
