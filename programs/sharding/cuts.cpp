#include "sporeling/programs/sharding/cuts.h"

namespace sporeling::sharding {
namespace {

/// The axis of `view` whose position alone decides `digit` of an element's address, or -1.
int64_t axis_of(const Tensor& view, const Digit& digit) {
  const int64_t period = digit.stride * digit.count;
  int64_t found = -1;
  int64_t reach = view.offset() % period;
  for (int64_t axis = 0; axis < view.rank(); ++axis) {
    const int64_t stride = view.strides()[axis];
    if (stride % period == 0) continue;
    if (found < 0 && digit.stride % stride == 0 && view.size(axis) * stride % period == 0) {
      found = axis;
      reach += digit.stride - stride;
    } else {
      reach += (view.size(axis) - 1) * stride;
    }
  }
  // Otherwise the lower digits could carry into this one.
  return reach < digit.stride ? found : -1;
}

}  // namespace

Digits digits_of(const Cuts& cuts) {
  Digits digits;
  for (const Cut& cut : cuts) digits.push_back(cut.rank);
  return digits;
}

int64_t group_size(const Digits& digits) {
  int64_t size = 1;
  for (const Digit& digit : digits) size *= digit.count;
  return size;
}

Shape slice_shape(Shape whole, const Cuts& cuts) {
  for (const Cut& cut : cuts) whole[cut.axis] /= cut.rank.count;
  return whole;
}

bool try_add(Cuts& cuts, const Cut& cut, int64_t size) {
  const auto clashes = [&](const Cut& other) {
    return !cut.is_apart(other) || !cut.rank.is_apart(other.rank);
  };
  if (size == 0 || size % (cut.runs * cut.rank.count) != 0 || std::ranges::any_of(cuts, clashes)) {
    return false;
  }
  const auto is_higher = [&](const Cut& other) { return other.rank.stride > cut.rank.stride; };
  cuts.insert(std::ranges::count_if(cuts, is_higher), cut);
  return true;
}

Cuts without(const Cuts& cuts, const Cuts& others) {
  Cuts rest;
  for (const Cut& cut : cuts) {
    if (!others.contains(cut)) rest.push_back(cut);
  }
  return rest;
}

SeenView::SeenView(const Tensor& view, int64_t count, const Cuts& flat)
    : local{view.shape(), view.strides(), view.offset()} {
  // From the highest digit down, as taking one out leaves the lower ones where they are.
  Cuts highest_first = flat;
  std::ranges::sort(highest_first, {}, &Cut::runs);
  for (const Cut& cut : highest_first) {
    const Digit digit = cut.within(count);
    const int64_t period = digit.stride * digit.count;
    const int64_t axis = axis_of(view, digit);
    if (axis < 0) {
      misfits.push_back(cut);
      continue;
    }
    const int64_t size = view.size(axis);
    try_add(cuts, {axis, size * view.strides()[axis] / period, cut.rank}, size);
    local.shape[axis] /= digit.count;
    for (int64_t& stride : local.strides) stride /= stride % period == 0 ? digit.count : 1;
    local.offset = (local.offset / period * digit.stride) + (local.offset % period);
  }
}

Cuts flat_cuts(const Tensor& view, int64_t count, const Cuts& cuts) {
  Cuts flat;
  for (const Cut& cut : cuts) {
    Digit digit = cut.within(view.size(cut.axis));
    digit.stride *= view.strides()[cut.axis];
    const int64_t period = digit.stride * digit.count;
    if (period > 0 && count % period == 0 && axis_of(view, digit) == cut.axis) {
      try_add(flat, {0, count / period, cut.rank}, count);
    }
  }
  return flat;
}

}  // namespace sporeling::sharding
