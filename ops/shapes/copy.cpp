#include "sporeling/ops/copy.h"

#include "sporeling/core/promises.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/booleans.h"
#include "sporeling/ops/complex.h"
#include "sporeling/ops/elementwise.h"
#include "sporeling/ops/fallback.h"
#include "sporeling/ops/visible.h"

namespace sporeling {
namespace op {

TensorSpecs Copy::infer(TensorSpan inputs) {
  if (!broadcasts_to(inputs[1].shape(), inputs[0].shape())) {
    fail<ValueError>(kName, "the value must broadcast to the target's shape ", inputs[0].shape(),
                     ", but got ", inputs[1].shape());
  }
  return {};
}

TensorSpecs Concat::infer(TensorSpan inputs) const {
  Shape shape = inputs[0].shape();
  int64_t total = 0;
  for (const Tensor& part : inputs) {
    if (part.rank() == inputs[0].rank()) shape[axis] = part.size(axis);
    if (part.shape() != shape) {
      fail<ValueError>(kName, "the shapes may differ on axis ", axis, " only, but got ",
                       inputs[0].shape(), " and ", part.shape());
    }
    total += shape[axis];
  }
  shape[axis] = total;
  return {{shape, inputs[0].dtype()}};
}

Tensors Concat::backward(Backward& b) const { return split(b.grad(), sizes, axis); }

Tensors Flip::backward(Backward& b) const { return {flip(b.grad(), axes)}; }

Tensors Truth::run(TensorSpan inputs) { return {Tensor::literal(item(inputs[0]))}; }

namespace {

struct ToDevice {
  static constexpr std::string_view kName = "ToDevice";
  static constexpr OpKind kKind = OpKind::Memory;
  Device* device;
  Tensors run(TensorSpan inputs) const { return {to_device(inputs[0], *device)}; }
  void visit(Visitor& v) const { v("device", std::string_view(device->name())); }
};

/// (x, value).
struct Pad {
  static constexpr std::string_view kName = "Pad";
  Dims before;
  Dims after;
  Tensors compose(TensorSpan inputs) const;
  void visit(Visitor& v) const { v("before", before)("after", after); }
};

Tensors Pad::compose(TensorSpan inputs) const {
  const Tensor& x = inputs[0];
  Shape shape;
  Shape kept;
  detail::AxisRanges from;
  detail::AxisRanges to;
  for (int64_t i = 0; i < x.rank(); ++i) {
    constexpr int64_t kLimit = int64_t{1} << 58;
    shape.push_back(x.size(i) + before[i] + after[i]);
    if (shape[i] < 0 || std::clamp(before[i], -kLimit, kLimit) != before[i] ||
        std::clamp(after[i], -kLimit, kLimit) != after[i]) {
      fail<ValueError>("Pad", "the widths must leave valid sizes for ", x.shape(), ", but got ",
                       before, " and ", after);
    }
    const int64_t start = std::max<int64_t>(-before[i], 0);
    kept.push_back(std::max<int64_t>(x.size(i) - start + std::min<int64_t>(after[i], 0), 0));
    from.push_back({start, kept[i]});
    to.push_back({std::max<int64_t>(before[i], 0), kept[i]});
  }
  Tensor result = empty_like(x, shape);
  copy_into(result, inputs[1]);
  copy_into(detail::slice(result, to, kept), detail::slice(x, from, kept));
  return {result};
}

}  // namespace
}  // namespace op

Tensor clone(const Tensor& x) { return detail::compute(op::Cast{x.dtype()}, {x}); }

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (is_complex(dtype) && !is_complex(x.dtype())) [[unlikely]] {
    const Tensor part = cast(x, part_type(dtype));
    return make_complex(part, zeros_like(part));
  }
  return detail::compute(op::Cast{dtype}, {x});
}

Tensor astype(const Tensor& x, DType dtype) {
  const bool drops = is_complex(x.dtype()) && !is_complex(dtype) && dtype != DType::Bool;
  if (drops) return detail::compute(op::Cast{dtype}, {real(x)});
  if (!(detail::mode().in_graph && detail::mode().autocast && dtype == DType::Float32)) {
    return cast(x, dtype);
  }
  Tensor wide = x.dtype() == dtype ? clone(x) : cast(x, dtype);
  wide.storage().stays_wide = true;
  return wide;
}

Tensor detail::row_major_copy(const Tensor& x) {
  return compute(op::Cast{.dtype = x.dtype(), .row_major = true}, {x});
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x : detail::row_major_copy(x); }

Tensor to_device(const Tensor& x, Device& device) {
  if (&x.device() == &device || x.is_literal()) return x;
  if (device.kind() == DeviceKind::Split) {
    return &x.device().worker() == &device.worker() ? x : to_device(x, device.worker());
  }
  if (x.device().kind() == DeviceKind::Split) {
    const Tensor whole = empty(x.shape(), x.dtype(), x.device().worker());
    copy_into(whole, x);
    return to_device(whole, device);
  }
  if (detail::is_interpreted()) return detail::compute(op::ToDevice{&device}, {x});
  detail::await_values({&x, 1});
  detail::note_read(x);
  const Tensor dense = x.is_dense() ? detail::plain_booleans(x) : contiguous(x);
  Tensor copy = detail::mirror(dense, device);
  detail::hide_layout(copy);
  return detail::record("ToDevice", dense, std::move(copy), [](Backward& b) {
    return Tensors{to_device(b.grad(), *b.info(0).device)};
  });
}

Tensor bitcast(const Tensor& x, DType dtype) {
  if (dtype == DType::Bool) return cast(bitcast(x, DType::UInt8), dtype);
  return detail::reinterpreted(detail::row_major_copy(stop_gradient(x)), dtype);
}

void copy_into(const Tensor& target, const Operand& value) {
  detail::apply(op::Copy{}, {target, value});
}

void assign(const Tensor& target, const Operand& value) {
  const Tensor source = to_device(value, target.device());
  if (autograd::Tape* tape = detail::mode().tape) {
    // An intermediate result's history must change with its value.
    const Tensor root(target.root());
    const autograd::Variable variable = tape->variable_of(root);
    if (variable != autograd::kConstant &&
        tape->variables[variable].origin != autograd::VariableInfo::Origin::Leaf) {
      return copy_into(target, source);
    }
  }
  const NoGrad unrecorded;
  copy_into(target, source);
}

Tensor concat(TensorSpan parts, int64_t axis) {
  constexpr std::string_view kOp = op::Concat::kName;
  if (parts.empty()) fail<ValueError>(kOp, "there must be at least one tensor, but got none");
  op::Concat attributes{wrap_axis(kOp, axis, parts[0].rank()), {}};
  const DType dtype = result_type(kOp, parts);
  Tensors inputs;
  for (const Tensor& part : parts) {
    inputs.push_back(cast(part, dtype));
    attributes.sizes.push_back(part.rank() > attributes.axis ? part.size(attributes.axis) : 0);
  }
  return detail::apply(attributes, inputs)[0];
}

Tensor stack(TensorSpan parts, int64_t axis) {
  Tensors widened_parts;
  for (const Tensor& part : parts) {
    detail::require_shape("Stack", "every tensor", part, parts[0].shape());
    widened_parts.push_back(unsqueeze(part, wrap_axis("Stack", axis, part.rank() + 1)));
  }
  return concat(widened_parts, axis);
}

Tensor flip(const Tensor& x, const Dims& axes) {
  if (axes.empty()) return clone(x);
  return detail::compute(op::Flip{wrap_axes(op::Flip::kName, axes, x.rank())}, {x});
}

Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Operand& value) {
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank()) {
    fail<ValueError>("Pad", "there must be two widths per axis of ", x.shape(), ", but got ",
                     before, " and ", after);
  }
  return detail::compute(op::Pad{before, after}, {x, value});
}

Tensor detail::shifted(const Tensor& x, int64_t axis, int64_t distance, int fill) {
  Dims before(x.rank(), 0);
  Dims after = before;
  before[axis] = distance;
  after[axis] = -distance;
  return pad(x, before, after, fill);
}

Tensor tile(const Tensor& x, Dims counts) {
  element_count("Tile", counts);
  Shape shape = x.shape();
  while (shape.size() < counts.size()) shape.insert(0, 1);
  while (counts.size() < shape.size()) counts.insert(0, 1);
  Shape single;
  Shape repeated;
  for (size_t i = 0; i < shape.size(); ++i) {
    for (const auto& [size, full_size] : {std::pair{int64_t{1}, counts[i]}, {shape[i], shape[i]}}) {
      if (full_size == 1) continue;
      single.push_back(size);
      repeated.push_back(full_size);
    }
    shape[i] *= counts[i];
  }
  const Tensor copies = broadcast_to(detail::cheap_reshape(x, single), repeated);
  return detail::cheap_reshape(detail::row_major_copy(copies), shape);
}

Scalar item(const Tensor& x) {
  if (x.numel() != 1) {
    fail<ValueError>("item", "the tensor must have one element, but got shape ", x.shape());
  }
  if (x.dtype() == DType::Bool && detail::is_interpreted()) {
    return detail::compute(op::Truth{}, {x}).literal_value();
  }
  alignas(8) std::array<std::byte, item_size(DType::Complex128)> element{};
  to_host(x, element.data());
  return Scalar::load(element.data(), x.dtype());
}

Tensor detail::host_read(const Tensor& x, bool lent) {
  await_values({&x, 1});
  note_read(x);
  return is_interpreted() && !x.is_literal() ? compute(op::Read{lent}, {x}) : x;
}

void to_host(const Tensor& x, void* host) {
  if (x.numel() == 0) return;
  const Tensor read = detail::host_read(x, false);
  const NoGrad unrecorded;
  const detail::Uninterpreted announced;
  const Tensor packed = contiguous(detail::plain_booleans(read));
  packed.device().download(host, packed.storage().data, packed.offset() * item_size(x.dtype()),
                           x.nbytes());
}

Tensor detail::autocast(std::string_view op, const Tensor& x) {
  const bool follows = is_floating(x.dtype()) && !x.is_literal();
  return follows ? cast(x, autocast_type(op, {&x, 1}).value_or(x.dtype())) : x;
}

}  // namespace sporeling
