#include "sporeling/testing/closeness.h"

#include <cmath>
#include <cstdio>

#include "sporeling/ops/complex.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"
#include "sporeling/printing.h"

namespace sporeling::testing {
namespace {

/// A few roundings of the dtype.
double default_tolerance(const Tensor& x) {
  if (x.is_literal() || !is_floating(x.dtype())) return 0;
  if (x.dtype() == DType::BFloat16) return 2e-2;
  if (x.dtype() == DType::Float16) return 2e-3;
  return x.dtype() == DType::Float32 ? 1e-5 : 1e-10;
}

/// Holds every 64-bit integer exactly.
long double exact(const Scalar& value) { return value.as<long double>(); }

std::string digits(long double value, int significant = 9) {
  std::array<char, 48> text{};
  const bool whole = value == std::trunc(value);
  std::snprintf(text.data(), text.size(), "%.*Lg", whole ? 20 : significant, value);
  return text.data();
}

Dims index_at(int64_t position, const Shape& shape) {
  Dims index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

}  // namespace

std::string detail::describe_mismatch(const Tensor& actual, const Tensor& expected,
                                      const Tolerance& tolerance) {
  if (!actual.defined() || !expected.defined()) return "a tensor is undefined";
  if (!expected.is_literal() && actual.shape() != expected.shape()) {
    return join_text("the shape is ", actual.shape(), ", but ", expected.shape(), " was expected");
  }
  const NoGrad unrecorded;
  if (is_complex(actual.dtype()) || is_complex(expected.dtype())) {
    const Tensor wanted =
        expected.is_literal() ? broadcast_to(expected.alias(), actual.shape()) : expected;
    const std::string of_real = describe_mismatch(real(actual), real(wanted), tolerance);
    return of_real.empty() ? describe_mismatch(imag(actual), imag(wanted), tolerance) : of_real;
  }
  const Tensor a = contiguous(to_device(actual, cpu_device()));
  const Tensor e = contiguous(to_device(expected, cpu_device()));
  const auto element = [](const Tensor& x, int64_t i) {
    return Scalar::load(x.data() + (x.rank() == 0 ? 0 : i * item_size(x.dtype())), x.dtype());
  };
  const double usual = std::max(default_tolerance(actual), default_tolerance(expected));
  detail::Mismatches mismatches(a.shape(), tolerance.rtol.value_or(usual),
                                tolerance.atol.value_or(usual));
  for (int64_t i = 0; i < a.numel(); ++i) mismatches.compare(i, element(a, i), element(e, i));
  return mismatches.describe();
}

std::string detail::brief_text(const Tensor& x) {
  if (!x.defined()) return to_text(x);
  if (x.is_literal() && !is_complex(x.dtype())) return digits(exact(x.literal_value()));
  if (x.numel() <= 30 && (x.rank() == 0 || x.size(-1) <= 5)) return to_text(x);
  return join_text("Tensor(shape=", x.shape(), ", dtype=", x.dtype(), ")");
}

void detail::Mismatches::compare(int64_t position, const Scalar& actual, const Scalar& expected) {
  ++compared_;
  const long double a = exact(actual);
  const long double e = exact(expected);
  if (a == e || (std::isnan(a) && std::isnan(e))) return;
  const bool finite = std::isfinite(a) && std::isfinite(e);
  const double excess = finite ? std::abs(a - e) - (atol_ + (rtol_ * std::abs(e))) : INFINITY;
  if (excess <= 0) return;
  if (++count_ > 1 && excess <= worst_excess_) return;
  worst_excess_ = excess;
  worst_ = join_text("at ", index_at(position, shape_), ": ", digits(a), ", but ", digits(e),
                     " was expected");
}

std::string detail::Mismatches::describe() const {
  if (count_ == 0) return "";
  return join_text("in shape ", shape_, ", ", count_, " of ", compared_,
                   " elements differ\n  by more than rtol ", digits(rtol_, 3), " and atol ",
                   digits(atol_, 3), ".\n  The worst is ", worst_);
}

}  // namespace sporeling::testing
