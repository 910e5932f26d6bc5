#include "sporeling/devices/cpu/packed_weights.h"

#include <mutex>
#include <vector>

namespace sporeling::cpu {
namespace {

constexpr size_t kEntriesPerStorage = 8;

struct Entry {
  bool matches(const Tensor& weight, const PackedFormat& wanted) const {
    return offset == weight.offset() && dtype == weight.dtype() && shape == weight.shape() &&
           strides == weight.strides() && format == wanted;
  }

  int64_t offset;
  DType dtype;
  Shape shape;
  Dims strides;
  PackedFormat format;
  Tensor packed;
};

/// What `Storage::derived` holds on the CPU.
struct Packings {
  uint64_t version = 0;
  std::vector<Entry> entries;
};

Packings& packings_of(detail::Storage& storage) {
  if (!storage.derived) storage.derived = std::make_shared<Packings>();
  return *static_cast<Packings*>(storage.derived.get());
}

}  // namespace

Tensor packed_if_reused(const Tensor& weight, const PackedFormat& format,
                        const std::function<Tensor()>& pack) {
  detail::Storage& storage = weight.storage();
  if (storage.is_exposed()) return {};
  const uint64_t version = storage.version;
  const auto find = [&](Packings& packings) {
    return std::ranges::find_if(packings.entries,
                                [&](const Entry& entry) { return entry.matches(weight, format); });
  };
  {
    // Freed after the lock is released, since freeing takes the allocator's.
    std::vector<Entry> stale;
    const std::scoped_lock lock(storage.lock);
    Packings& packings = packings_of(storage);
    if (std::exchange(packings.version, version) != version) stale.swap(packings.entries);
    const auto entry = find(packings);
    if (entry == packings.entries.end()) {
      if (packings.entries.size() == kEntriesPerStorage) stale.swap(packings.entries);
      packings.entries.push_back(
          {weight.offset(), weight.dtype(), weight.shape(), weight.strides(), format, {}});
      return {};
    }
    if (entry->packed.defined()) return entry->packed;
  }
  Tensor packed = pack();
  const std::scoped_lock lock(storage.lock);
  Packings& packings = packings_of(storage);
  const auto entry = find(packings);
  if (packings.version == version && entry != packings.entries.end() && !entry->packed.defined()) {
    entry->packed = packed;
  }
  return packed;
}

}  // namespace sporeling::cpu
