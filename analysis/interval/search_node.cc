#include "analysis/interval/search_node.h"

namespace gradplay {
namespace {

// In interval multiplications; both account for the allocations.
constexpr double kEvaluationOverhead = 30;
constexpr double kLinearizationOverhead = 200;
// The width over which a one-sided limit at a bound of 0 is enclosed. Its square does not
// underflow.
constexpr double kLimitWidth = 1e-140;
// Krawczyk's test needs room around the root: this fraction of the width, plus a few roundings.
constexpr double kInflation = 0.1;
constexpr double kRoundingInflation = 0x1p-50;
constexpr int kMaxInflationCount = 4;
// Convergence is quadratic once it has begun, but a weak contraction delays that.
constexpr int kMaxRefinementCount = 60;
constexpr double kMinRefinementRatio = 0.95;

}  // namespace

std::vector<Enclosure> NodeEvaluator::evaluate_rows(const IntervalBox& box) {
  operation_count_ += system_.values().operation_count() + kEvaluationOverhead;
  return system_.values().evaluate(box);
}

// A function with a pole at a bound, such as 1 / sqrt(x), is enclosed by its limit from inside.
std::vector<Enclosure> NodeEvaluator::evaluate_with_limits(const SearchNode& node) {
  std::vector<Enclosure> values = evaluate_rows(node.box);
  if (std::ranges::all_of(values, &Enclosure::is_defined)) return values;
  IntervalBox box = node.box;
  for (size_t i = 0; i < box.size(); ++i) {
    const ComplementarityProblem::Unknown& unknown = system_.unknowns()[i];
    if (unknown.is_weight || !box[i].is_point() || node.cases[i] == UnknownCase::kFree) continue;
    box[i] = intersect(box[i] + Interval(-kLimitWidth, kLimitWidth), unknown.bounds);
  }
  if (box == node.box) return values;
  const std::vector<Enclosure> limits = evaluate_rows(box);
  for (size_t row = 0; row < values.size(); ++row) {
    if (values[row].is_defined()) continue;
    values[row] = {limits[row].range,
                   static_cast<uint8_t>(limits[row].flags | Enclosure::kUndefined)};
  }
  return values;
}

Interval NodeEvaluator::get_target(const SearchNode& node, size_t row) const {
  if (row >= node.cases.size()) return {0, INFINITY};
  const UnknownCase choice = node.cases[row];
  if (choice == UnknownCase::kFree) return 0;
  if (choice == UnknownCase::kOpen || system_.unknowns()[row].bounds.is_point()) {
    return make_real_line();
  }
  return choice == UnknownCase::kAtLowerBound ? Interval(0, INFINITY) : Interval(-INFINITY, 0);
}

bool NodeEvaluator::is_case_possible(const SearchNode& node, size_t index, UnknownCase choice,
                                     Interval value) const {
  const Interval bounds = system_.unknowns()[index].bounds;
  if (bounds.is_point()) return choice == UnknownCase::kAtLowerBound;
  if (choice == UnknownCase::kFree) {
    return value.contains(0) && !system_.unknowns()[index].is_at_bound;
  }
  return choice == UnknownCase::kAtLowerBound
             ? node.box[index].contains(bounds.low) && value.high >= 0
             : node.box[index].contains(bounds.high) && value.low <= 0;
}

void NodeEvaluator::assign_case(SearchNode& node, size_t index, UnknownCase choice) const {
  node.cases[index] = choice;
  if (choice == UnknownCase::kAtLowerBound) node.box[index] = system_.unknowns()[index].bounds.low;
  if (choice == UnknownCase::kAtUpperBound) node.box[index] = system_.unknowns()[index].bounds.high;
}

std::optional<std::vector<Enclosure>> NodeEvaluator::propagate_cases(SearchNode& node) {
  while (true) {
    std::vector<Enclosure> values = evaluate_with_limits(node);
    bool has_changed_box = false;
    for (size_t row = 0; row < values.size(); ++row) {
      const Interval value = values[row].range;
      if (values[row].is_empty() || !value.intersects(get_target(node, row))) return std::nullopt;
      if (row >= node.cases.size() || node.cases[row] != UnknownCase::kOpen) continue;
      const auto is_possible = [&](UnknownCase choice) {
        return is_case_possible(node, row, choice, value);
      };
      const auto case_count = std::ranges::count_if(kDecidedCases, is_possible);
      if (case_count == 0) return std::nullopt;
      if (case_count > 1) continue;
      assign_case(node, row, *std::ranges::find_if(kDecidedCases, is_possible));
      has_changed_box |= node.cases[row] != UnknownCase::kFree;
    }
    if (!has_changed_box) return values;
  }
}

NodeLinearization NodeEvaluator::linearize(const SearchNode& node,
                                           const std::vector<Enclosure>& values) {
  NodeLinearization model{.centre = node.box};
  std::vector<size_t> positions(node.box.size());  // in `free_indices`
  for (size_t i = 0; i < node.box.size(); ++i) {
    if (node.cases[i] != UnknownCase::kFree) continue;
    positions[i] = model.free_indices.size();
    model.free_indices.push_back(i);
    model.centre[i] = node.box[i].midpoint();
    model.offsets.push_back(node.box[i] - model.centre[i]);
  }
  const size_t size = model.free_indices.size();
  const std::vector<Enclosure> centre_values = evaluate_rows(model.centre);
  const std::vector<ComplementaritySystem::JacobianRow> jacobian =
      system_.evaluate_jacobian(node.box);
  operation_count_ += system_.jacobian_operation_count() + kLinearizationOverhead;
  // Returns whether the row has a bounded mean value form.
  const auto add_row = [&](size_t row) {
    if (!values[row].is_continuous()) return false;
    LinearEnclosure& function = model.rows.emplace_back();
    function = {centre_values[row].range, IntervalBox(size)};
    for (const auto& [column, slope] : jacobian[row]) {
      if (node.cases[column] == UnknownCase::kFree) function.slopes[positions[column]] = slope;
    }
    model.targets.push_back(get_target(node, row));
    return function.value.is_bounded() &&
           std::ranges::all_of(function.slopes, &Interval::is_bounded);
  };
  for (const size_t row : model.free_indices) model.is_regular &= add_row(row);
  if (model.is_regular) {
    model.preconditioned_rows = precondition_equations(model.rows, model.offsets);
    model.image = apply_krawczyk(model.preconditioned_rows, model.offsets);
    operation_count_ += static_cast<double>(2 * size * size * (size + 4));
  }
  for (size_t row = 0; row < values.size(); ++row) {
    const Interval target = get_target(node, row);
    if (!target.is_point() && !target.contains(values[row].range)) add_row(row);
  }
  return model;
}

bool NodeEvaluator::contract_box(const NodeLinearization& model, SearchNode& node) {
  IntervalBox offsets = model.offsets;
  operation_count_ += static_cast<double>(12 * model.rows.size() * offsets.size());
  for (size_t row = 0; row < model.rows.size(); ++row) {
    if (!contract_offsets(model.rows[row], model.targets[row], offsets)) return false;
  }
  for (const LinearEnclosure& equation : model.preconditioned_rows) {
    if (!contract_offsets(equation, 0, offsets)) return false;
  }
  for (size_t k = 0; k < offsets.size(); ++k) {
    const size_t i = model.free_indices[k];
    const Interval contracted = model.centre[i] + offsets[k];
    if (!contracted.intersects(node.box[i])) return false;
    node.box[i] = intersect(node.box[i], contracted);
  }
  return true;
}

// Each box contains the image of the previous one, and therefore every root in `node`.
std::optional<SearchNode> NodeEvaluator::enclose_unique_root(SearchNode node,
                                                             NodeLinearization model) {
  const size_t size = model.free_indices.size();
  bool is_unique = size == 0;
  for (int attempt = 0; attempt < kMaxInflationCount && !is_unique; ++attempt) {
    for (size_t k = 0; k < size; ++k) {
      const size_t i = model.free_indices[k];
      const Interval image = model.centre[i] + model.image[k];
      const double margin =
          kInflation * image.width() + kRoundingInflation * image.magnitude() + kLimitWidth;
      node.box[i] = image + Interval(-margin, margin);
      if (!node.box[i].is_bounded()) return std::nullopt;
    }
    model = linearize(node, evaluate_rows(node.box));
    if (!model.is_regular) return std::nullopt;
    is_unique = true;
    for (size_t k = 0; k < size; ++k) {
      const size_t i = model.free_indices[k];
      const Interval image = model.centre[i] + model.image[k];
      is_unique &= node.box[i].low < image.low && image.high < node.box[i].high;
    }
  }
  if (!is_unique) return std::nullopt;
  for (int step = 0; step < kMaxRefinementCount && model.is_regular; ++step) {
    bool has_progress = false;
    for (size_t k = 0; k < size; ++k) {
      const size_t i = model.free_indices[k];
      const double width = node.box[i].width();
      node.box[i] = intersect(node.box[i], model.centre[i] + model.image[k]);
      has_progress |= node.box[i].width() < kMinRefinementRatio * width && width > kLimitWidth;
    }
    if (!has_progress) return node;
    model = linearize(node, evaluate_rows(node.box));
  }
  return std::nullopt;
}

std::optional<bool> NodeEvaluator::test_inequalities(const SearchNode& root) {
  const std::vector<Enclosure> values = evaluate_with_limits(root);
  bool is_decided = true;
  for (size_t row = 0; row < values.size(); ++row) {
    const Interval target = get_target(root, row);
    if (values[row].is_empty() || !target.intersects(values[row].range)) return false;
    is_decided &= values[row].is_continuous() || target.contains(values[row].range);
  }
  return is_decided ? std::optional(true) : std::nullopt;
}

}  // namespace gradplay
