#include "sporeling/autograd/algebra.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/layout.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::autograd::algebra {
namespace {

using detail::Layout;

Tensor as_reals(const Tensor& x) { return is_complex(x.dtype()) ? view_as_real(x) : x; }

Tensor from_reals(const Tensor& x, DType dtype) {
  return is_complex(dtype) ? view_as_complex(x) : x;
}

/// Where a base and its view lie among the `count` reals that the base spans. Reals, since either
/// may be complex without the other.
struct Places {
  Places(const Tensor& base, const Tensor& view) {
    const NoGrad unrecorded;
    const Tensor reals = as_reals(base);
    whole = Layout::within(reals, reals);
    part = Layout::within(reals, as_reals(view));
    count = reals.extent();
  }

  Layout whole;
  Layout part;
  int64_t count;
};

}  // namespace

Tensor filled(const VariableInfo& like, int value) {
  return full(like.shape, value, like.dtype, *like.device);
}

Tensor copy(const Tensor& x) { return clone(x); }

void accumulate(Tensor& total, Tensor x) {
  if (total.defined() && is_half(total.dtype())) total = cast(total, DType::Float32);
  total = total.defined() ? add(std::move(total), std::move(x)) : std::move(x);
}

Tensor conform(std::string_view op, const Tensor& gradient, const VariableInfo& variable) {
  Tensor result = to_device(gradient, *variable.device);
  if (broadcasts_to(variable.shape, result.shape())) {
    result = sum_to_shape(result, variable.shape);
  } else if (result.numel() == 1 || broadcasts_to(result.shape(), variable.shape)) {
    result = broadcast_to(result.numel() == 1 ? detail::cheap_reshape(result, {}) : result,
                          variable.shape);
  } else {
    fail<ValueError>(op, "a gradient must fit its tensor's shape ", variable.shape, ", but got ",
                     result.shape());
  }
  return astype(result, variable.dtype);
}

Rule read_view_rule(const Tensor& base, const Tensor& view) {
  return [places = Places(base, view), dtype = base.dtype()](Backward& b) {
    const auto& [whole, part, count] = places;
    const Tensor g = as_reals(b.grad());
    if (detail::may_take_shortcuts()) {
      // In a loop that writes one row and reads another, this keeps each step to its own row.
      const Tensor total = as_reals(b.accumulator());
      const Tensor place = total.alias(part.shape, part.strides, total.offset() + part.offset);
      if (same_strides(whole.shape, whole.strides, total.strides()) && !place.repeats_elements()) {
        detail::add_into(place, g);
        return Tensors();
      }
    }
    return Tensors{from_reals(whole.view_of(part.spread(g, count)), dtype)};
  };
}

Rule write_view_rule(const Tensor& base, const Tensor& view) {
  return [places = Places(base, view), dtype = view.dtype()](Backward& b) -> Tensors {
    const auto& [whole, part, count] = places;
    const bool may_overwrite = !b.needs(0) || b.grad().is_sole_owner();
    const Tensor g = as_reals(b.grad());
    const bool in_place = detail::may_take_shortcuts() && may_overwrite && g.is_dense() &&
                          same_strides(whole.shape, whole.strides, g.strides());
    const Tensor flat = in_place ? g.alias({count}, {1}, g.offset()) : whole.spread(g, count);
    const Tensor written = part.view_of(flat);
    if (!b.needs(0)) return {Tensor(), from_reals(written, dtype)};
    const Tensor value_gradient = b.needs(1) ? from_reals(clone(written), dtype) : Tensor();
    copy_into(written, 0);
    return {from_reals(whole.view_of(flat), b.grad().dtype()), value_gradient};
  };
}

}  // namespace sporeling::autograd::algebra
