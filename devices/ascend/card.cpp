#include "sporeling/devices/ascend/card.h"

#include "sporeling/core/mode.h"
#include "sporeling/devices/ascend/operators.h"

namespace sporeling::ascend {
namespace {

constexpr size_t kCopyAlignment = 64;
constexpr size_t kMaxConstants = 512;
constexpr int64_t kMaxUnchecked = 16384;

constinit std::atomic<const char*> service_problem = nullptr;

/// Kernels touch whole runs of 32 bytes, and one more.
size_t padded(size_t bytes) { return ((bytes + 31) / 32 * 32) + 32; }

/// Lets other threads use the interpreter during `work`, unless a kernel has decided that already.
void blocking(std::function<void()> work) {
  if (detail::mode().in_kernel) return work();
  detail::host_hooks.run_unlocked([](void* task) { (*static_cast<decltype(work)*>(task))(); },
                                  &work);
}

}  // namespace

const char* Card::out_of_service() { return service_problem; }

void Card::take_out_of_service(const char* reason) { service_problem = reason; }

void Card::require_in_service() {
  if (const char* reason = out_of_service()) fail<Error>("Ascend", "no card can be used: ", reason);
}

Card::Card(int index)
    : Device(DeviceKind::Ascend, join_text("Ascend:", index)),
      index_(index),
      memory_(
          [](void** block, size_t bytes) {
            return acl::allocate_unpadded(block, bytes, acl::PagePolicy::HugeFirst);
          },
          [this](void* block) { free_block(block); }, SIZE_MAX) {
  acl::set_device.checked(index);
  try {
    acl::get_context.checked(&context_);
    // It holds for streams made afterwards. The other mode turns infinities into large numbers.
    acl::set_overflow_mode.checked(acl::OverflowMode::InfNan);
    acl::create_stream.checked(&stream_);
  } catch (const Error&) {
    acl::reset_device(index);
    throw;
  }
}

Card::Lock Card::enter() {
  require_in_service();
  Lock lock(mutex_);
  if (closed_) fail<Error>(name(), "the card has been closed");
  // Every time, since another card or library may have changed this thread's context.
  acl::set_context.checked(context_);
  if (const bool wanted = deterministic; wanted != is_deterministic_) {
    acl::set_option.checked(acl::Option::Deterministic, wanted ? 1 : 0);
    is_deterministic_ = wanted;
  }
  return lock;
}

void* Card::allocate(size_t bytes) {
  const Lock lock = enter();
  void* block = memory_.allocate(padded(bytes));
  if (block == nullptr) {
    fail<MemoryError>(acl::current_op.empty() ? name() : acl::current_op, name(),
                      " is out of memory: it has no room for ", bytes, " bytes beside the ",
                      memory_.reserved_bytes(), " that tensors hold");
  }
  return block;
}

void Card::deallocate(void* block, size_t bytes) noexcept {
  if (out_of_service() == nullptr) memory_.deallocate(block, padded(bytes));
}

void Card::free_block(void* block) {
  // ACL frees at once, whatever queued work still needs.
  wait();
  acl::free_device.checked(block);
}

void Card::upload(void* block, size_t offset, const void* host, size_t bytes) {
  if (offset % kCopyAlignment != 0) return upload_unaligned(block, offset, host, bytes);
  const Lock lock = enter();
  for (size_t done = 0; done < bytes; done += Staging::kMaxCopyBytes) {
    if (staging_.is_full()) wait();
    staging_.upload(static_cast<std::byte*>(block) + offset + done,
                    static_cast<const std::byte*>(host) + done,
                    std::min(bytes - done, Staging::kMaxCopyBytes), stream_);
  }
}

void Card::upload_unaligned(void* block, size_t offset, const void* host, size_t bytes) {
  const auto count = static_cast<int64_t>(bytes);
  // An empty tensor owns no block, so it can stand for this one without freeing it.
  const Tensor whole = Tensor::empty({0}, DType::UInt8, *this);
  whole.storage().data = block;
  whole.storage().bytes = offset + bytes;
  aclnn::inplace_copy(whole.alias({count}, {1}, static_cast<int64_t>(offset)),
                      Tensor::from_host(host, {count}, DType::UInt8, *this));
}

void Card::download(void* host, const void* block, size_t offset, size_t bytes) {
  blocking([&] {
    const Lock lock = enter();
    drain();
    acl::copy.checked(host, bytes, static_cast<const std::byte*>(block) + offset, bytes,
                      acl::CopyKind::DeviceToHost);
  });
}

void Card::synchronize() {
  blocking([&] { drain(); });
}

std::string Card::chip_name() const {
  const char* name = acl::get_chip_name();
  return name != nullptr ? name : "";
}

void Card::release_idle_memory() {
  const Lock lock = enter();
  constants_.clear();
  causal_mask_ = {};
  memory_.release_idle();
  staging_.release_idle();
}

Tensor Card::constant(Scalar value, DType dtype) {
  uint64_t bits = 0;
  value.store(&bits, dtype);
  const Lock lock = enter();
  if (const auto found = constants_.find({dtype, bits}); found != constants_.end()) {
    return found->second;
  }
  if (constants_.size() == kMaxConstants) constants_.clear();
  const Tensor result = Tensor::empty({}, dtype, *this);
  aclnn::inplace_fill_scalar(result, Number{value, dtype});
  return constants_[{dtype, bits}] = result;
}

Tensor Card::causal_mask() {
  constexpr int64_t kSide = 2048;
  const Lock lock = enter();
  if (causal_mask_.defined()) return causal_mask_;
  const Tensor mask = Tensor::empty({kSide, kSide}, DType::Bool, *this);
  aclnn::triu(constant(true, DType::Bool).alias(mask.shape(), {0, 0}, 0), int64_t{1}, mask);
  return causal_mask_ = mask;
}

void Card::check_later(const Tensor& positions, const IndexRange& range) {
  const Lock lock = enter();
  if (!extremes_.defined()) extremes_ = Tensor::empty({kMaxUnchecked, 2}, DType::Int64, *this);
  if (std::ssize(unchecked_) == kMaxUnchecked) drain();
  const Shape single(std::max<int64_t>(positions.rank(), 1), 1);
  const Dims axes = all_axes(std::ssize(single));
  const int64_t row = 2 * std::ssize(unchecked_);
  aclnn::amin(positions, axes, true, extremes_.alias(single, single, row));
  aclnn::amax(positions, axes, true, extremes_.alias(single, single, row + 1));
  unchecked_.push_back(range);
}

void Card::wait() noexcept {
  try {
    const acl::Status status = acl::synchronize_stream(stream_);
    if (status != acl::kSuccess) {
      fail<Error>(name(), "work that was queued earlier failed with ACL error ", status, ": ",
                  acl::take_message());
    }
    staging_.reclaim_all();
  } catch (...) {
    if (!fault_) fault_ = std::current_exception();
  }
}

void Card::drain() {
  const Lock lock = enter();
  wait();
  const std::vector<IndexRange> ranges = std::exchange(unchecked_, {});
  if (fault_) std::rethrow_exception(std::exchange(fault_, nullptr));
  if (ranges.empty()) return;

  std::vector<int64_t> extremes(2 * ranges.size());
  const size_t bytes = extremes.size() * sizeof(int64_t);
  acl::copy.checked(extremes.data(), bytes, extremes_.data(), bytes, acl::CopyKind::DeviceToHost);
  for (size_t i = 0; i < extremes.size(); ++i) {
    const auto& [op, axis, lowest, size] = ranges[i / 2];
    if (extremes[i] >= lowest && extremes[i] < size) continue;
    fail<IndexError>(op, "an index must be in [", lowest, ", ", size, ") for axis ", axis,
                     " of size ", size, ", but got ", extremes[i], ". The call was queued on ",
                     name(), " before this read");
  }
}

void Card::finish_uploads() noexcept {
  const Lock lock(mutex_);
  if (!staging_.is_idle() && acl::set_context(context_) == acl::kSuccess) wait();
}

void Card::close() {
  const Lock lock = enter();
  closed_ = true;
  wait();
  staging_.close();
  memory_.release_all();
  acl::destroy_stream.checked(stream_);
  acl::reset_device.checked(index_);
}

}  // namespace sporeling::ascend
