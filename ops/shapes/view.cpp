#include "sporeling/ops/view.h"

#include <optional>

#include "sporeling/autograd/algebra.h"
#include "sporeling/ops/basics.h"
#include "sporeling/ops/view_calls.h"
#include "sporeling/ops/visible.h"

namespace sporeling {
namespace {

using detail::compute;
using detail::is_interpreted;

/// `is_visible` says that it would be a view whatever layout the device had chosen for `x`.
template <class Rule>
Tensor make_view(std::string_view name, const Tensor& x, Tensor alias, Rule&& rule,
                 bool is_visible = true) {
  if (is_visible && detail::has_hidden_layout(x)) detail::share_arrangement(x, alias);
  alias.impl()->base = x.root();
  return detail::record(name, x, std::move(alias), std::forward<Rule>(rule));
}

/// A view of some of the elements, each at most once. `op.alias` takes it, whatever the strides.
template <class Op>
Tensor partial_view(Op&& op, const Tensor& x) {
  Tensor alias = op.alias(x);
  return make_view(Op::kName, x, std::move(alias), [op = std::forward<Op>(op)](Backward& b) {
    if (detail::may_take_shortcuts()) {
      // Touches only this part, so that T slices of a tensor cost O(T) and not O(T * T).
      detail::add_into(op.alias(b.accumulator()), b.grad());
      return Tensors();
    }
    const Tensor total = autograd::algebra::filled(b.info(0), 0);
    copy_into(op.run({&total, 1})[0], b.grad());
    return Tensors{total};
  });
}

/// The strides that give the elements of `x`, in row-major order, the new shape.
std::optional<Dims> reshaped_strides(const Tensor& x, const Shape& shape) {
  if (x.is_contiguous()) return contiguous_strides(shape);
  Dims strides = shape;
  // Innermost first, each new axis is cut from a run of old axes that are evenly spaced.
  int64_t next_axis = x.rank() - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    while (run % shape[i] != 0) {
      const int64_t axis = next_axis--;
      if (x.size(axis) == 1) continue;
      if (run == 1) stride = x.strides()[axis];
      if (x.strides()[axis] != stride * run) return std::nullopt;
      run *= x.size(axis);
    }
    strides[i] = stride;
    stride *= shape[i];
    run /= shape[i];
  }
  return strides;
}

detail::AxisRanges ranges_with(const Tensor& x, int64_t axis, detail::AxisRange range) {
  detail::AxisRanges ranges;
  for (const int64_t size : x.shape()) ranges.push_back(detail::whole_axis(size));
  ranges[axis] = range;
  return ranges;
}

Shape filled_in(const Tensor& x, Shape shape) {
  if (int64_t* open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    const int64_t known = shape.contains(-1) ? 0 : element_count("Reshape", shape);
    *open = known > 0 && x.numel() % known == 0 ? x.numel() / known : -1;
  }
  if (shape.contains(-1) || element_count("Reshape", shape) != x.numel()) {
    fail<ValueError>("Reshape", "the new shape must hold the ", x.numel(), " elements of ",
                     x.shape(), ", with at most one -1, but got ", shape);
  }
  return shape;
}

bool is_visibly_a_view(const Tensor& x, const Shape& shape) {
  return reshaped_strides(detail::visible_layout(x), shape).has_value();
}

Shape flattened(const Tensor& x, int64_t first, int64_t last) {
  const int64_t rank = std::max<int64_t>(x.rank(), 1);
  const int64_t begin = wrap_axis("Flatten", first, rank);
  const int64_t end = wrap_axis("Flatten", last, rank) + 1;
  if (begin >= end) {
    fail<ValueError>("Flatten", "the first axis must not come after the last, but got ", first,
                     " and ", last);
  }
  if (x.rank() == 0) return {1};
  Shape shape(x.shape().begin(), x.shape().begin() + begin);
  shape.push_back(product(x.shape(), begin, end));
  shape.append(x.shape().begin() + end, x.shape().end());
  return shape;
}

}  // namespace

Tensor op::Slice::alias(const Tensor& x) const {
  int64_t offset = x.offset();
  for (int64_t i = 0; i < x.rank(); ++i) offset += ranges[i].start * x.strides()[i];
  Dims strides = shape;
  int64_t axis = x.rank();
  int64_t reach = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = reach;
    if (shape[i] == 1) continue;
    for (--axis; ranges[axis].length == 1;) --axis;
    strides[i] = x.strides()[axis] * (shape[i] > 0 ? ranges[axis].step : 1);
    reach = strides[i] * shape[i];
  }
  return x.alias(shape, std::move(strides), offset);
}

Tensor op::Diagonal::alias(const Tensor& m) const {
  Shape shape;
  Dims strides;
  for (int64_t i = 0; i < m.rank(); ++i) {
    if (i == row || i == column) continue;
    shape.push_back(m.size(i));
    strides.push_back(m.strides()[i]);
  }
  const int64_t down = -std::clamp<int64_t>(offset, -m.size(row), 0);
  const int64_t right = std::clamp<int64_t>(offset, 0, m.size(column));
  shape.push_back(std::min(m.size(row) - down, m.size(column) - right));
  strides.push_back(m.strides()[row] + m.strides()[column]);
  return m.alias(shape, strides,
                 m.offset() + (down * m.strides()[row]) + (right * m.strides()[column]));
}

Tensor detail::interpreted_alias(const Tensor& x) { return compute(op::Alias{}, {x}); }

Tensor detail::reinterpreted(const Tensor& x, DType dtype) {
  if (is_interpreted()) return compute(op::Reinterpret{{}, dtype}, {x});
  const int64_t size = item_size(x.dtype());
  if (item_size(dtype) == size) return x.alias(x.shape(), x.strides(), x.offset(), dtype);
  Shape shape = x.shape();
  if (shape.empty() || shape.back() * size % item_size(dtype) != 0) {
    fail<ValueError>("Bitcast", "the last axis must hold whole elements of ", dtype, ", but got ",
                     x.dtype(), " of shape ", shape);
  }
  shape.back() = shape.back() * size / item_size(dtype);
  return x.alias(shape, contiguous_strides(shape), x.offset() * size / item_size(dtype), dtype);
}

Tensor detail::slice(const Tensor& x, AxisRanges ranges, Shape shape) {
  if (is_interpreted()) return compute(op::Slice{{}, ranges, shape}, {x});
  if (element_count("Slice", shape) == x.numel()) return detail::cheap_reshape(x, std::move(shape));
  return partial_view(op::Slice{{}, std::move(ranges), std::move(shape)}, x);
}

Tensor detail::cheap_reshape(const Tensor& x, Shape shape) {
  if (is_interpreted()) return compute(op::Reshape{{}, shape, true}, {x});
  shape = filled_in(x, std::move(shape));
  std::optional<Dims> strides = reshaped_strides(x, shape);
  if (!strides) return detail::cheap_reshape(contiguous(x), std::move(shape));
  const bool is_visible = detail::has_hidden_layout(x) && is_visibly_a_view(x, shape);
  return make_view(
      "Reshape", x, x.alias(std::move(shape), std::move(*strides), x.offset()),
      [](Backward& b) { return Tensors{detail::cheap_reshape(b.grad(), b.info(0).shape)}; },
      is_visible);
}

Tensor detail::cheap_flatten(const Tensor& x, int64_t first, int64_t last) {
  return detail::cheap_reshape(x, flattened(x, first, last));
}

Tensor reshape(const Tensor& x, Shape shape) {
  if (is_interpreted()) return compute(op::Reshape{{}, shape, false}, {x});
  if (!detail::has_hidden_layout(x)) return detail::cheap_reshape(x, std::move(shape));
  shape = filled_in(x, std::move(shape));
  if (!is_visibly_a_view(x, shape))
    return detail::cheap_reshape(detail::row_major_copy(x), std::move(shape));
  const Tensor source = reshaped_strides(x, shape) ? x : detail::in_visible_layout(x);
  return detail::cheap_reshape(source, std::move(shape));
}

Tensor flatten(const Tensor& x, int64_t first, int64_t last) {
  return reshape(x, flattened(x, first, last));
}

Tensor unsqueeze(const Tensor& x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(wrap_axis("ExpandDims", axis, x.rank() + 1), 1);
  return detail::cheap_reshape(x, std::move(shape));
}

Tensor squeeze(const Tensor& x, const Dims& axes) {
  const Dims dropped = wrap_axes("Squeeze", axes, std::max<int64_t>(x.rank(), 1));
  Shape shape;
  for (int64_t i = 0; i < x.rank(); ++i) {
    if (dropped.empty() ? x.size(i) != 1 : !dropped.contains(i)) {
      shape.push_back(x.size(i));
    } else if (x.size(i) != 1) {
      fail<ValueError>("Squeeze", "axis ", i, " must have size 1, but got shape ", x.shape());
    }
  }
  return detail::cheap_reshape(x, std::move(shape));
}

Tensor permute(const Tensor& x, const Dims& axes) {
  if (std::ssize(axes) != x.rank()) {
    fail<ValueError>("Transpose", "the permutation must name each axis of ", x.shape(),
                     ", but got ", axes);
  }
  const Dims order = wrap_axes("Transpose", axes, x.rank());
  if (is_interpreted()) return compute(op::Transpose{{}, order}, {x});
  Shape shape;
  Dims strides;
  Dims inverse = axes;
  for (const int64_t axis : order) {
    inverse[axis] = std::ssize(shape);
    shape.push_back(x.size(axis));
    strides.push_back(x.strides()[axis]);
  }
  return make_view("Transpose", x, x.alias(std::move(shape), std::move(strides), x.offset()),
                   [inverse](Backward& b) { return Tensors{permute(b.grad(), inverse)}; });
}

Tensor transpose(const Tensor& x, int64_t first, int64_t second) {
  const int64_t rank = std::max<int64_t>(x.rank(), 1);
  Dims axes = all_axes(rank);
  std::swap(axes[wrap_axis("Transpose", first, rank)], axes[wrap_axis("Transpose", second, rank)]);
  return x.rank() == 0 ? x : permute(x, axes);
}

Tensor move_axis(const Tensor& x, int64_t from, int64_t to) {
  Dims axes = all_axes(x.rank());
  from = wrap_axis("MoveAxis", from, x.rank());
  axes.erase(from);
  axes.insert(wrap_axis("MoveAxis", to, x.rank()), from);
  return permute(x, axes);
}

Tensor broadcast_to(const Tensor& x, Shape shape) {
  for (int64_t i = 1; i <= std::min(x.rank(), std::ssize(shape)); ++i) {
    if (int64_t& size = shape[shape.size() - i]; size == -1) size = x.size(-i);
  }
  if (is_interpreted()) return compute(op::BroadcastTo{{}, shape}, {x});
  if (shape == x.shape()) return x;
  element_count("BroadcastTo", shape);
  if (!broadcasts_to(x.shape(), shape)) {
    fail<ValueError>("BroadcastTo", "the shape ", x.shape(), " cannot be broadcast to ", shape);
  }
  Dims strides = broadcast_strides(x.shape(), x.strides(), shape);
  return make_view("BroadcastTo", x, x.alias(std::move(shape), std::move(strides), x.offset()),
                   [](Backward& b) { return Tensors{b.grad()}; });
}

Tensor narrow(const Tensor& x, int64_t axis, int64_t start, int64_t length) {
  axis = wrap_axis("Slice", axis, x.rank());
  const int64_t first = start < 0 ? start + x.size(axis) : start;
  if (first < 0 || length < 0 || length > x.size(axis) - first) {
    fail<ValueError>("Slice", "the range must lie within axis ", axis, " of ", x.shape(),
                     ", but got start ", start, " and length ", length);
  }
  Shape shape = x.shape();
  shape[axis] = length;
  return detail::slice(x, ranges_with(x, axis, {first, length}), std::move(shape));
}

Tensor select(const Tensor& x, int64_t axis, int64_t index) {
  axis = wrap_axis("Index", axis, x.rank());
  Shape shape = x.shape();
  shape.erase(axis);
  const detail::AxisRange range = detail::one_position(index, x.size(axis));
  return detail::slice(x, ranges_with(x, axis, range), std::move(shape));
}

detail::AxisRange detail::one_position(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    fail<IndexError>("Index", "the index must be in [", -size, ", ", size, "), but got ", index);
  }
  return {index < 0 ? index + size : index, 1, 1, index, index == -1 ? INT64_MAX : index + 1};
}

Tensors split(const Tensor& x, const Dims& sizes, int64_t axis) {
  const int64_t total = x.size(wrap_axis("Split", axis, x.rank()));
  Tensors parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > total - start) break;
    parts.push_back(narrow(x, axis, start, size));
    start += size;
  }
  if (start != total || parts.size() != sizes.size()) {
    fail<ValueError>("Split", "the sizes must add up to axis ", axis, " of ", x.shape(),
                     ", but got ", sizes);
  }
  return parts;
}

Tensors unbind(const Tensor& x, int64_t axis) {
  axis = wrap_axis("Unstack", axis, x.rank());
  // An empty tensor or a broadcast costs nothing however long it is, but each slice does.
  if (x.size(axis) > int64_t{1} << 24) {
    fail<ValueError>("Unstack", "there can be at most 2**24 slices, but got axis ", axis, " of ",
                     x.shape());
  }
  Tensors parts;
  for (int64_t i = 0; i < x.size(axis); ++i) parts.push_back(select(x, axis, i));
  return parts;
}

Tensor diagonal(const Tensor& x, int64_t offset, int64_t first, int64_t second) {
  const Dims axes = wrap_axes("Diagonal", {first, second}, x.rank());
  const op::Diagonal call{{}, offset, axes[0], axes[1]};
  return is_interpreted() ? compute(call, {x}) : partial_view(op::Diagonal(call), x);
}

Tensor as_strided(const Tensor& x, Shape shape, Dims strides, int64_t offset) {
  const detail::Layout layout{std::move(shape), std::move(strides), offset};
  layout.require_within("AsStrided", x.numel());
  if (is_interpreted()) return compute(op::AsStrided{{}, layout}, {x});
  const Tensor packed = detail::visibly_packed(x);
  return make_view(
      "AsStrided", packed, packed.alias(layout.shape, layout.strides, packed.offset() + offset),
      [layout, count = x.numel()](Backward& b) {
        return Tensors{detail::cheap_reshape(layout.spread(b.grad(), count), b.info(0).shape)};
      });
}

Tensor view_as_real(const Tensor& z) {
  if (!is_complex(z.dtype())) {
    fail<TypeError>("ViewAsReal", "the input must be complex, but got ", z.dtype());
  }
  if (is_interpreted()) return compute(op::ViewAsReal{}, {z});
  Shape shape = z.shape();
  Dims strides = z.strides();
  for (int64_t& stride : strides) stride *= 2;
  shape.push_back(2);
  strides.push_back(1);
  return make_view("ViewAsReal", z, z.alias(shape, strides, 2 * z.offset(), part_type(z.dtype())),
                   [](Backward& b) { return Tensors{view_as_complex(b.grad())}; });
}

Tensor view_as_complex(const Tensor& pairs) {
  constexpr std::string_view kOp = "ViewAsComplex";
  const DType dtype = complex_type(pairs.dtype());
  if (pairs.dtype() != part_type(dtype)) {
    fail<TypeError>(kOp, "the parts must be Float32 or Float64, but got ", pairs.dtype());
  }
  if (pairs.rank() == 0 || pairs.size(-1) != 2) {
    fail<ValueError>(kOp, "the last axis must have size 2, but got shape ", pairs.shape());
  }
  if (is_interpreted()) return compute(op::ViewAsComplex{}, {pairs});
  const Shape shape(pairs.shape().begin(), pairs.shape().end() - 1);
  Dims strides;
  bool paired = pairs.strides().back() == 1 && pairs.offset() % 2 == 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    paired &= shape[i] == 1 || pairs.strides()[i] % 2 == 0;
    strides.push_back(pairs.strides()[i] / 2);
  }
  if (!paired) return view_as_complex(detail::row_major_copy(pairs));
  return make_view(
      kOp, pairs, pairs.alias(shape, strides, pairs.offset() / 2, dtype),
      [](Backward& b) { return Tensors{view_as_real(b.grad())}; }, false);
}

}  // namespace sporeling
