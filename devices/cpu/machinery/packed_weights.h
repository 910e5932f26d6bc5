#pragma once

#include <functional>

#include "sporeling/core/tensor.h"

namespace sporeling::cpu {

/// Names a packed layout. Its first entry is a `Packer`, and the rest are that packer's business.
using PackedFormat = Dims;
enum Packer : uint8_t {
  kGemmPacker,
  kOneDnnPacker,
  kWinogradPacker,
  kDepthwisePacker,
  kCastPacker
};

/// Whether this was asked before of the values that `weight` has now. That is not so in each step
/// of training, and never while the storage can be written to from outside.
bool is_reused(const Tensor& weight, const PackedFormat& format);

/// The result of `pack`, kept with the storage of a reused `weight` until that is written to.
Tensor kept(const Tensor& weight, const PackedFormat& format, const std::function<Tensor()>& pack);

/// Undefined, and `pack` is not called, for a weight that is not reused.
inline Tensor packed_if_reused(const Tensor& weight, const PackedFormat& format,
                               const std::function<Tensor()>& pack) {
  return is_reused(weight, format) ? kept(weight, format, pack) : Tensor();
}

}  // namespace sporeling::cpu
