#include "sporeling/ops/sample.h"

#include "sporeling/ops/basics.h"
#include "sporeling/ops/gather.h"
#include "sporeling/ops/math.h"
#include "sporeling/ops/reduce.h"

namespace sporeling {
namespace {

template <class Op>
Tensor at_positions(const Op& op, const Tensor& x, TensorSpan positions) {
  Tensors inputs = {x};
  inputs.append(positions.begin(), positions.end());
  return detail::apply(op, inputs)[0];
}

/// `first`, then the gradients of the positions for the dot product of `images` read at them and
/// `samples`. Both give their tensor when called.
template <class Images, class Samples>
Tensors with_position_gradients(const op::Interpolation& op, Backward& b, Tensor first,
                                const Images& images, const Samples& samples) {
  Tensors gradients = {std::move(first)};
  for (size_t i = 1; i < b.input_count(); ++i) {
    const int64_t axis = int64_t{1} << (i - 1);
    gradients.push_back({});
    if (!b.needs(i) || op.nearest || (op.slopes & axis) != 0) continue;
    const op::Sample steeper{{false, op.slopes | axis}};
    gradients[i] = sum(at_positions(steeper, images(), b.inputs(1)) * samples(), {1});
  }
  return gradients;
}

}  // namespace

namespace op {

TensorSpecs Sample::infer(TensorSpan inputs) {
  const Tensor& images = inputs[0];
  if (inputs.size() < 2 || inputs.size() > 4 || images.rank() != std::ssize(inputs) + 1) {
    fail<ValueError>(kName, "each of 1 to 3 axes after the channels needs positions, but got ",
                     inputs.size() - 1, " for shape ", images.shape());
  }
  detail::require_floating(kName, "images", images);
  const DType dtype = widened(images.dtype());
  const int64_t points = inputs[1].rank() == 2 ? inputs[1].size(1) : 0;
  for (const Tensor& positions : inputs.subspan(1)) {
    if (positions.dtype() != dtype) {
      fail<TypeError>(kName, "the positions must be ", dtype, ", but got ", positions.dtype());
    }
    detail::require_shape(kName, "positions", positions, {images.size(0), points});
  }
  return {{{images.size(0), images.size(1), points}, dtype}};
}

Tensors Sample::backward(Backward& b) const {
  const Tensor spread =
      b.needs(0) ? at_positions(SpreadSamples{*this, b.info(0).shape}, b.grad(), b.inputs(1))
                 : Tensor();
  return with_position_gradients(
      *this, b, spread, [&] { return b.input(0); }, [&] { return b.grad(); });
}

Tensors SpreadSamples::backward(Backward& b) const {
  const Tensor read = b.needs(0) ? at_positions(Sample{*this}, b.grad(), b.inputs(1)) : Tensor();
  return with_position_gradients(
      *this, b, read, [&] { return b.grad(); }, [&] { return b.input(0); });
}

Tensors Sample::compose(TensorSpan inputs) const {
  const Tensor& images = inputs[0];
  const auto [shape, dtype] = infer(inputs)[0];
  const TensorSpan positions = inputs.subspan(1);
  const Tensor batch = unsqueeze(arange(0, shape[0], 1, DType::Int64, images.device()), 1);
  Tensor total = zeros(shape, dtype, images.device());
  const int64_t corners = images.numel() == 0 ? 0 : nearest ? 1 : 1 << positions.size();
  for (int64_t corner = 0; corner < corners; ++corner) {
    Tensors indices = {batch};
    Tensor weight = ones_like(positions[0]);
    Tensor all_inside = Operand(true);
    for (int64_t axis = 0; axis < std::ssize(positions); ++axis) {
      const Tensor& at = positions[axis];
      const int64_t side = (corner >> axis) & 1;
      const Tensor index = floor(at) + side;
      const Tensor inside = logical_and(index >= 0, index < images.size(2 + axis));
      const Tensor share = nearest                       ? Operand(1)
                           : ((slopes >> axis) & 1) != 0 ? Operand((2 * side) - 1)
                           : side == 1                   ? Operand(at - floor(at))
                                                         : Operand(1 - (at - floor(at)));
      weight = weight * where(inside, share, where(at == at, 0, at));
      indices.push_back(cast(where(inside, index, 0), DType::Int64));
      all_inside = logical_and(all_inside, inside);
    }
    const Tensor values = transpose(gather(move_axis(images, 1, -1), indices));
    total = total + (where(unsqueeze(all_inside, 1), values, 0) * unsqueeze(weight, 1));
  }
  return {total};
}

}  // namespace op

Tensor sample(const Tensor& images, TensorSpan positions, bool nearest) {
  const Autocast exact(std::nullopt);
  return at_positions(op::Sample{{nearest}}, images, positions);
}

}  // namespace sporeling
