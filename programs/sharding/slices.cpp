#include "sporeling/programs/sharding/slices.h"

#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling::sharding {
namespace {

using detail::cheap_reshape;

/// A view of `x`, a slice by `kept`, with an axis in front for each of the further cuts `moving`.
/// What follows those is in the order of the smaller slice.
Tensor by_member(const Tensor& x, const Cuts& kept, const Cuts& moving) {
  Cuts outermost_first = moving;
  std::ranges::sort(outermost_first, {}, &Cut::runs);
  Shape shape;
  Dims order(moving.size());
  const auto add_plain = [&](int64_t size) {
    if (size == 1) return;
    order.push_back(std::ssize(shape));
    shape.push_back(size);
  };
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    int64_t pieces = 1;
    for (const Cut& cut : outermost_first) {
      if (cut.axis != axis) continue;
      int64_t runs = cut.runs;
      for (const Cut& other : kept) {
        if (other.axis == axis && other.runs < cut.runs) runs /= other.rank.count;
      }
      add_plain(runs / pieces);
      order[std::ranges::find(moving, cut) - moving.begin()] = std::ssize(shape);
      shape.push_back(cut.rank.count);
      pieces = runs * cut.rank.count;
    }
    add_plain(x.size(axis) / pieces);
  }
  return permute(cheap_reshape(x, shape), order);
}

/// A row for each member, with what the further cuts would give it.
Tensor as_rows(const Slices& x, const Cuts& further) {
  return cheap_reshape(by_member(x.local, x.cuts, further), {group_size(digits_of(further)), -1});
}

/// The inverse: the slice by `kept`, from the members' slices by `kept` and `leaving`.
Tensor from_rows(const Tensor& rows, const Shape& shape, const Cuts& kept, const Cuts& leaving) {
  Tensor result = Tensor::empty(slice_shape(shape, kept), rows.dtype(), rows.device());
  const Tensor places = by_member(result, kept, leaving);
  if (places.is_contiguous()) return cheap_reshape(rows, result.shape());
  copy_into(places, cheap_reshape(rows, places.shape()));
  return result;
}

void sum_terms(Slices& x, const Cuts& wanted) {
  Cuts further;
  Cuts all = x.cuts;
  for (const Cut& cut : wanted) {
    if (x.pending.contains(cut.rank) && try_add(all, cut, x.shape[cut.axis]))
      further.push_back(cut);
  }
  if (!further.empty()) {
    x.local =
        cheap_reshape(job().exchange(Exchange::SumScatter, as_rows(x, further), digits_of(further)),
                      slice_shape(x.shape, all));
    x.cuts = all;
  }
  Digits rest;
  for (const Digit& digit : x.pending) {
    if (!digits_of(further).contains(digit)) rest.push_back(digit);
  }
  if (!rest.empty()) x.local = job().exchange(Exchange::Sum, x.local, rest);
  x.pending.clear();
}

}  // namespace

Job& job() {
  static auto* const instance = new Job;
  return *instance;
}

int64_t position_among(const Digits& digits) {
  int64_t position = 0;
  for (const Digit& digit : digits) position = (position * digit.count) + digit.of(job().rank);
  return position;
}

Slices relaid(Slices x, const Cuts& cuts) {
  if (!x.pending.empty()) sum_terms(x, cuts);
  if (x.cuts == cuts) return x;
  const Cuts leaving = without(x.cuts, cuts);
  const Cuts kept = without(x.cuts, leaving);
  const Cuts arriving = without(cuts, kept);
  const auto is_free = [&](const Cut& cut) {
    return std::ranges::all_of(leaving, [&](const Cut& other) { return cut.is_apart(other); });
  };
  if (digits_of(leaving) == digits_of(arriving) && std::ranges::all_of(arriving, is_free)) {
    const Tensor rows = job().exchange(Exchange::Swap, as_rows(x, arriving), digits_of(leaving));
    return {x.shape, from_rows(rows, x.shape, cuts, leaving), cuts};
  }
  if (!leaving.empty()) {
    const Tensor rows = job().exchange(Exchange::Gather, x.local, digits_of(leaving));
    x.local = from_rows(rows, x.shape, kept, leaving);
  }
  if (!arriving.empty()) {
    x.local = by_member(x.local, kept, arriving);
    for (const Cut& cut : arriving) x.local = select(x.local, 0, cut.rank.of(job().rank));
    x.local = cheap_reshape(x.local, slice_shape(x.shape, cuts));
  }
  return {x.shape, x.local, cuts};
}

}  // namespace sporeling::sharding
