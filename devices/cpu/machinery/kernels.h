#pragma once

#include "sporeling/ops/op.h"

namespace sporeling::cpu {

Device& open_device(int index);

// Each file of kernels has one of these, which `open_device` calls.
void register_complex();
void register_convolution();
void register_copy();
void register_elementwise();
void register_fourier();
void register_gather();
void register_linalg();
void register_matmul();
void register_batch_norm();
void register_group_norm();
void register_layer_norm();
void register_optimizer();
void register_pooling();
void register_random();
void register_recurrent();
void register_reduce();
void register_resample();
void register_scan();
void register_softmax();
void register_sort();

template <class Op, void (*run)(const Op&, KernelCall&)>
void add_kernel() {
  detail::register_kernel<Op, run>(DeviceKind::Cpu);
}

/// Whether the processor has a matrix unit for this 16-bit float, which is then not worth widening.
bool multiplies_natively(DType dtype);

/// `x` as `dtype`, dense with its axes nested as in `order`. It is `x` itself if that holds.
Tensor arranged(const Tensor& x, const Dims& order, DType dtype);

}  // namespace sporeling::cpu
