#include "sporeling/ops/border.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/reduce.h"

namespace sporeling::op {
namespace {

/// One border of one axis.
struct Side {
  /// The elements of `x` that it repeats.
  Tensor source(const Tensor& x) const {
    const int64_t count = border == Border::Edge ? 1 : width;
    const int64_t skipped = border == Border::Reflect ? 1 : 0;
    const bool from_start = leading != (border == Border::Circular);
    return narrow(x, axis, from_start ? skipped : x.size(axis) - skipped - count, count);
  }
  Tensor mirrored(const Tensor& x) const {
    return border <= Border::Symmetric && width > 1 ? flip(x, {axis}) : x;
  }
  /// Its place in a tensor that has both borders of the axis.
  Tensor place(const Tensor& padded) const {
    return narrow(padded, axis, leading ? 0 : padded.size(axis) - width, width);
  }

  Border border;
  int64_t axis;
  int64_t width;
  bool leading;
};

SmallVector<Side, 2> sides_of(const PadWithBorders& op, int64_t axis) {
  SmallVector<Side, 2> sides;
  if (op.before[axis] > 0) sides.push_back({op.border, axis, op.before[axis], true});
  if (op.after[axis] > 0) sides.push_back({op.border, axis, op.after[axis], false});
  return sides;
}

/// Item i is `padded` without the borders of the first i axes.
Tensors ever_narrower(const PadWithBorders& op, const Tensor& padded) {
  Tensors views = {padded};
  for (int64_t axis = 0; axis < padded.rank(); ++axis) {
    const int64_t length = padded.size(axis) - op.before[axis] - op.after[axis];
    views.push_back(narrow(views.back(), axis, op.before[axis], length));
  }
  return views;
}

}  // namespace

TensorSpecs PadWithBorders::infer(TensorSpan inputs) const {
  const Tensor& x = inputs[0];
  Shape shape = x.shape();
  if (before.size() != shape.size() || after.size() != shape.size()) {
    fail<ValueError>(kName, "there must be two widths per axis of ", shape, ", but got ", before,
                     " and ", after);
  }
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t length = x.size(axis);
    const int64_t most = border == Border::Edge && length > 0 ? int64_t{1} << 58
                         : border == Border::Reflect          ? std::max<int64_t>(length - 1, 0)
                                                              : length;
    for (const int64_t width : {before[axis], after[axis]}) {
      if (width < 0 || width > most) {
        fail<ValueError>(kName, "a border of ", width, " does not fit axis ", axis, " of ",
                         x.shape());
      }
      shape[axis] += width;
    }
  }
  return {{std::move(shape), x.dtype()}};
}

Tensors PadWithBorders::compose(TensorSpan inputs) const {
  Tensor x = inputs[0];
  infer(inputs);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Tensors parts = {x};
    for (const Side& side : sides_of(*this, axis)) {
      Shape shape = x.shape();
      shape[axis] = side.width;
      parts.insert(side.leading ? 0 : parts.size(),
                   broadcast_to(side.mirrored(side.source(x)), shape));
    }
    if (parts.size() > 1) x = concat(parts, axis);
  }
  return {x.is_same(inputs[0]) ? clone(x) : x};
}

std::vector<PadWithBorders::Move> PadWithBorders::moves(const Tensor& result,
                                                        const Tensor& x) const {
  const Tensors views = ever_narrower(*this, result);
  std::vector<Move> moves = {{views.back(), x}};
  for (int64_t axis = x.rank(); axis-- > 0;) {
    for (const Side& side : sides_of(*this, axis)) {
      moves.push_back({side.place(views[axis]), side.source(views[axis + 1]),
                       border <= Border::Symmetric ? Dims{axis} : Dims()});
    }
  }
  return moves;
}

Tensors PadWithBorders::backward(Backward& b) const {
  const DType dtype = widened(b.grad().dtype());
  const Tensors views =
      ever_narrower(*this, dtype == b.grad().dtype() ? clone(b.grad()) : cast(b.grad(), dtype));
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    for (const Side& side : sides_of(*this, axis)) {
      const Tensor source = side.source(views[axis + 1]);
      copy_into(source,
                source + sum_to_shape(side.mirrored(side.place(views[axis])), source.shape()));
    }
  }
  return {views.back()};
}

}  // namespace sporeling::op
