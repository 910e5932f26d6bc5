#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "sporeling/core/device_report.h"
#include "sporeling/devices/cpu/machinery/control_groups.h"
#include "sporeling/devices/cpu/machinery/kernels.h"
#include "sporeling/devices/cpu/machinery/sanitized.h"
#include "sporeling/devices/cpu/simd/machinery/isa.h"
#include "sporeling/ops/copy.h"

namespace sporeling::cpu {
namespace {

constexpr size_t kIdleLimit = size_t{400} << 20;
// Larger blocks bypass malloc, where a small neighbour could keep them from the system.
constexpr size_t kMappedBytes = size_t{128} << 10;
constexpr size_t kHugePageBytes = size_t{2} << 20;

constinit std::atomic<size_t> mapped_bytes = 0;

/// The memory that the machine and the control group leave to this process, with swap.
size_t usable_bytes() {
  struct sysinfo machine = {};
  if (sysinfo(&machine) != 0) return SIZE_MAX;
  const GroupLimits group = read_group_limits();
  const uint64_t memory = std::min(machine.totalram * machine.mem_unit, group.memory);
  const uint64_t swap = std::min(machine.totalswap * machine.mem_unit, group.swap);
  return std::min(memory + swap, group.memory_and_swap);
}

void* acquire(size_t bytes) {
  if (bytes < kMappedBytes) return std::aligned_alloc(64, bytes);
  // Linux would promise the memory, and kill the process when it is touched.
  static const size_t kUsableBytes = usable_bytes();
  if (mapped_bytes + bytes > kUsableBytes) return nullptr;
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  mapped_bytes += bytes;
  if (bytes >= 2 * kHugePageBytes) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void release(void* block, size_t bytes) {
  if (bytes < kMappedBytes) {
    std::free(block);
  } else {
    munmap(block, bytes);
    mapped_bytes -= bytes;
  }
}

void* allocate_exactly(size_t bytes) {
  void* block = nullptr;
  return posix_memalign(&block, 64, bytes) == 0 ? block : nullptr;
}

class CpuDevice final : public Device, public DeviceReport {
 public:
  CpuDevice() : Device(DeviceKind::Cpu, "CPU") {}

  void* allocate(size_t bytes) override {
    void* block = kSanitized ? allocate_exactly(bytes) : allocator_.allocate(bytes);
    if (block == nullptr) fail<MemoryError>("CPU", "there is no room for ", bytes, " more bytes");
    return block;
  }
  void deallocate(void* block, size_t bytes) noexcept override {
    kSanitized ? std::free(block) : allocator_.deallocate(block, bytes);
  }
  // On one thread, so that a data loader never takes the pool from the model.
  void upload(void* block, size_t offset, const void* host, size_t bytes) override {
    std::memcpy(static_cast<std::byte*>(block) + offset, host, bytes);
  }
  void download(void* host, const void* block, size_t offset, size_t bytes) override {
    std::memcpy(host, static_cast<const std::byte*>(block) + offset, bytes);
  }
  void synchronize() override {}
  void release_idle_memory() override { allocator_.trim(0); }
  detail::CachingAllocator& allocator() override { return allocator_; }

 private:
  detail::CachingAllocator allocator_{acquire, release, kIdleLimit};
};

Device* create_device() {
  active_isa();
  Kernels::register_all();
  return new CpuDevice;
}

}  // namespace

Device& open_device(int /*index*/) {
  static Device* const device = create_device();
  return *device;
}

Tensor arranged(const Tensor& x, const Dims& order, DType dtype) {
  if (x.dtype() == dtype &&
      same_strides(x.shape(), x.strides(), strides_in_order(x.shape(), order))) {
    return x;
  }
  Tensor result = Tensor::empty_in_order(x.shape(), order, dtype, x.device());
  copy_into(result, x);
  return result;
}

}  // namespace sporeling::cpu
