#include "study/nash_distance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <utility>

#include "analysis/field/vector_field.h"

namespace gradplay {
namespace {

// Both distances are in widths of the search box. Points within the first are equal up to rounding;
// points within the second may be two approximations of one multiple root.
constexpr double kRoundingDistance = 1e-9;
constexpr double kMultipleRootDistance = 1e-4;
// The lengths of the projected gradient steps, in the same unit.
constexpr std::array kProjectedSteps = {0.01, 0.3};

class NashDistance {
 public:
  NashDistance(const Experiment& experiment, const NashPoints& known_points, double tolerance)
      : instance_(make_game_instance(experiment)),
        geometry_(instance_),
        default_box_(compute_default_box(instance_.game.blocks, {})),
        descent_field_({instance_.game.point}, {build_descent_field(instance_.game)}),
        known_points_(known_points),
        tolerance_(tolerance),
        is_incomplete_(!known_points.is_complete) {
    for (size_t index = 0; index < instance_.size(); ++index) {
      is_angle_.push_back(geometry_.get_block_geometry(index).kind == ActionSpace::Kind::kCircle);
    }
    for (const Vector& point : known_points_.verified) update_min_spacing(point);
  }

  MetricCurve compute_curve(const RunReader& run) {
    const std::vector<size_t> array_indices = run.layout().find_arrays(StoredArray::Kind::kAction);
    const size_t size = instance_.size();
    const Tensor last_row =
        run.read_arrays(array_indices, {run.row_count() - 1, run.row_count()}, run.replicas());
    std::vector<NashPoints> refined_points;
    for (size_t offset = 0; offset < last_row.values.size(); offset += size) {
      refined_points.push_back(refine_action(std::span(last_row.values).subspan(offset, size)));
    }

    MetricCurve curve;
    std::vector<double> distances(refined_points.size());
    size_t first_decided_index = 0;
    for (const Range& rows : run.split_rows({0, run.row_count()})) {
      const Tensor action_values = run.read_arrays(array_indices, rows, run.replicas());
      std::span<const double> remaining_values = action_values.values;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        curve.undecided_count = 0;
        for (size_t replica = 0; replica < refined_points.size(); ++replica) {
          const auto distance =
              compute_distance(remaining_values.first(size), refined_points[replica]);
          remaining_values = remaining_values.subspan(size);
          distances[replica] = distance.value_or(NAN);
          if (!distance) ++curve.undecided_count;
        }
        curve.add_point(run.layout().get_row_round(row), distances);
        if (curve.undecided_count > 0) first_decided_index = curve.points.size();
      }
    }
    curve.diverged_count -= curve.undecided_count;
    for (size_t replica = 0; replica < distances.size(); ++replica) {
      const std::span action = std::span(last_row.values).subspan(replica * size, size);
      if (!std::isfinite(distances[replica]) || distances[replica] <= tolerance_ ||
          is_list_complete_within(action, distances[replica])) {
        continue;
      }
      curve.notes.emplace_back(
          "Some distances are upper bounds, since the search could not prove that no nearer Nash "
          "point exists.");
      break;
    }
    if (curve.undecided_count > 0) {
      curve.notes.emplace_back(
          "Some distances are undecided, since a nearer Nash point may exist than those that "
          "were verified; raise `rounds`, or give [study] a `reference` point.");
    }
    // A rate must not be fitted to a fragment that precedes undecided rounds.
    for (MetricPoint& point : std::span(curve.points).first(first_decided_index)) {
      point = {point.round};
    }
    return curve;
  }

 private:
  // A complete list covers the search box, which may be smaller than the action space.
  bool is_list_complete_within(std::span<const double> action, double distance) const {
    if (!known_points_.is_complete) return false;
    for (size_t i = 0; i < action.size(); ++i) {
      const ConstraintGeometry::BlockGeometry& block = geometry_.get_block_geometry(i);
      if (block.is_finite) continue;
      const bool has_explicit_bounds =
          block.kind == ActionSpace::Kind::kReal || block.kind == ActionSpace::Kind::kBox;
      const double low = has_explicit_bounds ? geometry_.low()[i] : default_box_.low[i];
      const double high = has_explicit_bounds ? geometry_.high()[i] : default_box_.high[i];
      if (std::max(action[i] - distance, low) < instance_.box.low[i] ||
          std::min(action[i] + distance, high) > instance_.box.high[i]) {
        return false;
      }
    }
    return true;
  }

  // Returns the Nash points that Newton's method reaches from a replica's final action.
  NashPoints refine_action(std::span<const double> action) {
    NashPoints refined_points;
    const Vector point = to_vector(action);
    if (!point.allFinite()) return refined_points;
    if (const Vector* known_point = find_known_point(point, kRoundingDistance)) {
      refined_points.verified.push_back(*known_point);
      return refined_points;
    }
    if (!analyzer_) analyzer_.emplace(instance_);
    for (const Vector& start : select_starts(point)) {
      add_if_nash(analyzer_->find_critical_point(start).value_or(point), refined_points);
      if (find_min_distance(action, refined_points.verified, INFINITY) <= tolerance_) break;
    }
    return refined_points;
  }

  // Newton's method ignores a bound that play approaches without touching it, as under `hedge`.
  // A projected gradient step moves the start onto the face where such a Nash point lies.
  std::vector<Vector> select_starts(const Vector& point) const {
    const Vector direction = descent_field_(point);
    const double length = compute_relative_norm(direction, geometry_.widths());
    std::vector<Vector> starts;
    for (const double step : kProjectedSteps) {
      if (!(length > 0 && std::isfinite(step / length))) break;
      Vector start = geometry_.project_point(point + step / length * direction);
      if (geometry_.find_tight_constraints(start).count_constraints() > 0) {
        starts.push_back(std::move(start));
      }
    }
    starts.push_back(point);
    return starts;
  }

  void add_if_nash(const Vector& root, NashPoints& refined_points) {
    if (const Vector* known_point = find_known_point(root, kRoundingDistance)) {
      refined_points.verified.push_back(*known_point);
      return;
    }
    const size_t previous_count = refined_points.verified.size();
    const CriticalPoint point = analyzer_->classify_point(root);
    if (point.is_critical) refined_points.add_point(point);
    if (refined_points.verified.size() > previous_count &&
        find_known_point(root, kMultipleRootDistance) == nullptr) {
      is_incomplete_ = true;
      update_min_spacing(root);
    }
  }

  const Vector* find_known_point(const Vector& point, double max_distance) const {
    const auto it = std::ranges::find_if(known_points_.verified, [&](const Vector& known_point) {
      return geometry_.compute_distance(known_point, point) <= max_distance;
    });
    return it == known_points_.verified.end() ? nullptr : &*it;
  }

  void update_min_spacing(const Vector& point) {
    for (const Vector& known_point : known_points_.verified) {
      if (&known_point == &point) continue;
      min_spacing_ = find_min_distance(as_span(point), {&known_point, 1}, min_spacing_);
    }
  }

  // Returns the Euclidean distance from `action` to the nearest of `points`, or `bound` if that is
  // less.
  double find_min_distance(std::span<const double> action, std::span<const Vector> points,
                           double bound) const {
    for (const Vector& point : points) {
      const double* coordinates = point.data();
      double squared_sum = 0;
      size_t index = 0;
      for (; index < action.size() && squared_sum <= bound * bound; ++index) {
        double difference = action[index] - coordinates[index];
        if (is_angle_[index]) difference = std::remainder(difference, 2 * std::numbers::pi);
        squared_sum += difference * difference;
      }
      if (index == action.size()) bound = std::min(bound, std::sqrt(squared_sum));
    }
    return bound;
  }

  // Returns nullopt if the distance is undecided.
  std::optional<double> compute_distance(std::span<const double> action,
                                         const NashPoints& refined_points) const {
    if (std::ranges::any_of(action, [](double value) { return std::isnan(value); })) return NAN;
    double distance = find_min_distance(action, refined_points.verified, INFINITY);
    distance = find_min_distance(action, known_points_.verified, distance);
    if (distance <= tolerance_ || std::isinf(distance)) return distance;

    double lower_bound = find_min_distance(action, refined_points.undecided, distance);
    lower_bound = find_min_distance(action, known_points_.undecided, lower_bound);
    if (lower_bound < distance - std::max(tolerance_, 0.0)) return std::nullopt;
    // By the triangle inequality, a nearer point that is missing from the list would lie closer to
    // the nearest known point than any two known points lie to each other.
    const bool is_nearest = !refined_points.verified.empty() && distance <= min_spacing_ / 2;
    if (is_incomplete_ && !is_nearest) return std::nullopt;
    return distance;
  }

  GameInstance instance_;
  ConstraintGeometry geometry_;
  SearchBox default_box_;  // covers each space that has no explicit bounds, unless it is unbounded
  VectorFunction descent_field_;
  const NashPoints& known_points_;
  double tolerance_;
  bool is_incomplete_;
  double min_spacing_ = INFINITY;  // between a listed Nash point and any other that is known
  std::vector<bool> is_angle_;
  std::optional<CriticalPointAnalyzer> analyzer_;  // built on first use
};

}  // namespace

void NashPoints::add_point(const CriticalPoint& point) {
  if (point.nash_test.passed == false || point.better_reply) return;
  const bool is_verified = point.nash_test.passed.has_value();
  std::vector<Vector>& points = is_verified ? verified : undecided;
  if (point.continuum_dimension == 0) points.push_back(point.point);
  points.insert(points.end(), point.members.begin(), point.members.end());
  has_continuum |= is_verified && point.continuum_dimension > 0;
}

NashPoints search_nash_points(const Experiment& experiment) {
  const PointSearchResult search =
      CriticalPointAnalyzer(make_game_instance(experiment)).search_points();
  NashPoints points{.is_complete = search.is_complete};
  for (const CriticalPoint& point : search.points) points.add_point(point);
  return points;
}

MetricFunction make_nash_distance_metric(const Experiment& experiment,
                                         std::shared_ptr<const NashPoints> known_points,
                                         double tolerance) {
  return [&experiment, known_points = std::move(known_points), tolerance](const RunReader& run) {
    return NashDistance(experiment, *known_points, tolerance).compute_curve(run);
  };
}

}  // namespace gradplay
