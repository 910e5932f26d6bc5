#pragma once

#include <optional>
#include <vector>

#include "sporeling/ops/random.h"
#include "sporeling/programs/sharding/slices.h"

// The memory of the split device. A tensor on it has its whole shape, and strides over a vector of
// which no rank need hold all. So views, writes and the tape know nothing of ranks.
namespace sporeling::sharding {

/// Values that are made only when their cuts are known, so that no rank holds them all.
struct Filling {
  DType dtype;
  /// A literal, unless there is a `draw`.
  Tensor constant;
  std::optional<op::Random> draw;
  /// Elementwise steps that follow.
  std::vector<std::function<Tensor(const Tensor&)>> then;
};

struct Block {
  /// Whether `x`, a view of this, is all of it in order.
  bool is_all(const Tensor& x) const { return x.is_contiguous() && x.numel() == flat.shape[0]; }

  int64_t bytes;
  Device& worker;
  /// Of the vector, but `local` may have any shape. That is undefined until someone needs it.
  Slices flat;
  std::optional<DType> dtype;
  std::optional<Filling> filling;
  /// Names the weight that this is, or is a cast of.
  int64_t weight = 0;
  /// Whether a strategy has chosen the cuts. Others follow what is written here.
  bool is_placed = false;
  /// Whether it is to take the values of rank 0 when it is first used.
  bool awaits_agreement = false;
  /// Whether it is a weight that the present call has not used.
  bool is_idle = false;
  /// Outside a graph, a gradient shows as its slice. This has the shape and cuts of the whole.
  std::optional<Slices> part_of;
};

/// New blocks of `count` elements start with the cuts `flat`, as those of a weight's gradient do.
Device& split_device(Device& worker, int64_t count = 0, const Cuts& flat = {});

/// Null for a tensor that is on an ordinary device, or empty. Such a one is whole on every rank.
Block* block_behind(const Tensor& x);
/// The same, for one who is about to use the values.
Block* use_block(const Tensor& x);

/// A tensor on the split device, over the memory of `slices`.
Tensor in_block(const Slices& slices);
/// The same, or just the local tensor if that is whole.
Tensor as_tensor(const Slices& slices);

/// The cuts that `x` can be read with at no cost.
Cuts cuts_of(const Tensor& x);
/// `x` with these cuts. With `pending`, it is a term of a sum over those digits.
Slices read(const Tensor& x, const Cuts& cuts, const Digits& pending = {});
/// Overwrites `x`. A local tensor that is a literal stands for all the elements.
void write(const Tensor& x, const Slices& value);
/// Changes the cuts of the vector, and sums its terms.
void relay(Block& block, const Cuts& flat);

}  // namespace sporeling::sharding
