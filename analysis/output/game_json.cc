#include "analysis/output/game_json.h"

#include "analysis/output/cycle_output.h"
#include "analysis/output/finite_output.h"
#include "analysis/output/game_text.h"
#include "analysis/output/json_format.h"
#include "analysis/output/point_output.h"
#include "analysis/output/property_output.h"
#include "analysis/output/search_output.h"

namespace gradplay {
namespace {

OrderedJson serialize_game(const GameAnalysis& analysis) {
  OrderedJson json = make_params_json(analysis.instance.swept_params);
  add_search_fields(json, analysis);
  add_finite_game_fields(json, analysis);
  if (analysis.instance.make_resampled) {
    json["draws_averaged"] = analysis.instance.game.sample_count;
  }
  add_property_fields(json, analysis);
  json["notes"] = format_notes(analysis);
  return json;
}

}  // namespace

std::string serialize_experiment_analysis(const ExperimentAnalysis& analysis,
                                          const std::string& extra_json) {
  OrderedJson json;
  if (!analysis.cells.empty()) {
    json["coordinates"] = analysis.cells[0].instance.game.coordinate_names;
  }
  for (const char* key :
       {"critical_points", "other_rest_points", "cycles", "neutral_orbits", "games"}) {
    json[key] = analysis.cells.empty() ? OrderedJson() : OrderedJson::array();
  }
  for (const GameAnalysis& cell : analysis.cells) {
    const GameInstance& instance = cell.instance;
    for (const CriticalPoint& point : cell.points.points) {
      const bool is_listed_as_critical = point.is_critical || instance.has_finite_players();
      OrderedJson point_json = serialize_point(instance, point);
      add_finite_point_fields(point_json, cell, point);
      json[is_listed_as_critical ? "critical_points" : "other_rest_points"].push_back(
          std::move(point_json));
    }
    for (const Cycle& cycle : cell.cycles.cycles) {
      json["cycles"].push_back(serialize_cycle(instance, cycle));
    }
    if (cell.cycles.neutral_orbit) {
      json["neutral_orbits"].push_back(serialize_cycle(instance, *cell.cycles.neutral_orbit));
    }
    json["games"].push_back(serialize_game(cell));
    if (cell.diagram) add_diagram(json, instance, *cell.diagram);
  }
  json["notes"] = analysis.notes;
  const OrderedJson extra_fields = OrderedJson::parse(extra_json);
  for (const auto& [key, value] : extra_fields.items()) {
    if (key != "notes") json[key] = value;
    for (size_t k = 0; key == "notes" && k < value.size(); ++k) json["notes"].push_back(value[k]);
  }
  return json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace gradplay
