// The Hessian of each player's Lagrangian with respect to its own action. Its error is its
// variation over the uncertainty of the point. OwnHessians is not thread-safe.
#pragma once

#include "analysis/equilibria/nash_curvature.h"
#include "analysis/equilibria/nash_first_order.h"

namespace gradplay {

struct OwnHessian {
  Matrix value, error;       // the rows and columns of strongly active bounds are 0
  bool is_singular = false;  // it is not finite, or has a pole at the point, as a norm has at 0

  bool is_symmetric() const;
};

class OwnHessians {
 public:
  // `evaluator` and `model` must outlive this object.
  OwnHessians(GameEvaluator& evaluator, const FirstOrderModel& model, const Vector& position_error);

  // For a block of at most kMaxDenseSize coordinates.
  OwnHessian compute_hessian(size_t block_index);
  // Returns the smallest curvature of a larger block on its strongly active face, without forming
  // its Hessian. The value is NaN if it is not resolved.
  Curvature estimate_curvature(size_t block_index);

 private:
  struct Sample {
    GradientJacobian jacobian;
    std::vector<Vector> columns;  // element k holds column k of every block's Hessian
  };

  Matrix compute_sample_hessian(Sample& sample, size_t block_index);
  Vector multiply_hessian(const Sample& sample, size_t block_index, const Vector& direction) const;

  GameEvaluator& evaluator_;
  const FirstOrderModel& model_;
  std::vector<Sample> samples_;  // at the point, and then at perturbed points
};

}  // namespace gradplay
