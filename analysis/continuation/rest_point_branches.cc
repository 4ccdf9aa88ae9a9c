#include "analysis/continuation/rest_point_branches.h"

#include <algorithm>

#include "analysis/continuation/arclength_continuation.h"
#include "analysis/continuation/rest_point_curve.h"
#include "analysis/equilibria/multistart_search.h"

namespace gradplay {
namespace {

constexpr size_t kMaxBranches = 64;
constexpr size_t kMaxBranchPoints = 1500;  // in each direction
// The budget allows about 250 solutions with 200 coordinates, and 100,000 in a small game.
constexpr double kBaseOperationCount = 3e9;
constexpr double kOperationsPerSquaredSize = 4.5e5;
// These are in box widths. The step size grows with the game, because a step costs size^3.
constexpr double kMinStepSize = 1e-7;
constexpr double kSmallGameStepSize = 0.01;
constexpr double kStepSizePerCoordinate = 2e-4;
constexpr double kMaxExcursion = 1000;        // from a default search box
constexpr double kSameBranchDistance = 1e-3;  // above the distance between a curve and its chords
constexpr double kSameEventDistance = 1e-4;
constexpr double kBranchSwitchDistance = 0.01;
constexpr double kMinTangentCosine = 0.99;
constexpr double kRangeMargin =
    1e-8;  // an event this close to an end of the range is not inside it

Stability classify_stability(const CurvePoint& point) {
  const std::optional<ModeList>& modes = point.get_modes(TimeDomain::kFlow);
  const std::optional<bool> is_stable = test_stability(modes);
  if (!is_stable) return Stability::kMarginal;
  if (*is_stable) return Stability::kStable;
  return modes->back().get_sign() < 0 || point.active_set.count_constraints() > 0
             ? Stability::kSaddle
             : Stability::kUnstable;
}

BranchPoint make_branch_point(const CurvePoint& point) {
  return {point.param(), point.position.head(point.position.size() - 1), classify_stability(point)};
}

class RestPointContinuation {
 public:
  RestPointContinuation(const GameInstance& instance, const VectorField& field,
                        const UpdateMap& update_map, BifurcationDiagram& diagram)
      : instance_(instance),
        field_(field),
        diagram_(diagram),
        budget_(kBaseOperationCount + kOperationsPerSquaredSize * std::pow(instance.size(), 2)),
        curve_(instance, field, update_map, budget_),
        geometry_(field.geometry()),
        limits_{kMinStepSize,
                std::max(kSmallGameStepSize, kStepSizePerCoordinate * instance.size()),
                kMinTangentCosine} {}

  void trace_all_branches() {
    run_multistart(instance_, field_, [&](const Vector& start, bool keep_active_set) {
      trace_from_start(start, keep_active_set);
      while (!pending_starts_.empty()) {
        const Vector pending_start = std::move(pending_starts_.back());
        pending_starts_.pop_back();
        trace_from_start(pending_start, false);
      }
    });
    const auto is_branch_point = [&](const Vector& position) { return is_on_branch(position); };
    if (!std::ranges::all_of(singular_seeds_, is_branch_point)) {
      diagram_.add_note(DiagramNote::kContinuum);
    }
    if (budget_.is_exhausted() || paths_.size() == kMaxBranches) {
      diagram_.add_note(DiagramNote::kWorkLimit);
    }
  }

 private:
  void trace_from_start(const Vector& start, bool keep_active_set) {
    if (budget_.is_exhausted() || paths_.size() == kMaxBranches) return;
    std::optional<CurvePoint> seed = curve_.find_seed(start, keep_active_set);
    if (!seed || is_outside_box(*seed, paths_.empty())) return;
    if (is_on_branch(seed->position)) return;
    if (!seed->tangent.allFinite()) {
      singular_seeds_.push_back(seed->position);
      return;
    }
    seed->cache_modes();
    std::vector<BranchPoint> branch = {make_branch_point(*seed)};
    std::vector<CurvePoint> backward_history = {reverse_tangent(*seed)};
    if (!extend_branch(branch, {*seed}, &backward_history)) {
      std::ranges::reverse(branch);
      extend_branch(branch, std::move(backward_history), nullptr);
      std::ranges::reverse(branch);
    }
    if (branch.size() < 2) return;
    std::vector<Vector>& path = paths_.emplace_back();
    for (const BranchPoint& point : branch) {
      path.push_back(append_values(point.point, {point.value}));
    }
    diagram_.branches.push_back(std::move(branch));
  }

  bool is_on_branch(const Vector& position) const {
    return std::ranges::any_of(paths_, [&](const std::vector<Vector>& path) {
      return geometry_.compute_distance_to_path(position, path) < kSameBranchDistance;
    });
  }

  bool is_outside_box(const CurvePoint& point, bool allows_excursion) const {
    const bool is_strict = geometry_.box().is_user_defined || !allows_excursion;
    return geometry_.compute_box_distance(point.position) > (is_strict ? 1e-9 : kMaxExcursion);
  }

  // Appends points to `branch` until it ends, and returns whether it closed. The first new point is
  // prepended to `backward_history`, so that an event exactly at the seed has a bracket.
  bool extend_branch(std::vector<BranchPoint>& branch, std::vector<CurvePoint> history,
                     std::vector<CurvePoint>* backward_history) {
    const Vector seed_position = history.back().position;
    const ParameterRange& range = diagram_.param_range;
    CurveTracer tracer(curve_, budget_, limits_, std::move(history));
    for (size_t point_count = 0; point_count < kMaxBranchPoints; ++point_count) {
      const Vector origin = tracer.point().position;
      const double slope = tracer.point().get_param_slope();
      const double param = tracer.point().param();
      if (is_outside_box(tracer.point(), true) || (param <= range.low && slope <= 0) ||
          (param >= range.high && slope >= 0)) {
        return false;
      }
      const std::optional<SegmentEvents> step =
          tracer.take_step(1 + 10 * geometry_.compute_box_distance(origin));
      if (!step) return false;
      if (!step->is_complete) diagram_.add_note(DiagramNote::kUnsolvedCrossing);
      for (const CurveEvent& event : step->events) record_event(event);
      branch.push_back(make_branch_point(tracer.point()));
      if (point_count == 0 && backward_history != nullptr) {
        backward_history->insert(backward_history->begin(), reverse_tangent(tracer.point()));
      }
      const Vector& position = tracer.point().position;
      if (point_count > 8 && geometry_.compute_distance_to_path(seed_position, {origin, position}) <
                                 0.05 * geometry_.compute_distance(origin, position)) {
        return true;
      }
    }
    diagram_.add_note(DiagramNote::kWorkLimit);
    return false;
  }

  // Intersecting curves report the same bifurcation. A branch point takes precedence over the fold
  // or the corner that another curve has there.
  void record_event(const CurveEvent& event) {
    const Vector& position = event.point.position;
    const ParameterRange& range = diagram_.param_range;
    Bifurcation bifurcation{event.point.param(), event.kind, position.head(position.size() - 1),
                            event.eigenvalue};
    if (std::min(bifurcation.value - range.low, range.high - bifurcation.value) <
        kRangeMargin * range.width()) {
      return;
    }
    const auto is_superseded = [](BifurcationKind kind, BifurcationKind other_kind) {
      return kind == other_kind ||
             (other_kind == BifurcationKind::kBranch &&
              (kind == BifurcationKind::kFold || kind == BifurcationKind::kBoundary));
    };
    const auto is_near = [&](const Bifurcation& other) {
      return geometry_.compute_distance(append_values(other.point, {other.value}), position) <
             kSameEventDistance;
    };
    std::vector<Bifurcation>& bifurcations = diagram_.get_bifurcations(event.time_domain);
    for (const Bifurcation& other : bifurcations) {
      if (is_superseded(event.kind, other.kind) && is_near(other)) return;
    }
    std::erase_if(bifurcations, [&](const Bifurcation& other) {
      return is_superseded(other.kind, event.kind) && is_near(other);
    });
    if (event.kind == BifurcationKind::kHopf && event.mode_count == 2) {
      bifurcation.criticality = curve_.compute_hopf_criticality(position, event.eigenvalue.imag());
    }
    if (event.kind == BifurcationKind::kBranch && event.time_domain == TimeDomain::kFlow) {
      pending_starts_.emplace_back(position + kBranchSwitchDistance *
                                                  curve_.compute_critical_direction(position));
    }
    bifurcations.push_back(std::move(bifurcation));
  }

  const GameInstance& instance_;
  const VectorField& field_;
  BifurcationDiagram& diagram_;
  OperationBudget budget_;
  RestPointCurve curve_;
  const ConstraintGeometry& geometry_;
  StepLimits limits_;
  std::vector<std::vector<Vector>> paths_;  // the positions of each branch
  std::vector<Vector> singular_seeds_;      // solutions without a unique tangent
  std::vector<Vector> pending_starts_;      // near branch points, towards the crossing curve
};

}  // namespace

void add_rest_point_branches(const GameInstance& instance, const VectorField& field,
                             const UpdateMap& update_map, BifurcationDiagram& diagram) {
  RestPointContinuation(instance, field, update_map, diagram).trace_all_branches();
}

}  // namespace gradplay
