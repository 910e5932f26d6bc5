#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace sporeling {

/// Selects a column of the dispatcher. `Custom` is for a device that a program defines itself.
/// `Split` is the ranks of a job as one device, and its column is empty: see ops/split_device.h.
enum class DeviceKind : uint8_t { Cpu, Ascend, Custom, Split };
inline constexpr size_t kDeviceKinds = 4;

/// Memory and ordering on one device. Kernels are registered apart, by `kind`.
///
/// A device may run its work later, but in the order given. So memory that is freed while queued
/// work uses it must stay valid for that work. Devices live until the process ends.
class Device {
 public:
  Device(DeviceKind kind, std::string name) : kind_(kind), name_(std::move(name)) {}
  /// One that leaves its work to `worker`, and goes by that one's name.
  Device(DeviceKind kind, Device& worker) : kind_(kind), name_(worker.name()), worker_(&worker) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  DeviceKind kind() const { return kind_; }
  bool is_cpu() const { return kind_ == DeviceKind::Cpu; }
  /// "CPU", or a kind and an index such as "Ascend:0".
  const std::string& name() const { return name_; }
  /// The device whose kernels run, which is this one as a rule.
  Device& worker() const { return *worker_; }

  /// `bytes` is above zero. Throws MemoryError.
  virtual void* allocate(size_t bytes) = 0;
  virtual void deallocate(void* block, size_t bytes) noexcept = 0;
  /// Queues a copy to `offset` bytes into `block`. The caller may reuse `host` at once.
  virtual void upload(void* block, size_t offset, const void* host, size_t bytes) = 0;
  /// Waits for the work queued so far, then copies.
  virtual void download(void* host, const void* block, size_t offset, size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Hands idle cached memory back to the system.
  virtual void release_idle_memory() {}

 private:
  DeviceKind kind_;
  std::string name_;
  Device* worker_ = this;
};

/// Makes `open(index)` serve the names "<kind>" and "<kind>:<index>". It returns the same device
/// for the same index, or throws an Error that says why there is none. With `has_own_card`, the
/// bare kind names the default device if that is of this kind, and otherwise `open(-1)`.
void register_device(std::string_view kind, Device& (*open)(int index), bool has_own_card = false);

/// The device called `name`, whatever its case. Throws ValueError for an unknown kind.
Device& find_device(std::string_view name);

Device& cpu_device();

/// Where new tensors go: the device that SPORELING_DEVICE names, else the last one set, else CPU.
Device& default_device();
void set_default_device(Device& device);

namespace detail {
/// Defined in devices/, and called before the first device is handed out.
void register_builtin_devices();
}  // namespace detail

}  // namespace sporeling
