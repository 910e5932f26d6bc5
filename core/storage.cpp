#include "sporeling/core/storage.h"

#include <new>

#include "sporeling/core/arrangement.h"
#include "sporeling/core/mode.h"

namespace sporeling::detail {
namespace {

// Small host data follows its header in one allocation, within malloc's per-thread cache.
constexpr size_t kInlineBytes = 512;
constexpr size_t kHeaderBytes = (sizeof(Storage) + 15) / 16 * 16;

constinit std::atomic<uint64_t> era = 0;

Ref<Storage> create(Device& device, size_t bytes, size_t inline_bytes) {
  auto* memory = static_cast<std::byte*>(::operator new(kHeaderBytes + inline_bytes));
  Ref<Storage> storage(new (memory) Storage);
  storage->data = memory + kHeaderBytes;
  storage->birth = era.load(std::memory_order_relaxed);
  storage->bytes = bytes;
  storage->device = &device;
  return storage;
}

}  // namespace

Ref<Storage> Storage::allocate(Device& device, size_t bytes) {
  if (bytes == 0 || (device.is_cpu() && bytes <= kInlineBytes)) return create(device, bytes, bytes);
  Ref<Storage> storage = create(device, bytes, 0);
  storage->data = nullptr;
  // What a piece of a parallel loop asks for varies with the timing.
  if (bytes >= Placement::kFewestBytes && device.is_cpu() && mode().placement != nullptr &&
      !mode().in_parallel) {
    mode().placement->place(*storage);
    if (storage->data != nullptr) return storage;
  }
  storage->data = device.allocate(bytes);
  storage->from_device_allocator = true;
  return storage;
}

Ref<Storage> Storage::borrow(void* data, size_t bytes, std::shared_ptr<void> owner) {
  Ref<Storage> storage = create(cpu_device(), bytes, 0);
  storage->data = data;
  storage->owner = std::move(owner);
  storage->is_borrowed = true;
  return storage;
}

uint64_t Storage::begin_era() { return ++era; }

void Storage::destroy(Storage* storage) noexcept {
  if (storage->from_device_allocator) storage->device->deallocate(storage->data, storage->bytes);
  storage->~Storage();
  ::operator delete(storage);
}

}  // namespace sporeling::detail
