#include "sporeling/ops/complex.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/math.h"

namespace sporeling {

Tensor make_complex(const Tensor& real, const Tensor& imag) {
  constexpr std::string_view kOp = "Complex";
  detail::require_same_dtype(kOp, real, imag);
  if (real.dtype() != DType::Float32 && real.dtype() != DType::Float64) {
    fail<TypeError>(kOp, "the parts must be Float32 or Float64, but got ", real.dtype());
  }
  const Shape shape = broadcast_shapes(kOp, real.shape(), imag.shape());
  const Autocast exact(std::nullopt);
  const std::array parts = {broadcast_to(real, shape), broadcast_to(imag, shape)};
  return detail::without_base(view_as_complex(stack(parts, -1)));
}

Tensor real(const Tensor& z) { return is_complex(z.dtype()) ? select(view_as_real(z), -1, 0) : z; }

Tensor imag(const Tensor& z) {
  return is_complex(z.dtype()) ? select(view_as_real(z), -1, 1) : zeros_like(z);
}

Tensor conj(const Tensor& z) {
  const Autocast exact(std::nullopt);
  if (!is_complex(z.dtype())) return z;
  const Tensor signs = arange(1, -2, -2, part_type(z.dtype()), z.device());
  return detail::without_base(view_as_complex(view_as_real(z) * signs));
}

Tensor angle(const Tensor& z) { return atan2(imag(z), real(z)); }

Tensor detail::without_base(Tensor result) {
  if (result.defined()) result.impl()->base = {};
  return result;
}

}  // namespace sporeling
