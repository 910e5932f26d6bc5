#pragma once

#include "sporeling/core/dispatcher.h"
#include "sporeling/devices/cpu/machinery/parallel.h"
#include "sporeling/devices/cpu/machinery/tiling.h"

// Runs loops over adjacent elements on views of any strides and dtypes, on as many threads as pay.
namespace sporeling::cpu {

/// A loop, and what it expects.
struct Mapping {
  Loop loop = nullptr;
  /// The result's, then each operand's.
  std::array<DType, Tiling::kMaxViews> dtypes{};
  /// The fewest elements that are worth a thread.
  int64_t grain = 0;
};

/// The grain of a loop that does little more than read and write.
inline constexpr int64_t kCheapGrain = 2 * grain_for(1);

/// `views` are the result, then the operands.
void map_strided(const Mapping& mapping, const Shape& shape, std::span<const Strided> views);

/// Converts, too. `other_bytes` is the traffic of the job that this copy is a part of, if any.
void copy_strided(const Shape& shape, const Strided& to, const Strided& from,
                  int64_t other_bytes = 0);

/// Whether `x` is in channels-last order, and not in row-major order as well.
bool is_channels_last(const Tensor& x);

/// Allocates the output of an elementwise call in the layout of its operands. Those that broadcast
/// have no say. Among the others channels-last wins, and else the first.
void allocate_like_inputs(KernelCall& call);

/// Whether a kernel may write a result over this input, as nothing else refers to it.
inline bool is_expiring(const Tensor& x) { return x.is_sole_owner() && !x.impl()->base; }
/// Makes such an input the next output.
Tensor output_over(const Tensor& x, KernelCall& call);

}  // namespace sporeling::cpu
