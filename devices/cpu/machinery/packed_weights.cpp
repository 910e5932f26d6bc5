#include "sporeling/devices/cpu/machinery/packed_weights.h"

#include <mutex>
#include <vector>

namespace sporeling::cpu {
namespace {

constexpr size_t kEntriesPerStorage = 8;

/// What `Storage::derived` holds on the CPU: all that was made from one version of the contents.
struct Packings {
  struct Entry {
    Dims key;
    Tensor packed;
  };

  explicit Packings(uint64_t contents) : version(contents) {}

  /// Null if the key is new, which it then is no longer. Needs the lock.
  Entry* find_or_add(const Dims& key) {
    const auto found = std::ranges::find(entries, key, &Entry::key);
    if (found != entries.end()) return &*found;
    // Once full it stays so: views that took turns at evicting each other would all lose.
    if (entries.size() < kEntriesPerStorage) entries.push_back({key});
    return nullptr;
  }

  const uint64_t version;
  detail::SpinLock lock;
  std::vector<Entry> entries;
};

std::shared_ptr<Packings> current_packings(detail::Storage& storage) {
  // Freed after the lock is released, since freeing takes the allocator's.
  std::shared_ptr<void> stale;
  const std::scoped_lock lock(storage.lock);
  const uint64_t version = storage.version;
  if (!storage.derived || static_cast<Packings*>(storage.derived.get())->version != version) {
    stale = std::exchange(storage.derived, std::make_shared<Packings>(version));
  }
  return std::static_pointer_cast<Packings>(storage.derived);
}

Dims key_of(const Tensor& view, const PackedFormat& format) {
  Dims key = {view.offset(), static_cast<int64_t>(view.dtype()), view.rank()};
  for (const Dims* part : {&view.shape(), &view.strides(), &format}) {
    key.append(part->begin(), part->end());
  }
  return key;
}

}  // namespace

bool is_reused(const Tensor& weight, const PackedFormat& format) {
  if (weight.storage().is_exposed()) return false;
  const std::shared_ptr<Packings> packings = current_packings(weight.storage());
  const Dims key = key_of(weight, format);
  const std::scoped_lock lock(packings->lock);
  return packings->find_or_add(key) != nullptr;
}

Tensor kept(const Tensor& weight, const PackedFormat& format, const std::function<Tensor()>& pack) {
  const std::shared_ptr<Packings> packings = current_packings(weight.storage());
  const Dims key = key_of(weight, format);
  {
    const std::scoped_lock lock(packings->lock);
    const Packings::Entry* entry = packings->find_or_add(key);
    if (entry != nullptr && entry->packed.defined()) return entry->packed;
  }
  Tensor packed = pack();
  const std::scoped_lock lock(packings->lock);
  Packings::Entry* entry = packings->find_or_add(key);
  if (entry != nullptr && !entry->packed.defined()) entry->packed = packed;
  return packed;
}

}  // namespace sporeling::cpu
