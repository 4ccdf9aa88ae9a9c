#include "analysis/interval/interval_function.h"

#include "analysis/interval/scalarize.h"
#include "formula/numerics/elementary.h"

namespace gradplay {
namespace {

// In interval multiplications. An elementary function calls the C library at both endpoints.
constexpr double kElementaryCost = 12;
constexpr double kCompoundCost = 3;  // of a quotient, an integer power or a blend
constexpr double kCallOverhead = 10;

double estimate_cost(const ScalarGraph& graph, const ScalarNode& node) {
  const bool is_integer_power = node.op == Op::kPow && graph.is_integer_constant(node.operands[1]);
  if (is_integer_power || node.op == Op::kDiv || node.op == kBlendOp) return kCompoundCost;
  return is_elementary(node.op) ? kElementaryCost : 1;
}

}  // namespace

std::optional<IntervalFunction> IntervalFunction::compile(const std::vector<Expr>& inputs,
                                                          const std::vector<Expr>& outputs,
                                                          int64_t round) {
  ScalarGraph graph;
  ScalarBindings bindings = {
      {make_round_index(), {graph.add_constant(static_cast<double>(round))}}};
  NodeList input_nodes;
  for (const Expr input : inputs) {
    NodeList& elements = bindings[input] = NodeList(input.size());
    for (NodeIndex& element : elements) element = graph.add_variable();
    input_nodes.insert(input_nodes.end(), elements.begin(), elements.end());
  }
  const std::optional<NodeList> output_nodes = scalarize(graph, outputs, std::move(bindings));
  if (!output_nodes) return std::nullopt;
  return IntervalFunction(graph, input_nodes, *output_nodes);
}

IntervalFunction::IntervalFunction(const ScalarGraph& graph, const NodeList& inputs,
                                   const NodeList& outputs)
    : input_count_(inputs.size()),
      operation_count_(kCallOverhead + static_cast<double>(outputs.size())) {
  NodeList slots(graph.size());
  NodeIndex slot_count = 0;
  for (const NodeIndex input : inputs) slots[input] = slot_count++;
  const NodeList dependencies = graph.collect_dependencies(outputs);
  for (const NodeIndex index : dependencies) {
    if (const std::optional<double> value = graph.get_constant(index)) {
      slots[index] = slot_count++;
      constants_.push_back({{std::min(*value, kMaxDouble), std::max(*value, -kMaxDouble)}});
    }
  }
  for (const NodeIndex index : dependencies) {
    const ScalarNode& node = graph[index];
    if (is_leaf(node.op)) continue;
    slots[index] = slot_count++;
    instructions_.push_back(
        {node.op, {slots[node.operands[0]], slots[node.operands[1]], slots[node.operands[2]]}});
    operation_count_ += estimate_cost(graph, node);
  }
  for (const NodeIndex output : outputs) output_slots_.push_back(slots[output]);
}

std::vector<Enclosure> IntervalFunction::evaluate(std::span<const Interval> box) const {
  thread_local std::vector<Enclosure> storage;
  storage.resize(std::max(storage.size(), input_count_ + constants_.size() + instructions_.size()));
  Enclosure* const slots = storage.data();
  for (size_t i = 0; i < input_count_; ++i) slots[i] = {box[i]};
  Enclosure* result = std::ranges::copy(constants_, slots + input_count_).out;
  for (const auto& [op, operand_slots] : instructions_) {
    const Enclosure& a = slots[operand_slots[0]];
    const Enclosure& b = slots[operand_slots[1]];
    const auto flags = static_cast<uint8_t>(a.flags | b.flags);
    // The two most frequent operations are inlined.
    if (op == Op::kMul) {
      *result++ = {a.range * b.range, flags};
    } else if (op == Op::kAdd) {
      *result++ = {a.range + b.range, flags};
    } else {
      *result++ = apply_operation(op, a, b, slots[operand_slots[2]]);
    }
  }
  std::vector<Enclosure> outputs;
  outputs.reserve(output_slots_.size());
  for (const NodeIndex slot : output_slots_) outputs.push_back(slots[slot]);
  return outputs;
}

}  // namespace gradplay
