#include "report/figures/series.h"

#include <algorithm>
#include <boost/math/statistics/linear_regression.hpp>
#include <numbers>

#include "analysis/output/text_format.h"
#include "base/error.h"
#include "report/envelope.h"

namespace gradplay::report {
namespace {

constexpr size_t kDefaultSeriesCount = 10, kMaxSeries = 40;

std::string format_band_label(size_t replica_count) {
  return fmt::format("middle 90% of {} replicas", replica_count);
}

// Returns a grey band of zero width, which serves only as a legend entry.
Layer make_band_legend_layer(const std::vector<PlotPoint>& band, size_t replica_count) {
  const auto point_it = std::ranges::find_if(band, &PlotPoint::is_drawable);
  if (point_it == band.end()) return {};
  return {LayerStyle::kBand, {*point_it}, format_band_label(replica_count), kBlack};
}

// Returns the point from which the distance of `replica` is measured: --point, otherwise its limit,
// otherwise the game's unique Nash or critical point. Returns an empty vector if there is none, or
// if other replicas converge and this one does not, since it would distort their median.
Vector find_target_point(PlotSource& plot_source, int64_t cell_index, int64_t replica) {
  if (!plot_source.options().point.empty()) return to_vector(plot_source.options().point);
  const Outcome* outcome = plot_source.get_outcome(replica);
  if (outcome != nullptr && !outcome->is_pooled && outcome->point.size() > 0 &&
      (outcome->kind == OutcomeKind::kPoint || outcome->heading_kind == OutcomeKind::kPoint)) {
    return outcome->point;
  }
  const auto is_point_outcome = [&](const Outcome& other) {
    return other.cell_index == cell_index && other.kind == OutcomeKind::kPoint;
  };
  if (outcome != nullptr && !is_point_outcome(*outcome) &&
      std::ranges::any_of(plot_source.get_run_analysis()->outcomes, is_point_outcome)) {
    return {};
  }
  const GameAnalysis* game_analysis = plot_source.get_game_analysis(cell_index);
  if (game_analysis == nullptr || game_analysis->instance.has_drawn_params) return {};
  std::vector<CriticalPoint> points = game_analysis->points.points;
  if (points.size() > 1) {
    std::erase_if(points, [](const auto& point) { return point.nash_test.passed != true; });
  }
  return points.size() == 1 && points[0].continuum_dimension == 0 ? points[0].point : Vector{};
}

// Fits a power law to the last decade of `curve` by least squares in log-log coordinates. Returns
// nullopt if the fit is poor.
std::optional<Layer> fit_power_law(const std::vector<PlotPoint>& curve) {
  constexpr size_t kMinFitPoints = 10;
  constexpr double kMinRSquared = 0.9, kMaxSlope = 4;
  const double end_time = curve.back().x;
  std::vector<double> log_times, log_distances;
  for (const PlotPoint& point : curve) {
    if (point.x < end_time / 10) continue;
    log_times.push_back(std::log(point.x));
    log_distances.push_back(std::log(point.y));
  }
  if (log_times.size() < kMinFitPoints) return std::nullopt;
  double intercept = 0, slope = 0, r_squared = 0;
  std::tie(intercept, slope, r_squared) =
      boost::math::statistics::simple_ordinary_least_squares_with_R_squared(log_times,
                                                                            log_distances);
  if (!(r_squared > kMinRSquared) || slope == 0 || std::abs(slope) > kMaxSlope) {
    return std::nullopt;
  }
  const auto evaluate_fit = [&](double x) {
    return PlotPoint{x, std::exp(intercept + slope * std::log(x))};
  };
  return Layer{LayerStyle::kDashed,
               {evaluate_fit(end_time / 10), evaluate_fit(end_time)},
               fmt::format("slope {:.2f}", slope),
               kBlack};
}

}  // namespace

Figure build_time_series(PlotSource& plot_source) {
  std::vector<PlotColumn> columns = plot_source.select_columns();
  if (columns.size() > kMaxSeries) {
    throw InputError("--show names {} series, and the limit for a figure is {}", columns.size(),
                     kMaxSeries);
  }
  Figure figure{.caption =
                    "Each line follows the first replica; a band shows how replicas differ."};
  if (const int64_t record_interval = plot_source.get_reader().layout().record_interval;
      record_interval > 1) {
    figure.caption += fmt::format(
        " One round in {} was recorded, so a faster oscillation would look slow.", record_interval);
  }
  const bool has_selection = !columns.empty();
  if (!has_selection) columns = plot_source.get_action_columns();
  if (!has_selection && columns.size() > kDefaultSeriesCount) {
    figure.caption += fmt::format(" These are the first {} of {} coordinates.", kDefaultSeriesCount,
                                  columns.size());
    columns.resize(kDefaultSeriesCount);
  }
  for (const int64_t cell_index : plot_source.select_cells(4)) {
    Panel panel{.title = plot_source.format_cell_name(cell_index),
                .x = {plot_source.get_time_label()}};
    const bool are_all_actions = std::ranges::all_of(
        columns, [](const PlotColumn& column) { return column.coordinate_index.has_value(); });
    panel.y.label = columns.size() == 1 ? columns[0].name : are_all_actions ? "action" : "value";
    const std::vector<int64_t> replicas = select_replicas(plot_source, cell_index, columns.size());
    const std::vector<Envelope> envelopes = compute_envelopes(
        plot_source, columns, replicas, columns.size(), false,
        [](size_t column_index, size_t, auto values) { return values[column_index]; });
    for (size_t k = 0; k < columns.size() && replicas.size() > 1; ++k) {
      panel.layers.push_back({.style = LayerStyle::kBand,
                              .points = envelopes[k].quantile_band,
                              .series_name = columns[k].name,
                              .is_in_legend = false});
    }
    for (size_t k = 0; k < columns.size(); ++k) {
      panel.layers.push_back({LayerStyle::kSolid, envelopes[k].first_replica_points,
                              columns[k].name, kSeriesColour, 1.2});
    }
    if (replicas.size() > 1) {
      panel.layers.push_back(make_band_legend_layer(envelopes[0].quantile_band, replicas.size()));
    }
    figure.panels.push_back(std::move(panel));
  }
  return figure;
}

Figure build_convergence_figure(PlotSource& plot_source) {
  const std::vector<PlotColumn> columns = plot_source.get_action_columns();
  const std::vector<double>& requested_point = plot_source.options().point;
  Panel panel{.x = {.label = plot_source.get_time_label(), .is_logarithmic = true},
              .y = {.label = "distance", .is_logarithmic = true}};
  if (!requested_point.empty() && requested_point.size() != columns.size()) {
    throw InputError("--point has {} numbers, and the joint action has {}", requested_point.size(),
                     columns.size());
  }
  const std::vector<int64_t> cell_indices = plot_source.select_cells(8);
  std::vector<Vector> all_targets;
  Layer legend_layer;
  bool has_excluded_replicas = false;
  for (const int64_t cell_index : cell_indices) {
    std::vector<int64_t> replicas;
    std::vector<Vector> targets;
    for (const int64_t replica : select_replicas(plot_source, cell_index, columns.size())) {
      Vector target = find_target_point(plot_source, cell_index, replica);
      has_excluded_replicas |= target.size() == 0;
      if (target.size() == 0) continue;
      if (std::ranges::count(all_targets, target) == 0) all_targets.push_back(target);
      replicas.push_back(replica);
      targets.push_back(std::move(target));
    }
    if (replicas.empty()) continue;
    std::vector<bool> is_angle(columns.size());
    for (size_t k = 0; k < columns.size(); ++k) {
      const Experiment& experiment = plot_source.experiment();
      is_angle[k] = experiment.players[experiment.player_indices.at(columns[k].array_name)].space ==
                    ActionSpace::Kind::kCircle;
    }
    std::vector<PlotPoint> curve =
        compute_envelopes(plot_source, columns, replicas, 1, true,
                          [&](size_t, size_t replica_position, auto values) {
                            double squared_sum = 0;
                            for (size_t k = 0; k < values.size(); ++k) {
                              const double difference = values[k] - targets[replica_position][k];
                              const double wrapped_difference =
                                  is_angle[k] ? std::remainder(difference, 2 * std::numbers::pi)
                                              : difference;
                              squared_sum += wrapped_difference * wrapped_difference;
                            }
                            return std::sqrt(squared_sum);
                          })[0]
            .quantile_band;
    std::erase_if(curve, [](const PlotPoint& point) {
      return !(point.is_drawable() && point.x > 0 && point.y > 0);
    });
    if (curve.empty()) continue;
    // Distances below this fraction of the initial distance are rounding error.
    const double noise_floor = 1e-17 * curve[0].y;
    std::erase_if(curve, [&](const PlotPoint& point) { return point.y < noise_floor; });
    for (PlotPoint& point : curve) point.u = point.u > 0 ? std::max(point.u, noise_floor) : point.y;

    const std::optional<Layer> fit = fit_power_law(curve);
    std::string legend_label = plot_source.format_cell_name(cell_index);
    if (legend_label.empty()) legend_label = replicas.size() > 1 ? "median" : "play";
    if (fit && cell_indices.size() > 1) legend_label += ", " + fit->series_name;
    if (replicas.size() > 1) {
      panel.layers.push_back({.style = LayerStyle::kBand,
                              .points = curve,
                              .series_name = legend_label,
                              .is_in_legend = false});
      legend_layer = make_band_legend_layer(curve, replicas.size());
    }
    panel.layers.push_back({LayerStyle::kSolid, curve, legend_label, kSeriesColour, 1.6});
    if (fit && cell_indices.size() == 1) panel.layers.push_back(*fit);
  }
  if (all_targets.empty()) {
    throw InputError(
        "no replica converges to a point, and the game has no unique Nash point; give --point "
        "X,Y,...");
  }
  if (cell_indices.size() > 1) legend_layer.series_name = "middle 90% of replicas";
  panel.layers.push_back(legend_layer);
  return {
      .caption = fmt::format(
          "The distance of the joint action from {}{}. A slope is fitted to "
          "the last decade where that is nearly straight.",
          all_targets.size() == 1 ? format_tuple(all_targets[0])
                                  : "the point that each replica approaches",
          has_excluded_replicas ? ", without the replicas that do not converge to a point" : ""),
      .panels = {panel}};
}

}  // namespace gradplay::report
