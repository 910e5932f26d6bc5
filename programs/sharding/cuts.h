#pragma once

#include "sporeling/ops/layout.h"

// Which elements of a tensor each rank holds. Ranks and positions are both read as numbers in a
// mixed radix, and a cut says that one digit of the position equals one digit of the rank. Every
// count is a prime, so two device matrices of one job have their digits in common where they can.
namespace sporeling::sharding {

struct Digit {
  int64_t of(int64_t number) const { return number / stride % count; }
  /// Whether both can be digits of one number.
  bool is_apart(const Digit& other) const {
    return stride % (other.stride * other.count) == 0 || other.stride % (stride * count) == 0;
  }
  bool operator==(const Digit&) const = default;

  int64_t stride;
  int64_t count;
};
/// Of the rank, with the largest stride first.
using Digits = SmallVector<Digit, 4>;

/// An axis falls into `runs` runs of `rank.count` equal pieces, and a rank holds one piece of each.
/// There is one run for a plain block, and there are more after a reshape has merged two axes.
struct Cut {
  /// The digit of a position on an axis of this size.
  Digit within(int64_t size) const { return {size / (runs * rank.count), rank.count}; }
  /// Whether the two cut different things, whichever digits of the rank they go by.
  bool is_apart(const Cut& other) const {
    return axis != other.axis || Digit{runs, rank.count}.is_apart({other.runs, other.rank.count});
  }
  bool operator==(const Cut&) const = default;

  int64_t axis;
  int64_t runs;
  Digit rank;
};
/// In the order of their digits of the rank.
using Cuts = SmallVector<Cut, 4>;

Digits digits_of(const Cuts& cuts);
/// How many ranks differ in these digits alone.
int64_t group_size(const Digits& digits);
Shape slice_shape(Shape whole, const Cuts& cuts);

/// Adds `cut`, of an axis of `size`, unless that does not divide or the cut clashes with another.
bool try_add(Cuts& cuts, const Cut& cut, int64_t size);
Cuts without(const Cuts& cuts, const Cuts& others);

/// A view of a vector that is cut, as a rank sees it.
struct SeenView {
  /// `flat` cuts the `count` elements of the storage of `view`.
  SeenView(const Tensor& view, int64_t count, const Cuts& flat);

  /// Those of `flat` that follow no axis of the view. If there are any, the rest means nothing.
  Cuts misfits;
  Cuts cuts;
  /// Within the rank's slice of the vector.
  detail::Layout local;
};

/// The inverse: the cuts of the storage that give `view` these, as far as there are any.
Cuts flat_cuts(const Tensor& view, int64_t count, const Cuts& cuts);

}  // namespace sporeling::sharding
