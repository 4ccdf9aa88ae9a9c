#include "analysis/output/cycle_output.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/output/json_format.h"
#include "analysis/output/text_format.h"

namespace gradplay {
namespace {

std::string format_search_note(CycleSearchNote note, const GameInstance& instance) {
  switch (note) {
    case CycleSearchNote::kNoMeanDynamics:
      return "There are no mean dynamics: " +
             instance.unavailable_reason.substr(0, instance.unavailable_reason.find('\n'));
    case CycleSearchNote::kTooManyCoordinates:
      return fmt::format("The search for cycles is limited to games of up to {} coordinates.",
                         kMaxCycleCoordinates);
    case CycleSearchNote::kSampleDependentCycle:
      return "A cycle whose stability is undecided may exist only in this sample of the draws.";
  }
  return "";
}

std::string format_diagram_note(DiagramNote note) {
  switch (note) {
    case DiagramNote::kContinuum:
      return "Rest points that are not isolated are not continued.";
    case DiagramNote::kWorkLimit:
      return "The continuation of rest points reached its work limit, so bifurcations may be "
             "missing. Narrow the range of --vary.";
    case DiagramNote::kUnsolvedCrossing:
      return "The stability changes along a branch at a point where no bifurcation could be solved "
             "for. That point is not listed.";
    case DiagramNote::kCycleBranchUnfinished:
      return "A branch of cycles could not be continued to its end, so bifurcations of cycles may "
             "be missing.";
    case DiagramNote::kCyclesUnsupported:
      return fmt::format(
          "Cycles are continued only in games of up to {} coordinates, and those of the mean "
          "dynamics not on spheres.",
          kMaxCycleCoordinates);
  }
  return "";
}

const char* format_criticality(Criticality criticality) {
  constexpr const char* kNames[] = {"supercritical", "subcritical", "degenerate"};
  return kNames[static_cast<size_t>(criticality)];
}

std::string format_bifurcation(const SymbolicGame& game, const ParameterRange& param_range,
                               const Bifurcation& event) {
  std::string text =
      fmt::format("    {} at {} = {:.7g}{}, ", to_string(event.kind), param_range.param,
                  std::abs(event.value) < 1e-9 * param_range.width() ? 0 : event.value,
                  format_sampling_error(event.sampling_error));
  if (event.period == 0) {
    text += "where ";
  } else if (std::isinf(event.period)) {
    text += "where a cycle reaches the rest point near ";
  } else {
    text += fmt::format("on the orbit of period {} through ", format_scalar(event.period));
  }
  text += format_joint_action(game, event.point);
  if (event.kind == BifurcationKind::kHopf) {
    text += "; frequency " + format_scalar(event.eigenvalue.imag());
  }
  if (event.criticality) text += fmt::format(", {}", format_criticality(*event.criticality));
  return text + "\n";
}

std::string format_branch_count(size_t count) {
  return fmt::format("{} branch{}", count, count == 1 ? "" : "es");
}

OrderedJson serialize_bifurcations(const GameInstance& instance, const std::string& param,
                                   const std::vector<Bifurcation>& events) {
  OrderedJson json_entries = OrderedJson::array();
  for (const Bifurcation& event : events) {
    OrderedJson json = make_params_json(instance.swept_params, param);
    json["value"] = event.value;
    if (instance.make_resampled) json["sampling_error"] = event.sampling_error;
    json["kind"] = to_string(event.kind);
    json["point"] = event.point;
    json["eigenvalue"] = std::isnan(event.eigenvalue.real())
                             ? OrderedJson()
                             : serialize_complex_values({event.eigenvalue})[0];
    if (event.period > 0) json["period"] = event.period;
    if (event.kind == BifurcationKind::kHopf) {
      json["criticality"] =
          event.criticality ? OrderedJson(format_criticality(*event.criticality)) : OrderedJson();
    }
    json_entries.push_back(json);
  }
  return json_entries;
}

}  // namespace

std::vector<std::string> format_cycle_notes(const GameAnalysis& analysis) {
  std::vector<std::string> notes;
  if (const auto& note = analysis.cycles.note) {
    notes.push_back(format_search_note(*note, analysis.instance));
  }
  if (!analysis.diagram) return notes;
  for (const DiagramNote note : analysis.diagram->notes) notes.push_back(format_diagram_note(note));
  return notes;
}

std::string format_cycles(const GameAnalysis& analysis, bool is_verbose) {
  const SymbolicGame& game = analysis.instance.game;
  const CycleSearchResult& search = analysis.cycles;
  if (search.note && search.start_count == 0) {
    return "Limit cycles of the mean dynamics: not looked for\n";
  }
  std::string text =
      fmt::format("Limit cycles of the mean dynamics: {} found\n",
                  search.cycles.empty() ? "none" : std::to_string(search.cycles.size()));
  for (const Cycle& cycle : search.cycles) {
    text += fmt::format("  period {:.8g}, through {}\n", cycle.period,
                        format_joint_action(game, cycle.point));
    const std::optional<bool> is_stable = cycle.stability_test.passed;
    const char* answer = !is_stable ? "undecided" : *is_stable ? "yes" : "no";
    text += format_labelled_line("stable",
                                 is_verbose ? format_test_result(cycle.stability_test) : answer);
    if (is_verbose && !cycle.multipliers.empty()) {
      text += format_labelled_line("multipliers", format_spectrum(cycle.multipliers));
    }
  }
  if (const auto& neutral_orbit = search.neutral_orbit) {
    text += fmt::format(
        "  There is a family of closed orbits, which are not limit cycles. One has period {:.8g}\n"
        "  and passes through {}.\n",
        neutral_orbit->period, format_joint_action(game, neutral_orbit->point));
  }
  return text;
}

std::string format_diagram(const SymbolicGame& game, const BifurcationDiagram& diagram) {
  const ParameterRange& param_range = diagram.param_range;
  std::string text =
      fmt::format("Bifurcations as {} goes from {} to {}, on {} of rest points", param_range.param,
                  param_range.low, param_range.high, format_branch_count(diagram.branches.size()));
  if (!diagram.cycle_branches.empty()) {
    text += fmt::format(" and {} of cycles", format_branch_count(diagram.cycle_branches.size()));
  }
  text += "\n";
  for (const TimeDomain time_domain : {TimeDomain::kFlow, TimeDomain::kMap}) {
    const bool is_flow = time_domain == TimeDomain::kFlow;
    const char* dynamics_name = is_flow ? "the mean dynamics" : "the actual rules";
    const std::vector<Bifurcation>& events =
        is_flow ? diagram.bifurcations : diagram.map_bifurcations;
    text += fmt::format("  of {}:{}\n", dynamics_name, events.empty() ? " none found" : "");
    for (const Bifurcation& event : events) text += format_bifurcation(game, param_range, event);
    const std::vector<Bifurcation> secondary_events =
        list_secondary_bifurcations(diagram, time_domain);
    if (!secondary_events.empty()) {
      text += fmt::format("  of unstable or long cycles of {}:\n", dynamics_name);
    }
    for (const Bifurcation& event : secondary_events) {
      text += format_bifurcation(game, param_range, event);
    }
  }
  return text;
}

OrderedJson serialize_cycle(const GameInstance& instance, const Cycle& cycle) {
  OrderedJson json = make_params_json(instance.swept_params);
  json["point"] = cycle.point;
  json["period"] = cycle.period;
  json["multipliers"] = serialize_complex_values(cycle.multipliers);
  json["stable"] = serialize_optional(cycle.stability_test.passed);
  json["hyperbolic"] = cycle.is_hyperbolic;
  json["evidence"]["stable"] = serialize_test_result(cycle.stability_test);
  return json;
}

void add_diagram(OrderedJson& json, const GameInstance& instance,
                 const BifurcationDiagram& diagram) {
  const std::string& param = diagram.param_range.param;
  for (const char* key : {"bifurcations", "map_bifurcations", "branches", "cycle_branches"}) {
    if (!json.contains(key)) json[key] = OrderedJson::array();
  }
  const auto add_events = [&](const char* key, const std::vector<Bifurcation>& events) {
    for (const OrderedJson& json_entry : serialize_bifurcations(instance, param, events)) {
      json[key].push_back(json_entry);
    }
  };
  add_events("bifurcations", diagram.bifurcations);
  add_events("map_bifurcations", diagram.map_bifurcations);
  for (const CycleBranch& branch : diagram.cycle_branches) {
    OrderedJson json_entry = make_params_json(instance.swept_params, param);
    json_entry["dynamics"] = branch.time_domain == TimeDomain::kFlow ? "flow" : "map";
    for (const CycleBranchPoint& point : branch.points) {
      json_entry["values"].push_back(point.value);
      json_entry["periods"].push_back(point.period);
      json_entry["points"].push_back(point.point);
      json_entry["minima"].push_back(point.low);
      json_entry["maxima"].push_back(point.high);
      json_entry["stable"].push_back(serialize_optional(point.is_stable));
    }
    json_entry["bifurcations"] = serialize_bifurcations(instance, param, branch.bifurcations);
    json["cycle_branches"].push_back(json_entry);
  }
  for (const std::vector<BranchPoint>& branch : diagram.branches) {
    OrderedJson json_entry = make_params_json(instance.swept_params, param);
    for (const BranchPoint& point : branch) {
      json_entry["values"].push_back(point.value);
      json_entry["points"].push_back(point.point);
      json_entry["flow"].push_back(to_string(point.stability));
    }
    json["branches"].push_back(json_entry);
  }
}

}  // namespace gradplay
