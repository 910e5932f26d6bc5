#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "sporeling/core/tensor.h"

namespace sporeling {

/// What an op's rule says about one output. Its strides are the device's to choose.
struct TensorSpec {
  Shape shape;
  DType dtype;
};
using TensorSpecs = SmallVector<TensorSpec, 3>;

/// One run of a kernel. Inputs have been checked, may have any strides, and are on `device` unless
/// they are literals. The kernel fills `outputs`, or writes the inputs that the op overwrites.
struct KernelCall {
  std::string_view op;
  const void* attributes;
  /// What the device passed to `register_kernel`.
  const void* kernel_data;
  Device& device;
  TensorSpan inputs;
  TensorSpecs specs;
  /// Empty, unless the caller of an elementwise op has supplied the destination.
  Tensors outputs;

  /// Allocates the next output, row-major.
  Tensor allocate() {
    const TensorSpec& spec = specs[outputs.size()];
    return add_output(Tensor::empty(spec.shape, spec.dtype, device));
  }
  /// Allocates the next output with its axes nested as in `order`.
  Tensor allocate(const Dims& order) {
    const TensorSpec& spec = specs[outputs.size()];
    return add_output(Tensor::empty_in_order(spec.shape, order, spec.dtype, device));
  }
  Tensor add_output(Tensor output) {
    output.storage().computed = true;
    outputs.push_back(output);
    return output;
  }
};

struct Kernel {
  /// Never called when all that it would write is empty. It may call other ops, unrecorded.
  void (*run)(KernelCall&) = nullptr;
  /// Null accepts every call. A call that is not accepted runs on the CPU.
  bool (*accepts)(const KernelCall&) = nullptr;
  const void* data = nullptr;
};

/// An op's row in the dispatcher, with one kernel per kind of device.
struct OpKey {
  std::string_view name;
  std::array<Kernel, kDeviceKinds> kernels{};

  const Kernel& kernel(DeviceKind kind) const { return kernels[static_cast<size_t>(kind)]; }
};

/// Not thread-safe: a device registers its kernels before it is handed out.
void register_kernel(OpKey& op, DeviceKind kind, Kernel kernel);

/// Every op that has a kernel on some device.
const std::vector<const OpKey*>& registered_ops();

}  // namespace sporeling
