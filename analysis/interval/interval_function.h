// Evaluates expressions over boxes in interval arithmetic. The enclosures are rigorous for the
// real-valued function that the graph defines, with its constants taken as exact. They overestimate
// the range by an amount proportional to the width of the box.
#pragma once

#include <span>

#include "analysis/interval/scalar_graph.h"

namespace gradplay {

// Immutable and thread-safe.
class IntervalFunction {
 public:
  // `inputs` are variables, and `round` is the value of the round index. Returns nullopt if
  // `outputs` depend on another variable or need more than kMaxScalarNodes scalar operations.
  static std::optional<IntervalFunction> compile(const std::vector<Expr>& inputs,
                                                 const std::vector<Expr>& outputs,
                                                 int64_t round = 1);
  // `inputs` must include every variable on which `outputs` depend.
  IntervalFunction(const ScalarGraph& graph, const NodeList& inputs, const NodeList& outputs);

  // `box` and the result hold the concatenated row-major elements of the inputs and the outputs.
  std::vector<Enclosure> evaluate(std::span<const Interval> box) const;

  // Returns the cost of evaluate(), for work limits. The unit is one interval multiplication, which
  // takes 5 to 10 ns.
  double operation_count() const { return operation_count_; }

 private:
  // The slots of an evaluation hold the inputs, the constants and each instruction's result.
  struct Instruction {
    Op op;
    std::array<NodeIndex, 3> operand_slots;
  };

  size_t input_count_;
  std::vector<Enclosure> constants_;
  std::vector<Instruction> instructions_;
  NodeList output_slots_;
  double operation_count_;
};

}  // namespace gradplay
