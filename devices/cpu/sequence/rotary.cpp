#include "sporeling/ops/rotary.h"

#include "sporeling/devices/cpu/linalg/matrix_axis.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/sequence/rotary.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

/// The rows of an input, once it is broadcast to `shape`.
template <class E>
class Rows {
 public:
  Rows(const Tensor& x, const Shape& shape) : x_(x.strides().back() == 1 ? x : contiguous(x)) {
    const Dims strides = broadcast_strides(x_.shape(), x_.strides(), shape);
    for (size_t i = 0; i + 1 < shape.size(); ++i) rows_.nest(shape[i], strides[i]);
  }
  const E* operator[](int64_t row) const { return x_.data<E>() + rows_.offset(row); }

 private:
  Tensor x_;
  MatrixAxis rows_;
};

template <class E>
void rotary(const op::Rotary& op, KernelCall& call) {
  const Tensor y = call.allocate();
  const Rows<E> x(call.inputs[0], y.shape());
  const Rows<E> cos(call.inputs[1], y.shape());
  const Rows<E> sin(call.inputs[2], y.shape());
  const auto turn =
      op.interleaved ? loops<RotaryLoops<E>>().neighbours : loops<RotaryLoops<E>>().halves;
  const int64_t length = y.size(-1);
  parallel_for(y.numel() / length, grain_for(length), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      turn(length, x[i], cos[i], sin[i], y.data<E>() + (i * length));
  });
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::Rotary, []<class E> { return rotary<E>; }>();
});

}  // namespace sporeling::cpu
