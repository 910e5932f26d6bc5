#include "sporeling/programs/sharding/block.h"

#include <deque>

#include "sporeling/ops/basics.h"
#include "sporeling/ops/split_device.h"
#include "sporeling/programs/sharding/run.h"

namespace sporeling::sharding {
namespace {

/// Up to this many, every rank draws them all. So the numbers are those of a single process.
constexpr int64_t kMostDrawnWhole = int64_t{1} << 24;

/// `x` without the memory around it, and for the caller alone.
Tensor owned(const Tensor& x) {
  return x.is_sole_owner() && std::cmp_equal(x.nbytes(), x.storage().bytes) ? x : clone(x);
}

Tensor drawn(const op::Random& draw, DType dtype, const Block& block) {
  const bool draws_whole = block.flat.shape[0] <= kMostDrawnWhole;
  const Cuts cuts = draws_whole ? Cuts() : block.flat.cuts;
  RandomStream stream = draw.stream;
  stream.seed += 0x9E3779B97F4A7C15 * static_cast<uint64_t>(position_among(digits_of(cuts)));
  Slices values = {block.flat.shape,
                   random(draw.distribution, slice_shape(block.flat.shape, cuts), draw.a, draw.b,
                          dtype, stream, block.worker),
                   cuts};
  return owned(relaid(std::move(values), block.flat.cuts).local);
}

/// The rank's slice, which is made now if need be.
Tensor& local_of(Block& block) {
  Tensor& local = block.flat.local;
  if (local.defined()) return local;
  const Shape shape = slice_shape(block.flat.shape, block.flat.cuts);
  if (!block.filling) return local = Tensor::empty(shape, *block.dtype, block.worker);
  const auto& [dtype, constant, draw, then] = *block.filling;
  Tensor values = draw ? drawn(*draw, dtype, block)
                       : full(shape, constant.literal_value(), dtype, block.worker);
  for (const auto& step : then) values = step(values);
  block.filling.reset();
  return local = values;
}

Slices as_vector(Block& block) {
  Slices vector = block.flat;
  vector.local = detail::cheap_flatten(local_of(block));
  return vector;
}

class Ranks final : public detail::SplitDevice {
 public:
  Ranks(Device& worker, int64_t count, Cuts flat)
      : SplitDevice(worker), hint{{count}, {}, std::move(flat)} {}

  void* allocate(size_t bytes) override { return new Block{static_cast<int64_t>(bytes), worker()}; }
  void deallocate(void* block, size_t /*bytes*/) noexcept override {
    delete static_cast<Block*>(block);
  }
  void upload(void* address, size_t offset, const void* host, size_t bytes) override {
    const Tensor whole = as_bytes(*static_cast<Block*>(address));
    worker().upload(whole.storage().data, whole.offset() + offset, host, bytes);
  }
  void download(void* host, const void* address, size_t offset, size_t bytes) override {
    const detail::Scoped<detail::Mode> plain(detail::mode(), {});
    const detail::Scoped<std::string_view> reading(job().op, "asnumpy");
    // Reading changes where the values lie, and not what they are.
    Block& block = *const_cast<Block*>(static_cast<const Block*>(address));
    if (!block.dtype) return;
    relay(block, block.flat.cuts);
    const Tensor whole = contiguous(relaid(as_vector(block), {}).local);
    worker().download(host, whole.storage().data,
                      (whole.offset() * item_size(whole.dtype())) + offset, bytes);
  }
  void synchronize() override { worker().synchronize(); }
  void release_idle_memory() override { worker().release_idle_memory(); }
  void run(const detail::OpDef& op, KernelCall& call) override { run_split(op, call); }

  /// Makes the block whole, and reads its bytes as `dtype` from now on.
  static Tensor as_bytes(Block& block, DType dtype = DType::UInt8) {
    const detail::Scoped<detail::Mode> plain(detail::mode(), {});
    if (block.dtype) {
      relay(block, {});
      block.flat.local = detail::reinterpreted(contiguous(as_vector(block).local), dtype);
    }
    block.dtype = dtype;
    block.flat.shape = {block.bytes / item_size(dtype)};
    return local_of(block);
  }

  Slices hint;
};

void take_values_of_first_rank(Block& block) {
  block.awaits_agreement = false;
  if (block.flat.local.defined()) {
    Tensor& local = block.flat.local;
    if (block.flat.cuts.empty()) copy_into(local, job().exchange(Exchange::Broadcast, local, {}));
  } else if (block.filling && block.filling->draw) {
    RandomStream& stream = block.filling->draw->stream;
    const Tensor own = Tensor::from_host(&stream, {2}, DType::Int64, cpu_device());
    to_host(job().exchange(Exchange::Broadcast, own, {}), &stream);
  }
}

SeenView seen(const Tensor& x, const Block& block) {
  return {x, block.flat.shape[0], block.flat.cuts};
}

/// The part of the block's own memory that `x` views. No cut may be a misfit.
Slices own_view(const Tensor& x, Block& block) {
  const SeenView view = seen(x, block);
  Tensor& local = local_of(block);
  if (block.is_all(x) && view.local.shape == local.shape()) {
    return {x.shape(), local, view.cuts, block.flat.pending};
  }
  local = contiguous(local);
  return {x.shape(), view.local.view_of(local), view.cuts, block.flat.pending};
}

/// Sums the block's terms. That, or making the values, gives the chance to cut them for nothing.
void prepare(Block& block, const Tensor& x, const Cuts& wanted) {
  const bool is_made = block.flat.local.defined();
  if (is_made && block.flat.pending.empty()) return;
  Cuts flat = block.flat.cuts;
  for (const Cut& cut : flat_cuts(x, block.flat.shape[0], wanted)) {
    if (!block.is_placed && (!is_made || block.flat.pending.contains(cut.rank))) {
      try_add(flat, cut, block.flat.shape[0]);
    }
  }
  relay(block, flat);
}

}  // namespace

Device& split_device(Device& worker, int64_t count, const Cuts& flat) {
  static auto* const devices = new std::deque<Ranks>;
  if (flat.empty()) count = 0;
  for (Ranks& device : *devices) {
    const Slices& hint = device.hint;
    if (&device.worker() == &worker && hint.shape[0] == count && hint.cuts == flat) return device;
  }
  return devices->emplace_back(worker, count, flat);
}

Block* block_behind(const Tensor& x) {
  if (x.device().kind() != DeviceKind::Split || x.numel() == 0) return nullptr;
  auto& block = *static_cast<Block*>(x.storage().data);
  if (!block.dtype) {
    block.dtype = x.dtype();
    block.flat.shape = {block.bytes / item_size(x.dtype())};
    const Slices& hint = static_cast<Ranks&>(x.device()).hint;
    if (hint.shape == block.flat.shape) block.flat.cuts = hint.cuts;
  }
  return &block;
}

Block* use_block(const Tensor& x) {
  Block* block = block_behind(x);
  if (block == nullptr) return nullptr;
  block->is_idle = false;
  if (block->awaits_agreement) take_values_of_first_rank(*block);
  if (block->dtype != x.dtype()) Ranks::as_bytes(*block, x.dtype());
  return block;
}

Tensor in_block(const Slices& slices) {
  Tensor x = Tensor::empty(slices.shape, slices.local.dtype(), split_device(slices.local.device()));
  if (Block* block = block_behind(x)) {
    block->flat = {{x.numel()}, slices.local, flat_cuts(x, x.numel(), slices.cuts), slices.pending};
  }
  return x;
}

Tensor as_tensor(const Slices& slices) {
  return slices.cuts.empty() && slices.pending.empty() ? slices.local : in_block(slices);
}

void relay(Block& block, const Cuts& flat) {
  if (!block.flat.local.defined()) {
    block.flat.cuts = flat;
  } else if (flat != block.flat.cuts) {
    block.flat = relaid(as_vector(block), flat);
    block.flat.local = owned(block.flat.local);
  } else {
    block.flat = relaid(block.flat, flat);
  }
}

Cuts cuts_of(const Tensor& x) {
  const Block* block = use_block(x);
  return block != nullptr && !block->flat.cuts.empty() ? seen(x, *block).cuts : Cuts();
}

Slices read(const Tensor& x, const Cuts& cuts, const Digits& pending) {
  Slices found = {x.shape(), x};
  if (Block* block = use_block(x)) {
    const Cuts misfits = seen(x, *block).misfits;
    // A weight stays as it was placed. Others are gathered for good, as a loop may read each row.
    std::optional<Block> copy;
    if (!misfits.empty() && block->is_placed) {
      local_of(*block);
      block = &copy.emplace(*block);
    }
    if (!misfits.empty()) relay(*block, without(block->flat.cuts, misfits));
    if (!pending.empty() && block->flat.pending == pending && seen(x, *block).cuts == cuts) {
      return own_view(x, *block);
    }
    prepare(*block, x, cuts);
    found = own_view(x, *block);
  } else if (x.device().kind() == DeviceKind::Split) {
    found.local = Tensor::empty(x.shape(), x.dtype(), x.device().worker());
  }
  found = relaid(std::move(found), cuts);
  if (position_among(pending) != 0) found.local = zeros_like(found.local);
  found.pending = pending;
  return found;
}

void write(const Tensor& x, const Slices& value) {
  const auto copy_to = [&](const Slices& place) {
    const Tensor from = value.local.is_literal() ? value.local : relaid(value, place.cuts).local;
    const bool is_there = from.data() == place.local.data() &&
                          from.shape() == place.local.shape() &&
                          from.strides() == place.local.strides();
    if (!is_there) copy_into(place.local, from);
  };
  Block* block = use_block(x);
  if (block == nullptr) return copy_to({x.shape(), x});
  // A weight holds no terms, so that it can be released without an exchange.
  const bool follows = !block->is_placed && (block->weight == 0 || value.pending.empty());
  if (block->is_all(x) && follows && !value.local.is_literal()) {
    const Cuts flat = flat_cuts(x, x.numel(), value.cuts);
    if (!block->flat.local.defined() || flat != block->flat.cuts || !value.pending.empty() ||
        !block->flat.pending.empty()) {
      block->flat = {{x.numel()}, owned(cast(value.local, x.dtype())), flat, value.pending};
      block->filling.reset();
      return;
    }
  }
  prepare(*block, x, value.cuts);
  const Cuts before = block->flat.cuts;
  relay(*block, without(before, seen(x, *block).misfits));
  copy_to(own_view(x, *block));
  if (block->is_placed) relay(*block, before);
}

}  // namespace sporeling::sharding
