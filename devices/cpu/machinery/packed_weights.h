#pragma once

#include <functional>

#include "sporeling/core/tensor.h"

namespace sporeling::cpu {

/// Names a packed layout. Its first entry is a `Packer`, and the rest are that packer's business.
using PackedFormat = Dims;
enum Packer : uint8_t { kGemmPacker, kOneDnnPacker, kWinogradPacker, kCastPacker };

/// The result of `pack`, kept with the storage of `weight` until that is written to.
///
/// It is undefined, and `pack` is not called, the first time that a value is asked for, as in each
/// step of training, and while the storage can be written to from outside.
Tensor packed_if_reused(const Tensor& weight, const PackedFormat& format,
                        const std::function<Tensor()>& pack);

/// Mixed precision casts a convolution's weight anew for each call. This lets `copy`, a cast of
/// `source` that no one has seen yet, find what was packed from earlier casts of the same value.
void share_packings_between_casts(const Tensor& source, const Tensor& copy);

}  // namespace sporeling::cpu
