#pragma once

#include <exception>
#include <map>
#include <mutex>

#include "sporeling/core/device_report.h"
#include "sporeling/core/tensor.h"
#include "sporeling/devices/ascend/memory.h"

namespace sporeling::ascend {

/// The positions that an op allows along one axis: from `lowest` up to `size`.
struct IndexRange {
  std::string_view op;
  int64_t axis;
  int64_t lowest;
  int64_t size;
};

/// One card. All its work goes to one stream, so a freed block can serve later work at once.
class Card final : public Device, public DeviceReport {
 public:
  using Lock = std::unique_lock<std::recursive_mutex>;

  explicit Card(int index);
  static Card& of(const Tensor& x) { return static_cast<Card&>(x.device()); }

  void* allocate(size_t bytes) override;
  void deallocate(void* block, size_t bytes) noexcept override;
  void upload(void* block, size_t offset, const void* host, size_t bytes) override;
  void download(void* host, const void* block, size_t offset, size_t bytes) override;
  void synchronize() override;
  void release_idle_memory() override;
  std::string chip_name() const override;
  detail::CachingAllocator& allocator() override { return memory_.cache(); }

  /// Makes the card's context current, and keeps other threads off its stream meanwhile.
  [[nodiscard]] Lock enter();
  acl::Stream stream() const { return stream_; }

  /// A 0-d tensor of `value`, which must not be written to.
  Tensor constant(Scalar value, DType dtype);
  /// True above the diagonal, in the one size that aclnn's attention takes for every length.
  Tensor causal_mask();
  /// Has the next wait throw an IndexError if any of the int64 `positions` is outside `range`.
  void check_later(const Tensor& positions, const IndexRange& range);

  /// Waits for the queued work, and throws what went wrong in it.
  void drain();
  void finish_uploads() noexcept;
  void close();

  /// Whether sums keep one order from run to run, on every card. They are slower if so.
  static inline constinit std::atomic<bool> deterministic = false;

  /// Why no card may be used, or null.
  static const char* out_of_service();
  static void take_out_of_service(const char* reason);
  static void require_in_service();

 private:
  /// Waits for the queued work, and keeps a fault for `drain` to throw.
  void wait() noexcept;
  void free_block(void* block);
  /// Through an aligned copy, since an asynchronous one needs aligned addresses.
  void upload_unaligned(void* block, size_t offset, const void* host, size_t bytes);

  int index_;
  std::recursive_mutex mutex_;
  bool closed_ = false;
  bool is_deterministic_ = false;
  acl::Context context_ = nullptr;
  acl::Stream stream_ = nullptr;
  Pool memory_;
  Staging staging_;
  std::exception_ptr fault_;
  std::map<std::pair<DType, uint64_t>, Tensor> constants_;
  Tensor causal_mask_;
  /// Row `i` of `extremes_` gets the least and the greatest position of `unchecked_[i]`.
  std::vector<IndexRange> unchecked_;
  Tensor extremes_;
};

}  // namespace sporeling::ascend
