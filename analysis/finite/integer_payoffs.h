// Converts floating-point costs to exact integers with the same best replies.
#pragma once

#include <boost/multiprecision/cpp_int.hpp>

#include "analysis/numerics/linear_algebra.h"

namespace gradplay::finite {

using BigInteger = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                                 boost::multiprecision::et_off>;

// Returns positive payoffs in row-major order that are a decreasing affine function of `costs`. A
// cost within rounding error of a simple fraction is read as that fraction, so that ties such as
// 0.1 + 0.2 = 0.3 are kept. Any other cost is read as its exact binary value.
std::vector<BigInteger> convert_to_integer_payoffs(const Matrix& costs);

// Returns the quotient of a non-negative and a positive integer, however large they are.
double divide_integers(const BigInteger& numerator, const BigInteger& denominator);

}  // namespace gradplay::finite
