#pragma once

#include "sporeling/programs/sharding/slices.h"

// How tensors enter the split device, get the cuts that a program asks for, and leave again.
namespace sporeling::sharding {

/// The tensor of which each rank gives its slice. It shares that memory, and is a constant.
Tensor from_slice(const Tensor& slice, const Cuts& cuts);
/// This rank's slice of `x` by `cuts`, on an ordinary device. It is a constant.
Tensor slice_of(const Tensor& x, const Cuts& cuts);
Cuts present_cuts(const Tensor& x);

/// `x` with these cuts, or `x` itself if it has them. Its gradient goes back to the present ones.
Tensor reshard(const Tensor& x, const Cuts& cuts);

/// `from_slice` for the weight that is called `name`, which is not 0. One that is on the split
/// device stays as it is. Unless it `is_agreed`, its first use gives it the values of rank 0.
Tensor hold_weight(const Tensor& slice, const Cuts& cuts, int64_t name, bool is_placed,
                   bool is_agreed);
/// The name of the weight that `x` is, or is a cast of. Otherwise 0.
int64_t weight_behind(const Tensor& x);
/// Cuts a weight's own memory, until it is placed again.
void place_weight(const Tensor& weight, const Cuts& cuts);
/// Ends `hold_weight`, and returns whether the weight was used.
bool release_weight(const Tensor& weight);
/// Whether `x` is on the split device, and has no values or cuts yet.
bool is_unmade(const Tensor& x);

/// `slice_of`, but it still knows its whole: its totals are those of all the ranks' slices.
Tensor as_part(const Tensor& x, const Cuts& cuts);
/// The whole, if `x` comes from `as_part`. Otherwise undefined.
Tensor from_part(const Tensor& x);

}  // namespace sporeling::sharding
