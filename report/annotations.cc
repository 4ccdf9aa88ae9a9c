#include "report/annotations.h"

#include <algorithm>

#include "analysis/field/constraint_geometry.h"
#include "analysis/field/mean_flow.h"
#include "analysis/output/search_output.h"
#include "analysis/output/text_format.h"

namespace gradplay::report {
namespace {

constexpr std::string_view kOtherOutcomesLabel = "other outcomes";

MarkerShape select_marker(const CriticalPoint& point) {
  if (!point.flow) return MarkerShape::kPentagon;
  switch (point.flow->stability) {
    case Stability::kStable:
      return MarkerShape::kCircle;
    case Stability::kUnstable:
      return MarkerShape::kTriangle;
    case Stability::kSaddle:
      return MarkerShape::kDiamond;
    case Stability::kMarginal:
      break;
  }
  return MarkerShape::kSquare;
}

// Returns a closed polyline of `cycle`. Its samples are equally spaced in time, and therefore
// sparse where the flow is fast, so long chords are subdivided by integrating the mean dynamics.
std::vector<Vector> refine_orbit(const GameInstance& instance, const Cycle& cycle) {
  constexpr double kMaxChordLength = 0.005, kMaxSegments = 200;
  constexpr int64_t kMaxStepsPerChord = 20000;
  const MeanFlow flow(instance);
  const ConstraintGeometry geometry(instance);
  double extent = 0;
  for (const Vector& point : cycle.orbit) {
    extent = std::max(extent, geometry.compute_distance(point, cycle.point));
  }
  const double interval = cycle.period / static_cast<double>(cycle.orbit.size());
  std::vector<Vector> points;
  for (size_t k = 0; k < cycle.orbit.size(); ++k) {
    const double chord =
        geometry.compute_distance(cycle.orbit[k], cycle.orbit[(k + 1) % cycle.orbit.size()]);
    const double segment_count =
        std::min(kMaxSegments, std::ceil(chord / (kMaxChordLength * extent)));
    std::vector<double> times = {0};
    for (int segment_index = 1; segment_index < segment_count; ++segment_index) {
      times.push_back(interval * segment_index / segment_count);
    }
    std::ranges::move(flow.integrate_orbit(cycle.orbit[k], times, 1e-8, kMaxStepsPerChord),
                      std::back_inserter(points));
  }
  points.push_back(cycle.orbit[0]);
  return points;
}

Layer build_cycle_layer(const GameInstance& instance, const Cycle& cycle,
                        const Projection& projection) {
  Layer layer{LayerStyle::kDotted, {}, "cycle, stability undecided", kBlack, 1.6};
  if (cycle.stability_test.passed) {
    layer.style = *cycle.stability_test.passed ? LayerStyle::kSolid : LayerStyle::kDashed;
    layer.series_name = *cycle.stability_test.passed ? "stable cycle" : "unstable cycle";
  }
  BoundingBox bounds;
  for (const Vector& point : refine_orbit(instance, cycle)) {
    const PlotPoint plot_point = projection.project_action(point);
    if (!layer.points.empty() && projection.crosses_angle_cut(layer.points.back(), plot_point)) {
      layer.points.emplace_back();
    }
    layer.points.push_back(plot_point);
    bounds.add_point(plot_point);
  }
  layer.points = simplify_polyline(layer.points, bounds.add_margin(0));
  return layer;
}

}  // namespace

std::string format_outcome_label(PlotSource& plot_source, int64_t replica) {
  constexpr ptrdiff_t kMaxLabelledOutcomes = 7;
  const Outcome* outcome = plot_source.get_outcome(replica);
  if (outcome == nullptr) return "play";
  const auto cell_outcomes = std::ranges::equal_range(
      plot_source.get_run_analysis()->outcomes, outcome->cell_index, {}, &Outcome::cell_index);
  const ptrdiff_t rank = outcome - cell_outcomes.data();
  if (rank >= kMaxLabelledOutcomes) return std::string(kOtherOutcomesLabel);
  if (outcome->kind == OutcomeKind::kDiverged) return "play that diverges";
  if (outcome->kind == OutcomeKind::kLeftDomain) return "play that leaves the domain";
  if (outcome->kind == OutcomeKind::kUndecided) return "play, outcome undecided";
  if (outcome->kind != OutcomeKind::kPoint && outcome->kind != OutcomeKind::kCycle) {
    return to_string(outcome->kind) + " play";
  }

  const std::string kind = to_string(outcome->kind);
  if (outcome->is_pooled) return fmt::format("play to many {}s", kind);
  if (std::ranges::count(cell_outcomes, outcome->kind, &Outcome::kind) == 1) {
    return "play to a " + kind;
  }
  if (outcome->kind == OutcomeKind::kPoint && outcome->point.size() <= 4) {
    const double scale = compute_max_norm(outcome->point);
    return fmt::format("play to ({})", join_formatted(outcome->point, [&](double value) {
                         return fmt::format("{:.3g}", std::abs(value) > 1e-6 * scale ? value : 0);
                       }));
  }
  return fmt::format(
      "play to {} {}", kind,
      1 + std::ranges::count(std::span(cell_outcomes).first(rank), outcome->kind, &Outcome::kind));
}

Layer make_outcome_layer(const std::string& name, LayerStyle style, double weight) {
  return {style, {}, name, name == kOtherOutcomesLabel ? kGrey : kSeriesColour, weight};
}

Layer make_point_layer(const SymbolicGame& game, const CriticalPoint& point) {
  const std::string nash_label =
      std::ranges::all_of(game.blocks, &ActionBlock::is_finite) ? "Nash" : "local Nash";
  const std::optional<bool> is_nash = point.nash_test.passed;
  std::string name = !is_nash ? "Nash undecided" : *is_nash ? nash_label : "not Nash";
  if (point.flow) name += ", " + to_string(point.flow->stability);
  const MarkerShape marker = select_marker(point);
  return {LayerStyle::kMarkers,
          {},
          name,
          is_nash ? kBlack : kGrey,
          marker == MarkerShape::kCircle || marker == MarkerShape::kSquare ? 1 : 1.25,
          marker,
          is_nash != false};
}

std::vector<Layer> build_annotation_layers(const GameAnalysis& analysis,
                                           const Projection& projection) {
  std::vector<Layer> layers;
  for (const Cycle& cycle : analysis.cycles.cycles) {
    layers.push_back(build_cycle_layer(analysis.instance, cycle, projection));
  }
  // Projected points can coincide, so the Nash points are drawn last, on top.
  std::vector<CriticalPoint> points;
  for (const bool is_nash : {false, true}) {
    std::ranges::copy_if(
        analysis.points.points, std::back_inserter(points),
        [&](const auto& point) { return point.nash_test.passed.value_or(false) == is_nash; });
  }
  for (const CriticalPoint& point : points) {
    Layer marker_layer = make_point_layer(analysis.instance.game, point);
    marker_layer.points = {projection.project_action(point.point)};
    if (point.continuum_dimension > 0) {
      marker_layer.series_name = "continuum: " + marker_layer.series_name;
      marker_layer.weight /= 2;
      for (const Vector& member : point.members) {
        marker_layer.points.push_back(projection.project_action(member));
      }
    }
    if (point.continuum_dimension == 0) {
      layers.push_back({LayerStyle::kMarkers, marker_layer.points, "", kWhite,
                        1.25 * marker_layer.weight, marker_layer.marker});
    }
    layers.push_back(marker_layer);
  }
  return layers;
}

void append_search_notes(const GameAnalysis* analysis, Figure& figure) {
  if (analysis == nullptr) return;
  std::vector<std::string> notes = format_search_notes(*analysis);
  if (!analysis->points.is_complete) {
    notes.insert(notes.begin(), "The game may have equilibria that the search did not find.");
  }
  for (const std::string& note : notes) {
    if (figure.caption.find(note) == std::string::npos) figure.caption += " " + note;
  }
}

}  // namespace gradplay::report
