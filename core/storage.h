#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "sporeling/core/device.h"
#include "sporeling/core/locks.h"
#include "sporeling/core/ref.h"

namespace sporeling::detail {

class Snapshot;
struct Arrangement;

/// A block of memory on a device, shared by the tensors that view it.
struct Storage {
  static Ref<Storage> allocate(Device& device, size_t bytes);
  /// Host memory that belongs to someone else, and stays valid while `owner` lives.
  static Ref<Storage> borrow(void* data, size_t bytes, std::shared_ptr<void> owner);
  static void destroy(Storage* storage) noexcept;
  /// Returns a `birth` that later storages reach, and no earlier one has.
  static uint64_t begin_era();

  /// Whether code outside Sporeling may write here, unseen by `version`.
  bool is_exposed() const { return is_borrowed || loans > 0; }

  std::atomic<int32_t> references = 1;
  /// Live NumPy arrays and the like that share this memory.
  std::atomic<int32_t> loans = 0;
  /// Counts writes, and ended loans.
  std::atomic<uint64_t> version = 0;
  uint64_t birth = 0;
  void* data = nullptr;
  size_t bytes = 0;
  Device* device = nullptr;
  /// Let go of when this ends.
  std::shared_ptr<void> owner;
  bool is_borrowed = false;
  bool from_device_allocator = false;
  /// Whether a graph has cast these values to float32 itself, so that `Autocast` ends with them.
  bool stays_wide = false;
  /// Whether a kernel has written here, so that the values did not all come from the host.
  bool computed = false;

  /// Guards the members below.
  SpinLock lock;
  /// The list of snapshots that still read this memory.
  Snapshot* snapshots = nullptr;
  /// What the device has derived from the contents, such as packed weights.
  std::shared_ptr<void> derived;
  /// See core/arrangement.h.
  std::unique_ptr<Arrangement> arrangement;
  Storage* twin_of = nullptr;
};

/// While it is a thread's `Mode::placement`, it sees that thread's large new storages on the CPU.
class Placement {
 public:
  static constexpr size_t kFewestBytes = 16 << 10;

  virtual ~Placement() = default;
  /// May give it an `owner`, and with that its `data`. Without data it gets the device's.
  virtual void place(Storage& storage) = 0;
};

}  // namespace sporeling::detail
