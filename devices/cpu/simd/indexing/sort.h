#pragma once

#include <array>

#include "sporeling/core/dtype.h"

namespace sporeling::cpu {

/// Sorting works on unsigned keys that are ordered as the elements should be: 64 bits wide for
/// 64-bit elements, else 32.
template <class Key>
struct SortLoops {
  using Encode = void (*)(const void* x, int64_t count, bool descending, Key* keys);

  /// By dtype, for those that have this key. The 16-bit floats have no entry.
  std::array<Encode, kDTypeCount> encode;
  /// Writes the positions of the first `wanted` keys in stable order. `spare` has room for
  /// `count` keys, and `positions` for twice `count` positions. It overwrites `keys`.
  void (*order)(Key* keys, int64_t count, int64_t wanted, Key* spare, int64_t* positions);
  /// As `order` for all the keys, and quicker if they are a few thousand and spread evenly.
  void (*order_even)(Key* keys, int64_t count, Key* spare, int64_t* positions);
};

}  // namespace sporeling::cpu
