#include "sporeling/programs/sharding/placing.h"

#include "sporeling/ops/basics.h"
#include "sporeling/programs/sharding/block.h"

namespace sporeling::sharding {
namespace {

constexpr std::string_view kReshard = "Reshard";

/// For work on slices, which no tape or interpreter follows.
struct Unseen {
  detail::Scoped<detail::Mode> plain{detail::mode(), {}};
  detail::Scoped<std::string_view> serving{job().op, kReshard};
};

Cuts checked(const Shape& shape, const Cuts& given) {
  Cuts cuts;
  for (const Cut& cut : given) {
    const int64_t size = shape[wrap_axis(kReshard, cut.axis, std::ssize(shape))];
    if (cut.axis < 0 || std::min({cut.runs, cut.rank.stride, cut.rank.count - 1}) < 1 ||
        !try_add(cuts, cut, std::max<int64_t>(size, size == 0 ? cut.runs * cut.rank.count : 0))) {
      fail<ValueError>(kReshard, "axis ", cut.axis, " of ", shape, " cannot be cut into ",
                       cut.runs * cut.rank.count, " pieces");
    }
  }
  return element_count(kReshard, shape) > 0 ? cuts : Cuts();
}

Slices part_of_whole(const Tensor& slice, const Cuts& cuts) {
  Shape shape = slice.shape();
  for (const Cut& cut : cuts) shape[wrap_axis(kReshard, cut.axis, slice.rank())] *= cut.rank.count;
  return {shape,
          slice.numel() > 0 ? read(slice, {}).local
                            : Tensor::empty(shape, slice.dtype(), slice.device().worker()),
          checked(shape, cuts)};
}

void prefer_cuts_of(const Tensor& weight, const Block& block) {
  weight.storage().device = &split_device(block.worker, block.flat.shape[0], block.flat.cuts);
}

}  // namespace

Tensor from_slice(const Tensor& slice, const Cuts& cuts) {
  const Unseen unseen;
  return as_tensor(part_of_whole(slice, cuts));
}

Tensor slice_of(const Tensor& x, const Cuts& cuts) {
  const Unseen unseen;
  const Cuts wanted = checked(x.shape(), cuts);
  if (x.numel() == 0)
    return Tensor::empty(slice_shape(x.shape(), cuts), x.dtype(), x.device().worker());
  const bool has_them = cuts_of(x) == wanted;
  const Tensor local = read(x, wanted).local;
  return has_them || wanted.empty() ? local.alias() : detail::row_major_copy(local);
}

Cuts present_cuts(const Tensor& x) {
  const Unseen unseen;
  return cuts_of(x);
}

Tensor reshard(const Tensor& x, const Cuts& cuts) {
  const Cuts wanted = checked(x.shape(), cuts);
  Cuts present;
  Tensor result;
  {
    const Unseen unseen;
    present = cuts_of(x);
    if (present == wanted) return x;
    Slices moved = read(x, wanted);
    // A tape that saves the result would not learn of a write to `x`.
    if (without(present, wanted).empty()) moved.local = clone(moved.local);
    result = as_tensor(moved);
  }
  detail::note_read(x);
  return detail::record(kReshard, x, std::move(result),
                        [present](Backward& b) { return Tensors{reshard(b.grad(), present)}; });
}

Tensor hold_weight(const Tensor& slice, const Cuts& cuts, int64_t name, bool is_placed,
                   bool is_agreed) {
  const Unseen unseen;
  Tensor weight = block_behind(slice) != nullptr ? slice : in_block(part_of_whole(slice, cuts));
  if (Block* block = block_behind(weight)) {
    block->weight = name;
    block->is_placed = is_placed;
    block->awaits_agreement = !is_agreed;
    block->is_idle = true;
    prefer_cuts_of(weight, *block);
  }
  return weight;
}

int64_t weight_behind(const Tensor& x) {
  const Block* block = block_behind(x);
  return block != nullptr && block->is_all(x) ? block->weight : 0;
}

void place_weight(const Tensor& weight, const Cuts& cuts) {
  autograd::Tape* tape = detail::mode().tape;
  const Unseen unseen;
  Block* block = use_block(weight);
  if (block == nullptr) return;
  relay(*block, flat_cuts(weight, weight.numel(), checked(weight.shape(), cuts)));
  block->is_placed = true;
  prefer_cuts_of(weight, *block);
  if (tape != nullptr && tape->variable_of(weight) != autograd::kConstant) {
    tape->variables[tape->variable_of(weight)].device = &weight.device();
  }
}

bool release_weight(const Tensor& weight) {
  Block* block = block_behind(weight);
  if (block == nullptr) return true;
  // From now on the slice is written under another name, so a tape that lives on needs its copy.
  if (weight.storage().snapshots != nullptr) detail::prepare_write(weight);
  block->weight = 0;
  block->awaits_agreement = false;
  return !std::exchange(block->is_idle, false);
}

bool is_unmade(const Tensor& x) {
  const Block* block = block_behind(x);
  return block != nullptr && !block->flat.local.defined() && block->flat.cuts.empty();
}

Tensor as_part(const Tensor& x, const Cuts& cuts) {
  Tensor slice = slice_of(x, cuts);
  if (x.numel() == 0) return slice;
  Tensor part = in_block({slice.shape(), slice});
  block_behind(part)->part_of = {x.shape(), {}, checked(x.shape(), cuts)};
  return part;
}

Tensor from_part(const Tensor& x) {
  const Block* block = block_behind(x);
  if (block == nullptr || !block->part_of) return {};
  const auto& [shape, local, cuts, pending] = *block->part_of;
  return x.shape() == slice_shape(shape, cuts) ? from_slice(x, cuts) : Tensor();
}

}  // namespace sporeling::sharding
