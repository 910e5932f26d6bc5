#include "sporeling/ops/rotary.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/fallback.h"

namespace sporeling {
namespace {

constexpr std::string_view kOp = op::Rotary::kName;

/// Makes (sign * b, a) of each pair (a, b).
Tensor exchanged(const Tensor& x, bool interleaved, int sign) {
  Shape shape = x.shape();
  shape.back() /= 2;
  const int64_t axis = interleaved ? x.rank() : x.rank() - 1;
  shape.insert(axis, 2);
  const Tensor pairs = detail::cheap_reshape(x, shape);
  const std::array members = {select(pairs, axis, 1) * sign, select(pairs, axis, 0)};
  return detail::cheap_reshape(stack(members, axis), x.shape());
}

}  // namespace

Tensors op::Rotary::backward(Backward& b) const {
  const Tensor& g = b.grad();
  return if_needed(
      b, [&] { return rotary(g, b.input(1), -exchanged(b.input(2), interleaved, 1), interleaved); },
      [&] { return g * b.input(0); }, [&] { return g * exchanged(b.input(0), interleaved, -1); });
}

Tensor rotary(const Tensor& x, const Tensor& cos, const Tensor& sin, bool interleaved) {
  detail::require_floating(kOp, "x", x);
  if (x.rank() == 0 || x.size(-1) % 2 != 0) {
    fail<ValueError>(kOp, "the last axis of 'x' must have an even size, but got shape ", x.shape());
  }
  Tensors inputs = {detail::autocast(kOp, x), cos, sin};
  const DType dtype = inputs[0].dtype();
  for (const Tensor* table : {&cos, &sin}) {
    detail::require_floating(kOp, table == &cos ? "cos" : "sin", *table);
    if (table->rank() == 0 || table->size(-1) != x.size(-1) ||
        !broadcasts_to(table->shape(), x.shape())) {
      fail<ValueError>(kOp, "'cos' and 'sin' must broadcast to the shape ", x.shape(),
                       " and have its last size, but got ", table->shape());
    }
  }
  const Autocast exact(std::nullopt);
  const op::Rotary op{interleaved};
  const bool fused = detail::has_kernel<op::Rotary>(x.device()) && detail::is_accepted(op, inputs);
  if (!fused || cos.dtype() != dtype || sin.dtype() != dtype) {
    for (Tensor& input : inputs) input = cast(input, widened(dtype));
  }
  return cast(fused ? detail::apply(op, inputs)[0]
                    : (inputs[0] * inputs[1]) + (exchanged(inputs[0], interleaved, -1) * inputs[2]),
              dtype);
}

}  // namespace sporeling
