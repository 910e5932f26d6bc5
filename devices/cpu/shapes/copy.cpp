#include "sporeling/ops/copy.h"

#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/packed_weights.h"
#include "sporeling/devices/cpu/machinery/strided.h"
#include "sporeling/ops/autocast.h"
#include "sporeling/ops/border.h"
#include "sporeling/ops/creation.h"

namespace sporeling::cpu {
namespace {

/// Calls `body(address, first, count)` on pieces of a dense tensor.
template <class Body>
void for_each_piece(const Tensor& x, const Body& body) {
  parallel_for(x.numel(), kCheapGrain, [&](int64_t begin, int64_t end) {
    body(x.data() + (begin * item_size(x.dtype())), begin, end - begin);
  });
}

void fill(const Tensor& target, const Tensor& value) {
  uint64_t element = 0;
  convert_elements(&element, target.dtype(), value.data(), value.dtype(), 1);
  for_each_piece(target, [&](std::byte* piece, int64_t /*first*/, int64_t count) {
    fill_elements(piece, &element, target.dtype(), count);
  });
}

void write(const Tensor& target, const Tensor& value) {
  if (value.numel() == 1 && target.is_dense()) return fill(target, value);
  const int64_t count = target.numel();
  if (count < kCheapGrain && value.numel() == count && value.is_contiguous() &&
      target.is_contiguous()) {
    return convert_elements(target.data(), target.dtype(), value.data(), value.dtype(), count);
  }
  copy_strided(target.shape(), {target, target.shape()}, {value, target.shape()});
}

void copy(const op::Copy& /*op*/, KernelCall& call) { write(call.inputs[0], call.inputs[1]); }

void cast(const op::Cast& op, KernelCall& call) {
  if (op.row_major) {
    call.allocate();
  } else {
    allocate_like_inputs(call);
  }
  write(call.outputs[0], call.inputs[0]);
}

void kept_cast(const op::KeptCast& op, KernelCall& call) {
  const Tensor& x = call.inputs[0];
  const Tensor kept = packed_if_reused(x, {kCastPacker, static_cast<int64_t>(op.dtype)},
                                       [&] { return sporeling::cast(x, op.dtype); });
  if (!kept.defined()) return cast({op.dtype}, call);
  call.outputs.push_back(kept.alias());
}

void write_flipped(const Tensor& target, const Tensor& x, const Dims& axes) {
  Strided source(x, target.shape());
  for (const int64_t axis : axes) {
    source.data += (x.size(axis) - 1) * source.strides[axis] * item_size(x.dtype());
    source.strides[axis] *= -1;
  }
  copy_strided(target.shape(), {target, target.shape()}, source);
}

void flip(const op::Flip& op, KernelCall& call) {
  allocate_like_inputs(call);
  write_flipped(call.outputs[0], call.inputs[0], op.axes);
}

void concat(const op::Concat& op, KernelCall& call) {
  const TensorSpan parts = call.inputs;
  const Tensor result = std::ranges::any_of(parts, is_channels_last)
                            ? call.allocate(order_with_last(std::ssize(call.specs[0].shape), 1))
                            : call.allocate();
  const int64_t size = item_size(result.dtype());
  const int64_t step = result.strides()[op.axis] * size;
  const int64_t row_step = step * result.size(op.axis);
  const int64_t rows = result.nbytes() / row_step;
  SmallVector<std::byte*, 8> starts = {result.data()};
  for (const Tensor& part : parts) starts.push_back(starts.back() + (part.size(op.axis) * step));

  const auto place = [&](int64_t index) {
    const Tensor& part = parts[index];
    if (part.numel() == 0) return;
    if (part.numel() < kCheapGrain && part.is_contiguous() && result.is_contiguous()) {
      const int64_t columns = part.numel() / rows;
      return move_elements({starts[index], row_step, size}, {part.data(), columns * size, size},
                           result.dtype(), rows, columns);
    }
    Strided target(result, result.shape());
    target.data = starts[index];
    copy_strided(part.shape(), target, {part, part.shape()}, 2 * (result.nbytes() - part.nbytes()));
  };
  // Large parts are shared among the threads one by one, and small ones are dealt out whole.
  const int64_t count = std::ssize(parts);
  const int64_t typical = result.numel() / count;
  const int64_t grain = typical >= 2 * kCheapGrain ? count : kCheapGrain / (typical + 1);
  parallel_for(count, std::max<int64_t>(grain, 1), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) place(index);
  });
}

void pad_with_borders(const op::PadWithBorders& op, KernelCall& call) {
  call.outputs.push_back(empty_like(call.inputs[0], call.specs[0].shape));
  for (const auto& [to, from, mirrored] : op.moves(call.outputs[0], call.inputs[0])) {
    if (to.numel() > 0) write_flipped(to, from, mirrored);
  }
}

template <class T>
void fill_range(const Tensor& target, T start, T step) {
  for_each_piece(target, [&, start, step](std::byte* piece, int64_t first, int64_t count) {
    std::array<T, 512> block;
    for (int64_t done = 0; done < count; done += std::ssize(block)) {
      const int64_t size = std::min(count - done, std::ssize(block));
      const auto position = static_cast<T>(first + done);
      std::byte* to = piece + (done * item_size(target.dtype()));
      T* values = target.dtype() == kDTypeOf<T> ? reinterpret_cast<T*>(to) : block.data();
      // Only a counter of type int converts to double in vectors.
      for (int i = 0; i < size; ++i) values[i] = start + ((position + i) * step);
      if (values == block.data()) convert_elements(to, target.dtype(), values, kDTypeOf<T>, size);
    }
  });
}

void range(const op::Range& op, KernelCall& call) {
  if (is_floating(op.start.dtype()) || is_floating(op.step.dtype())) {
    fill_range(call.inputs[0], op.start.as<double>(), op.step.as<double>());
  } else {
    fill_range(call.inputs[0], op.start.as<int64_t>(), op.step.as<int64_t>());
  }
}

}  // namespace

const Kernels kKernels([] {
  add_kernel<op::Copy, copy>();
  add_kernel<op::Cast, cast>();
  add_kernel<op::KeptCast, kept_cast>();
  add_kernel<op::Flip, flip>();
  add_kernel<op::Concat, concat>();
  add_kernel<op::PadWithBorders, pad_with_borders>();
  add_kernel<op::Range, range>();
});

}  // namespace sporeling::cpu
