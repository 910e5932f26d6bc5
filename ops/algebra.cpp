#include "sporeling/autograd/algebra.h"

#include "sporeling/ops/arithmetic.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/creation.h"
#include "sporeling/ops/layout.h"
#include "sporeling/ops/reduce.h"
#include "sporeling/ops/view.h"

namespace sporeling::autograd::algebra {

using detail::Layout;

Tensor filled(const VariableInfo& like, int value) {
  return full(like.shape, value, like.dtype, *like.device);
}

Tensor copy(const Tensor& x) { return clone(x); }

void accumulate(Tensor& total, Tensor x) {
  total = total.defined() ? add(std::move(total), std::move(x)) : std::move(x);
}

Tensor conform(std::string_view op, const Tensor& gradient, const VariableInfo& variable) {
  Tensor result = to_device(gradient, *variable.device);
  if (broadcasts_to(variable.shape, result.shape())) {
    result = sum_to_shape(result, variable.shape);
  } else if (result.numel() == 1 || broadcasts_to(result.shape(), variable.shape)) {
    result = broadcast_to(result.numel() == 1 ? reshape(result, {}) : result, variable.shape);
  } else {
    fail<ValueError>(op, "a gradient must fit its tensor's shape ", variable.shape, ", but got ",
                     result.shape());
  }
  return cast(result, variable.dtype);
}

Rule read_view_rule(const Tensor& base, const Tensor& view) {
  return [whole = Layout::within(base, base), part = Layout::within(base, view),
          count = base.extent()](Backward& b) {
    if (!Backward::is_recorded()) {
      // In a loop that writes one row and reads another, this keeps each step to its own row.
      const Tensor& total = b.accumulator();
      const Tensor place = total.alias(part.shape, part.strides, total.offset() + part.offset);
      if (same_strides(whole.shape, whole.strides, total.strides()) && !place.repeats_elements()) {
        detail::add_into(place, b.grad());
        return Tensors();
      }
    }
    return Tensors{whole.view_of(part.spread(b.grad(), count))};
  };
}

Rule write_view_rule(const Tensor& base, const Tensor& view) {
  return [whole = Layout::within(base, base), part = Layout::within(base, view),
          count = base.extent()](Backward& b) -> Tensors {
    const Tensor& g = b.grad();
    const bool in_place = !Backward::is_recorded() && g.is_dense() &&
                          same_strides(whole.shape, whole.strides, g.strides()) &&
                          (!b.needs(0) || g.is_sole_owner());
    const Tensor flat = in_place ? g.alias({count}, {1}, g.offset()) : whole.spread(g, count);
    const Tensor written = part.view_of(flat);
    if (!b.needs(0)) return {Tensor(), written};
    const Tensor value_gradient = b.needs(1) ? clone(written) : Tensor();
    copy_into(written, 0);
    return {whole.view_of(flat), value_gradient};
  };
}

}  // namespace sporeling::autograd::algebra
