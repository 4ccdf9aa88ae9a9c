#include "analysis/numerics/sphere_search.h"

#include <algorithm>
#include <utility>

#include "analysis/numerics/deterministic_rng.h"

namespace gradplay {
namespace {

constexpr double kMaxRadius = 0.1;  // in box widths
constexpr double kRadiusFactor = 4;
// Between two radii, a term of order up to 16 grows by less than this. A value that exceeds its
// error by more, after a smaller sphere showed none, marks the edge of a plateau.
constexpr double kMaxGrowth = 5e9;
constexpr int kRandomDirectionsPerDimension = 12;
constexpr int64_t kMaxAxisCount = 16;  // limits the samples in many dimensions
// The pattern search starts from this many samples, and halves its angle after each failure.
constexpr size_t kDescentCount = 3;
constexpr double kInitialAngle = 0.25, kMinAngle = 1e-9;
constexpr int kMaxPatternSteps = 100;

Vector draw_direction(DeterministicRng& rng, int64_t dimension) {
  Vector direction(dimension);
  for (double& element : direction) element = rng.draw_normal();
  return direction.normalized();
}

class SphereMinimizer {
 public:
  explicit SphereMinimizer(const SphereFunction& function)
      : function_(function), start_directions_(make_sphere_directions(function.dimension)) {}

  // Returns a negative sample if it finds one, and otherwise one that is 0 or the least positive.
  std::optional<SphereSample> minimize(double radius) {
    std::vector<Candidate> candidates;
    for (const Vector& direction : start_directions_) {
      candidates.push_back(evaluate(direction, radius));
    }
    std::ranges::stable_sort(candidates, is_lower);
    for (size_t k = 0; k < kDescentCount && function_.dimension > 1; ++k) {
      if (candidates[k].sample.get_sign() > 0) descend(candidates[k], radius);
      if (candidates[k].sample.get_sign() <= 0) break;
    }
    if (is_ended_) return std::nullopt;
    return std::ranges::min_element(candidates, is_lower)->sample;
  }

 private:
  struct Candidate {
    Vector direction;
    SphereSample sample;
  };

  static bool is_lower(const Candidate& a, const Candidate& b) {
    return std::pair(a.sample.get_sign(), a.sample.value) <
           std::pair(b.sample.get_sign(), b.sample.value);
  }

  Candidate evaluate(const Vector& direction, double radius) {
    const std::optional<SphereSample> sample =
        is_ended_ ? std::nullopt : function_.evaluate(direction, radius);
    is_ended_ = !sample;
    return {direction, sample && !std::isnan(sample->value) ? *sample : SphereSample()};
  }

  void descend(Candidate& best, double radius) {
    const int64_t dimension = function_.dimension;
    double angle = kInitialAngle;
    for (int step = 0; step < kMaxPatternSteps && angle > kMinAngle; ++step) {
      if (best.sample.get_sign() < 0 || is_ended_) break;
      bool has_improved = false;
      for (int64_t k = 0; k < std::min(dimension, kMaxAxisCount); ++k) {
        const Vector offset =
            step % 2 == 0 ? Vector::Unit(dimension, k) : draw_direction(rng_, dimension);
        for (const double sign : {1, -1}) {
          Candidate trial = evaluate((best.direction + sign * angle * offset).normalized(), radius);
          if (!is_lower(trial, best)) continue;
          best = std::move(trial);
          has_improved = true;
        }
      }
      if (!has_improved) angle /= 2;
    }
  }

  const SphereFunction& function_;
  std::vector<Vector> start_directions_;
  DeterministicRng rng_;
  bool is_ended_ = false;
};

}  // namespace

std::vector<Vector> make_sphere_directions(int64_t dimension) {
  const int64_t axis_count = std::min(dimension, kMaxAxisCount);
  std::vector<Vector> directions;
  for (int64_t k = 0; k < axis_count; ++k) {
    directions.emplace_back(Vector::Unit(dimension, k));
    directions.emplace_back(-Vector::Unit(dimension, k));
  }
  DeterministicRng rng;
  for (int64_t k = 0; dimension > 1 && k < kRandomDirectionsPerDimension * axis_count; ++k) {
    directions.push_back(draw_direction(rng, dimension));
  }
  return directions;
}

LocalSign find_local_sign(const SphereFunction& function) {
  using Kind = LocalSign::Kind;
  SphereMinimizer minimizer(function);
  std::optional<SphereSample> previous;
  for (int sphere_index = 0;; ++sphere_index) {
    const double radius = function.min_radius * std::pow(kRadiusFactor, sphere_index);
    if (!(radius > 0 && radius <= kMaxRadius)) break;
    const std::optional<SphereSample> minimum = minimizer.minimize(radius);
    if (!minimum || minimum->value == INFINITY) return {};
    if (previous && previous->get_sign() != 0) {
      if (minimum->get_sign() == previous->get_sign()) {
        return {minimum->get_sign() > 0 ? Kind::kPositive : Kind::kNegative, *previous};
      }
      if (minimum->get_sign() != 0) return {};
    } else if (previous && std::abs(minimum->value) > kMaxGrowth * minimum->error) {
      break;
    }
    previous = minimum;
  }
  if (!previous || previous->get_sign() != 0) return {};
  return {Kind::kFlat, *previous};
}

}  // namespace gradplay
