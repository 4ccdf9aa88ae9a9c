#include "analysis/claims/sublevel_sets.h"

#include "analysis/algebra/growth_rate.h"
#include "analysis/field/point_sampler.h"
#include "analysis/numerics/decompositions.h"

namespace gradplay {
namespace {

constexpr double kDegreeTolerance = 1e-12;  // the rounding error of a sum of fractions
constexpr size_t kMaxRayCount = 24;

// A monomial in the unbounded coordinates, times a bounded factor.
struct BoundedTerm {
  Monomial monomial;
  Interval coefficient;
};

// Proves that the sum of x[i] ω[i] / d[i] over the unbounded coordinates grows like the sum of
// |x[i]|^d[i], where d[i] >= 1 is the degree of x[i] ω[i] in x[i]. Its terms of weighted degree 1
// must be positive on the surface of the unit cube, and the others must have a smaller degree.
bool prove_coercive(SymbolicField& field) {
  Algebra& algebra = field.algebra();
  algebra.reset_work();
  IntervalBox space = enclose_space(field.geometry());
  IntervalBox cube(space.size());
  for (size_t i = 0; i < space.size(); ++i) {
    cube[i] = Interval(std::isinf(space[i].low) ? -1 : 0, std::isinf(space[i].high) ? 1 : 0);
    if (!space[i].is_bounded()) space[i] = compute_hull(space[i], 0);
  }
  PolynomialBounds space_bounds(algebra, space);
  std::vector<double> degrees(space.size(), 0);
  std::vector<BoundedTerm> terms;
  std::vector<Polynomial> coordinates;
  for (AtomIndex i = 0; i < std::ssize(space); ++i) {
    if (space[i].is_bounded()) continue;
    const size_t first_term = terms.size();
    coordinates.push_back(make_atom_power(i, 1));
    for (const auto& [monomial, coefficient] :
         algebra.expand(algebra.multiply(coordinates.back(), field.values()[i]))) {
      BoundedTerm& term = terms.emplace_back();
      Monomial rest;
      for (const Factor& factor : monomial) {
        const bool is_unbounded = factor.first < std::ssize(space) && factor.second > 0 &&
                                  !space[factor.first].is_bounded();
        (is_unbounded ? term.monomial : rest).push_back(factor);
      }
      term.coefficient = coefficient * space_bounds.enclose(rest);
      if (!term.coefficient.is_bounded()) return false;
      if (term.monomial.size() == 1 && term.monomial[0].first == i) {
        degrees[i] = std::max(degrees[i], term.monomial[0].second);
      }
    }
    if (degrees[i] < 1) return false;
    for (size_t k = first_term; k < terms.size(); ++k) {
      terms[k].coefficient = terms[k].coefficient / degrees[i];
    }
  }

  std::map<Monomial, Interval> leading_terms;
  for (const auto& [monomial, coefficient] : terms) {
    double degree = 0;
    for (const auto& [atom, exponent] : monomial) degree += exponent / degrees[atom];
    if (degree > 1 + kDegreeTolerance) return false;
    if (degree > 1 - kDegreeTolerance) {
      leading_terms[monomial] = leading_terms[monomial] + coefficient;
    }
  }
  const auto holds = [&](PolynomialBounds& bounds) {
    const auto is_interior = [](Interval range) { return range.magnitude() < 1; };
    if (std::ranges::all_of(std::span(bounds.box()).first(cube.size()), is_interior)) return true;
    Interval sum = 0;
    for (const auto& [monomial, coefficient] : leading_terms) {
      sum = sum + coefficient * bounds.enclose(monomial);
    }
    return sum.low > 0;
  };
  return find_unproved_boxes(algebra, {cube, holds, coordinates}).empty();
}

// Returns a basis of the null space of Dω, or nullopt unless ω is affine.
std::optional<std::vector<Vector>> find_null_directions(SymbolicField& field) {
  const auto size = static_cast<int64_t>(field.geometry().size());
  const auto jumps = field.find_jumps(enclose_space(field.geometry()));
  if (!field.has_constant_jacobian() || !jumps || !jumps->empty()) return std::nullopt;
  Matrix jacobian(size, size);
  for (int64_t k = 0; k < jacobian.size(); ++k) {
    jacobian(k) = get_constant_value(field.jacobian()[k]).value_or(NAN);
  }
  return LeastSquaresSolver(jacobian, Vector::Ones(size)).null_space();
}

// Returns those of `directions`, the diagonals and the axes along which the space is unbounded.
std::vector<Vector> list_ray_directions(const IntervalBox& space, std::vector<Vector> directions) {
  const auto size = std::ssize(space);
  directions.emplace_back(Vector::Ones(size));
  if (size > 1) directions.emplace_back(Vector::Unit(size, 0) - Vector::Unit(size, 1));
  for (int64_t i = 0; i < size; ++i) directions.emplace_back(Vector::Unit(size, i));
  std::vector<Vector> rays;
  for (const Vector& direction : directions) {
    for (const double sign : {1, -1}) {
      const auto is_feasible = [&](size_t i) {
        return direction[i] == 0 ||
               std::isinf(sign * direction[i] > 0 ? space[i].high : space[i].low);
      };
      if (rays.size() < kMaxRayCount && std::ranges::all_of(make_index_range(size), is_feasible)) {
        rays.emplace_back(sign * direction);
      }
    }
  }
  return rays;
}

// ω on the ray start + n direction, as a function of n.
class RayField {
 public:
  RayField(SymbolicField& field, const Vector& start, Vector direction)
      : algebra_(field.algebra()),
        direction_(std::move(direction)),
        start_box_(start.begin(), start.end()) {
    algebra_.reset_work();
    Algebra::Substitution ray;
    for (AtomIndex i = 0; i < start.size(); ++i) {
      ray[i] = algebra_.add(make_constant_polynomial(start[i]),
                            make_atom_power(field.round_input(), 1), direction_[i]);
    }
    for (const Polynomial& value : field.values()) {
      values_.push_back(algebra_.expand(algebra_.substitute(value, ray)));
      is_stationary_ &= PolynomialBounds(algebra_, start_box_).enclose(value).contains(0);
    }
    start_box_.emplace_back(1, INFINITY);
  }

  // The ray then ends in a sublevel set below the supremum of the potential.
  bool is_potential_nonincreasing() {
    Polynomial slope;
    for (size_t i = 0; i < values_.size(); ++i) {
      slope = algebra_.add(std::move(slope), values_[i], direction_[i]);
    }
    if (slope.empty()) return !is_stationary_;
    const std::optional<GrowthRate> rate = compute_rate(slope);
    return rate && rate->coefficient.high < 0;
  }

  bool is_field_vanishing() {
    return std::ranges::all_of(values_, [&](const Polynomial& value) {
      const std::optional<GrowthRate> rate = compute_rate(value);
      return rate && rate->compare() < 0 && rate->coefficient.is_bounded();
    });
  }

 private:
  std::optional<GrowthRate> compute_rate(const Polynomial& polynomial) {
    PolynomialBounds bounds(algebra_, start_box_);
    return GrowthAnalyzer(algebra_, bounds).compute_rate(polynomial);
  }

  Algebra& algebra_;
  Vector direction_;
  IntervalBox start_box_;
  std::vector<Polynomial> values_;
  bool is_stationary_ = true;  // ω may be 0 at the start
};

Claim search_rays(SymbolicField& field, const Vector& start, const std::vector<Vector>& directions,
                  bool (RayField::*is_counterexample)()) {
  for (const Vector& direction : directions) {
    try {
      if ((RayField(field, start, direction).*is_counterexample)()) {
        return make_refuted_claim(ClaimReason::kUnboundedRay, {start, start + direction});
      }
    } catch (const AlgebraError&) {
      break;  // the other rays would also exceed the work limit
    }
  }
  return {ClaimReason::kNoProof};
}

}  // namespace

std::vector<ConvergenceCondition> check_sublevel_sets(const GameInstance& instance,
                                                      SymbolicField* field,
                                                      const GameProperties& properties,
                                                      const std::optional<Vector>& critical_point) {
  const ConstraintGeometry geometry(instance);
  const IntervalBox space = enclose_space(geometry);
  // A strictly monotone field points outwards beyond a small sphere around its critical point.
  const bool is_monotone_coercive = properties.strictly_monotone.is_true() &&
                                    !properties.strictly_monotone.is_box_only && critical_point;
  Claim potential_claim, gradient_claim;
  if (std::ranges::all_of(space, &Interval::is_bounded)) {
    potential_claim = gradient_claim = make_derived_claim(true, ClaimReason::kBoundedSpace);
  } else if (is_monotone_coercive ||
             (field != nullptr && try_proof([&] { return prove_coercive(*field); }))) {
    potential_claim = gradient_claim = make_derived_claim(true, ClaimReason::kCoercive);
  } else if (field != nullptr && !instance.game.domain) {
    const auto null_directions = try_proof([&] { return find_null_directions(*field); });
    const std::vector<Vector> directions =
        list_ray_directions(space, null_directions.value_or(std::vector<Vector>()));
    const Vector generic_point = PointSampler(geometry).sample_uniform();
    if (properties.potential.is_true()) {
      potential_claim =
          search_rays(*field, generic_point, directions, &RayField::is_potential_nonincreasing);
    }
    gradient_claim = null_directions && null_directions->empty()
                         ? make_derived_claim(true, ClaimReason::kNonsingularField)
                         : search_rays(*field, critical_point.value_or(generic_point), directions,
                                       &RayField::is_field_vanishing);
  }
  if (!properties.potential.is_true()) potential_claim = {ClaimReason::kNoPotential};
  std::vector<ConvergenceCondition> conditions;
  if (!properties.potential.is_false()) {
    conditions.push_back({ConditionKind::kSublevelSetsBounded, potential_claim});
  }
  conditions.push_back({ConditionKind::kGradientSublevelSetsBounded, gradient_claim});
  return conditions;
}

}  // namespace gradplay
