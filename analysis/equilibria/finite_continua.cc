#include "analysis/equilibria/finite_continua.h"

#include <algorithm>

namespace gradplay {
namespace {

using finite::EquilibriumSet;
using VerdictFunction = std::function<ProfileVerdict(const Vector&)>;

// An even count avoids the midpoint, where symmetry often makes the verdict exceptional.
constexpr int kSegmentSampleCount = 8;
constexpr double kBisectionTolerance = 1e-10;
constexpr size_t kMaxSampleCount = 48;

Vector interpolate(const Vector& start, const Vector& end, double fraction) {
  return (1 - fraction) * start + fraction * end;
}

double get_sample_fraction(int sample_index) { return (sample_index + 0.5) / kSegmentSampleCount; }

std::vector<EquilibriumSet> split_segment(const EquilibriumSet& segment,
                                          const VerdictFunction& compute_verdict) {
  const auto get_point = [&](double fraction) {
    return interpolate(segment.points[0], segment.points[1], fraction);
  };
  std::vector<EquilibriumSet> parts = {segment};
  ProfileVerdict verdict = compute_verdict(get_point(get_sample_fraction(0)));
  for (int k = 1; k < kSegmentSampleCount; ++k) {
    double low = get_sample_fraction(k - 1), high = get_sample_fraction(k);
    const ProfileVerdict next_verdict = compute_verdict(get_point(high));
    if (next_verdict == verdict) continue;
    while (high - low > kBisectionTolerance) {
      const double middle = (low + high) / 2;
      (compute_verdict(get_point(middle)) == verdict ? low : high) = middle;
    }
    parts.back().points[1] = get_point(high);
    parts.emplace_back(segment).points[0] = get_point(high);
    verdict = next_verdict;
  }
  return parts;
}

// Returns whether the chord between two samples crosses a rest point with another Nash verdict.
bool are_separated(const Vector& start, const Vector& end, const ProfileVerdict& verdict,
                   const VerdictFunction& compute_verdict) {
  for (int k = 0; k < kSegmentSampleCount; ++k) {
    const ProfileVerdict other = compute_verdict(interpolate(start, end, get_sample_fraction(k)));
    if (other.stability && other.is_nash && !verdict.is_nash) return true;
  }
  return false;
}

const Vector& find_nearest_point(const std::vector<Vector>& points, const Vector& target) {
  return *std::ranges::min_element(points, {},
                                   [&](const Vector& point) { return (point - target).norm(); });
}

std::vector<EquilibriumSet> partition_samples(const EquilibriumSet& set,
                                              const VerdictFunction& compute_verdict) {
  std::vector<EquilibriumSet> parts;
  std::vector<ProfileVerdict> verdicts;
  for (size_t k = 0; k < set.points.size(); k += 1 + set.points.size() / kMaxSampleCount) {
    const Vector& point = set.points[k];
    const ProfileVerdict verdict = compute_verdict(point);
    size_t part = 0;
    while (part < parts.size() && (verdicts[part] != verdict ||
                                   are_separated(find_nearest_point(parts[part].points, point),
                                                 point, verdict, compute_verdict))) {
      ++part;
    }
    if (part == parts.size()) {
      parts.push_back({.dimension = set.dimension});
      verdicts.push_back(verdict);
    }
    parts[part].points.push_back(point);
  }
  return parts;
}

}  // namespace

std::vector<EquilibriumSet> split_by_verdict(const EquilibriumSet& set,
                                             const VerdictFunction& compute_verdict) {
  if (!set.is_convex && set.dimension > 0) return partition_samples(set, compute_verdict);
  return set.dimension == 1 ? split_segment(set, compute_verdict) : std::vector{set};
}

Vector select_representative(const EquilibriumSet& set) {
  // Samples with the largest support are in the interior of the continuum.
  const auto count_support = [](const Vector& point) { return (point.array() > 0).count(); };
  const int64_t max_support_size = count_support(std::ranges::max(set.points, {}, count_support));
  std::vector<Vector> points = set.points;
  if (!set.is_convex) {
    std::erase_if(points,
                  [&](const Vector& point) { return count_support(point) < max_support_size; });
  }
  Vector centroid = Vector::Zero(points[0].size());
  for (const Vector& point : points) centroid += point;
  centroid /= static_cast<double>(points.size());
  return set.is_convex ? centroid : find_nearest_point(points, centroid);
}

}  // namespace gradplay
