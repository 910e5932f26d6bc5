#include "sporeling/ops/recurrent.h"

#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/widen.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/devices/cpu/simd/sequence/recurrent.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

/// Calls `body(row, offset of its cells)` for each sample.
template <class T, class Body>
void for_each_sample(TensorSpan inputs, const Body& body) {
  constexpr int64_t kWorkPerCell = 16;
  const Tensor from_x = contiguous(inputs[0]);
  const Tensor from_h = contiguous(inputs[1]);
  const Tensor c = contiguous(inputs[2]);
  const int64_t size = c.size(1);
  parallel_for(c.size(0), grain_for(size * kWorkPerCell), [&](int64_t begin, int64_t end) {
    for (int64_t at = begin * size; at < end * size; at += size) {
      body(LstmRow<T>{size, from_x.data<T>() + (4 * at), from_h.data<T>() + (4 * at),
                      c.data<T>() + at},
           at);
    }
  });
}

template <class T>
void lstm_step(const op::LstmStep& /*op*/, KernelCall& call) {
  T* h = call.allocate().data<T>();
  T* c = h + call.inputs[2].numel();
  for_each_sample<T>(call.inputs, [=](const LstmRow<T>& row, int64_t at) {
    loops<RecurrentLoops<T>>().lstm(row, h + at, c + at);
  });
}

template <class T>
void lstm_step_grad(const op::LstmStepGrad& /*op*/, KernelCall& call) {
  const Tensor gradient = contiguous(call.inputs[3]);
  const T* of_next_h = gradient.data<T>();
  const T* of_next_c = of_next_h + call.inputs[2].numel();
  T* of_gates = call.allocate().data<T>();
  T* of_c = call.allocate().data<T>();
  for_each_sample<T>(call.inputs, [=](const LstmRow<T>& row, int64_t at) {
    loops<RecurrentLoops<T>>().lstm_gradient(row, of_next_h + at, of_next_c + at,
                                             of_gates + (4 * at), of_c + at);
  });
}

}  // namespace

const Kernels kKernels([] {
  add_floating_kernel<op::LstmStep, []<std::floating_point T> { return lstm_step<T>; }>();
  add_floating_kernel<op::LstmStepGrad, []<std::floating_point T> { return lstm_step_grad<T>; }>();
});

}  // namespace sporeling::cpu
