#include "report/figures/bifurcation.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "report/decimation.h"

namespace gradplay::report {
namespace {

// Returns the index of `param` among the swept params, or nullopt unless it is a swept scalar.
std::optional<size_t> find_swept_index(const PlotSource& plot_source, const std::string& param) {
  const auto swept_params = plot_source.get_swept_params(0);
  for (size_t k = 0; k < swept_params.size(); ++k) {
    if (swept_params[k].first == param && swept_params[k].second.shape.empty()) return k;
  }
  return std::nullopt;
}

ParameterRange get_parameter_range(const PlotSource& plot_source) {
  if (plot_source.options().param_range) return *plot_source.options().param_range;
  const auto swept_params = plot_source.get_swept_params(0);
  ParameterRange param_range{swept_params.empty() ? "" : swept_params[0].first, INFINITY,
                             -INFINITY};
  if (swept_params.size() == 1 && find_swept_index(plot_source, param_range.param)) {
    const Tensor sweep_values =
        evaluate_constant(plot_source.experiment().find_param(param_range.param)->sweep_values);
    param_range.low = std::ranges::min(sweep_values.values);
    param_range.high = std::ranges::max(sweep_values.values);
  }
  if (param_range.low < param_range.high) return param_range;
  throw InputError("a bifurcation diagram needs --vary PARAM=LO:HI, or a sweep of one param");
}

Layer make_branch_layer(Stability stability) {
  const LayerStyle style = stability == Stability::kStable     ? LayerStyle::kSolid
                           : stability == Stability::kMarginal ? LayerStyle::kDotted
                                                               : LayerStyle::kDashed;
  return {style,
          {},
          stability == Stability::kSaddle ? "saddle" : to_string(stability) + " rest point",
          stability == Stability::kSaddle ? kGrey : kBlack,
          1.6};
}

std::string format_bifurcation_kind(BifurcationKind kind) {
  if (kind == BifurcationKind::kHopf) return "Hopf";
  return kind == BifurcationKind::kNeimarkSacker ? "Neimark-Sacker" : to_string(kind);
}

void add_branches(Panel& panel, const BifurcationDiagram& diagram, size_t coordinate_index) {
  for (const std::vector<BranchPoint>& branch : diagram.branches) {
    for (size_t k = 0; k < branch.size(); ++k) {
      const PlotPoint point = {branch[k].value, branch[k].point[coordinate_index]};
      // An isolated marginal point marks a change of stability, and does not start a marginal
      // segment.
      const bool is_transition = branch[k].stability == Stability::kMarginal &&
                                 k + 1 < branch.size() &&
                                 branch[k + 1].stability != Stability::kMarginal;
      const Layer layer = make_branch_layer(branch[is_transition ? k + 1 : k].stability);
      if (k > 0) panel.layers.back().points.push_back(point);
      if (k == 0 || layer.series_name != panel.layers.back().series_name) {
        panel.layers.emplace_back(layer).points = {point};
      }
    }
  }
  const auto add_marker = [&](const Bifurcation& bifurcation, std::string_view prefix,
                              MarkerShape shape) {
    panel.layers.push_back(
        {LayerStyle::kMarkers,
         {{bifurcation.value, bifurcation.point[coordinate_index]}},
         fmt::format("{}{} at {:.5g}", prefix, format_bifurcation_kind(bifurcation.kind),
                     std::abs(bifurcation.value) > 1e-9 * (panel.x.high - panel.x.low)
                         ? bifurcation.value
                         : 0),
         kSeriesColour,
         1.2,
         shape});
  };
  for (const Bifurcation& bifurcation : diagram.map_bifurcations) {
    add_marker(bifurcation, "real steps: ", MarkerShape::kSquare);
  }
  for (const Bifurcation& bifurcation : diagram.bifurcations) {
    add_marker(bifurcation, "", MarkerShape::kDiamond);
  }
}

using ParameterCycleList = std::vector<std::pair<double, Cycle>>;

// Searches for cycles at kValueCount values of the param. Each value requires a full search, so the
// result is empty for a game with more than kMaxCycleGameSize coordinates.
ParameterCycleList find_cycles_over_range(const PlotSource& plot_source,
                                          const ParameterRange& param_range, int64_t cell_index) {
  constexpr int kValueCount = 20;
  constexpr size_t kMaxCycleGameSize = 6;
  ParameterCycleList cycles;
  for (int k = 0; k < kValueCount && plot_source.get_action_columns().size() <= kMaxCycleGameSize;
       ++k) {
    const double value = std::lerp(param_range.low, param_range.high, (k + 0.5) / kValueCount);
    const GameInstance instance =
        make_game_instance(plot_source.experiment(), cell_index, 0, {{param_range.param, value}});
    const CriticalPointAnalyzer analyzer(instance);
    const CycleSearchResult search =
        find_cycles(instance, analyzer, analyzer.search_points().points);
    for (const Cycle& cycle : search.cycles) cycles.emplace_back(value, cycle);
  }
  return cycles;
}

void add_cycles(Panel& panel, const ParameterCycleList& cycles, size_t coordinate_index) {
  for (const auto& [value, cycle] : cycles) {
    const auto [low, high] = std::ranges::minmax(
        cycle.orbit, {}, [&](const Vector& point) { return point[coordinate_index]; });
    const std::optional<bool> is_stable = cycle.stability_test.passed;
    panel.layers.push_back({LayerStyle::kMarkers,
                            {{value, low[coordinate_index]}, {value, high[coordinate_index]}},
                            fmt::format("extremes of {} cycle", !is_stable   ? "an undecided"
                                                                : *is_stable ? "a stable"
                                                                             : "an unstable"),
                            is_stable ? kBlack : kGrey,
                            0.6,
                            MarkerShape::kCircle,
                            is_stable != false});
  }
}

// Returns the local extrema of `column` in the last quarter of the run (or in --rounds), for the
// cells that differ from `cell_index` only in the varied param. A replica without an extremum
// contributes its final value.
Layer build_tail_extrema_layer(const PlotSource& plot_source, const ParameterRange& param_range,
                               int64_t cell_index, const PlotColumn& column) {
  constexpr int64_t kMaxValues = 400;
  constexpr size_t kMaxDots = 4000;
  constexpr size_t kMaxBufferedDots = 1 << 20;
  Layer layer{LayerStyle::kMarkers, {}, "extremes of late play", kSeriesColour, 0.3};
  const std::optional<size_t> swept_index = find_swept_index(plot_source, param_range.param);
  if (!plot_source.has_run() || !swept_index) return layer;
  const Param& param = *plot_source.experiment().find_param(param_range.param);
  const std::vector<double> values = evaluate_constant(param.sweep_values).values;
  const int64_t value_index = cell_index / param.cells_per_value % std::ssize(values);
  std::vector<int64_t> replicas;
  std::vector<std::array<PlotPoint, 2>> recent_points;
  for (const int64_t k : select_evenly_spaced({0, std::ssize(values)}, kMaxValues)) {
    if (values[k] < param_range.low || values[k] > param_range.high) continue;
    for (const int64_t replica : select_first_indices(
             plot_source.get_replica_range(cell_index + (k - value_index) * param.cells_per_value),
             plot_source.options().replica_count.value_or(8))) {
      replicas.push_back(replica);
      recent_points.push_back({PlotPoint{values[k]}, PlotPoint{values[k]}});
    }
  }
  if (replicas.empty()) return layer;
  Range rows = plot_source.row_range();
  if (plot_source.options().round_range.empty()) rows.begin += rows.size() * 3 / 4;
  BoundingBox bounds;
  // Removes the points that overlap a later one, and leaves the rest in reverse time order.
  const auto keep_latest_distinct = [&](size_t max_count) {
    std::ranges::reverse(layer.points);
    layer.points = remove_overlapping_points(layer.points, bounds.add_margin(0.01), max_count);
  };
  std::vector<bool> has_extremum(replicas.size());
  plot_source.scan_rows(
      {column}, rows, replicas, [&](int64_t row, size_t replica_position, auto row_values) {
        auto& [previous_point, last_point] = recent_points[replica_position];
        const bool is_extremum =
            (last_point.y - previous_point.y) * (row_values[0] - last_point.y) < 0;
        if (is_extremum) {
          layer.points.push_back(last_point);
          has_extremum[replica_position] = true;
        }
        previous_point = std::exchange(last_point, {last_point.x, row_values[0]});
        if (row + 1 == rows.end && !has_extremum[replica_position]) {
          layer.points.push_back(last_point);
        }
        bounds.add_point(last_point);
        if (layer.points.size() >= kMaxBufferedDots) {
          keep_latest_distinct(kMaxBufferedDots / 2);
          std::ranges::reverse(layer.points);
        }
      });
  keep_latest_distinct(kMaxDots);
  return layer;
}

}  // namespace

Figure build_bifurcation_figure(PlotSource& plot_source) {
  const ParameterRange param_range = get_parameter_range(plot_source);
  const int64_t cell_index = plot_source.select_cells(1)[0];
  std::vector<PlotColumn> columns = plot_source.select_columns();
  if (columns.empty() && plot_source.columns().empty()) {
    throw InputError("{}", plot_source.unavailable_reason());
  }
  if (columns.empty()) columns = {plot_source.columns()[0]};
  if (std::ssize(columns) > kMaxPanels) {
    throw InputError("--show names {} coordinates, and the limit for a diagram is {}",
                     columns.size(), kMaxPanels);
  }

  Figure figure{.caption = "The rest points and cycles of the mean dynamics as the param varies."};
  BifurcationDiagram diagram;
  ParameterCycleList cycles;
  try {
    check_coordinate_limit(plot_source.experiment());
    diagram = analyze_bifurcations(plot_source.experiment(), param_range, cell_index);
    cycles = find_cycles_over_range(plot_source, param_range, cell_index);
  } catch (const InputError& error) {
    if (!plot_source.has_run() || !find_swept_index(plot_source, param_range.param)) throw;
    figure.caption =
        fmt::format("Only the extrema at the end of the run are shown: {}.", error.what());
  }
  for (const PlotColumn& column : columns) {
    Panel panel{.x = {param_range.param, param_range.low, param_range.high}, .y = {column.name}};
    panel.layers.push_back(build_tail_extrema_layer(plot_source, param_range, cell_index, column));
    if (column.coordinate_index) {
      add_cycles(panel, cycles, *column.coordinate_index);
      add_branches(panel, diagram, *column.coordinate_index);
    }
    figure.panels.push_back(std::move(panel));
  }
  return figure;
}

}  // namespace gradplay::report
