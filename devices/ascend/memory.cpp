#include "sporeling/devices/ascend/memory.h"

#include <cstring>
#include <utility>

#include "sporeling/core/error.h"

namespace sporeling::ascend {
namespace {

constexpr size_t kMaxPinnedBytes = size_t{256} << 20;
// A card has a limited number of events.
constexpr size_t kMaxPendingCopies = 4096;

}  // namespace

Pool::Pool(std::function<acl::Status(void**, size_t)> allocate, std::function<void(void*)> free,
           size_t idle_limit)
    : free_(std::move(free)),
      cache_(*new detail::CachingAllocator(
          [this, allocate = std::move(allocate)](size_t bytes) -> void* {
            void* block = nullptr;
            const acl::Status status = allocate(&block, bytes);
            if (status == acl::kOutOfMemory || status == acl::kBadAlloc) {
              acl::take_message();
              return nullptr;
            }
            acl::check(acl::Symbol("an allocation"), status);
            blocks_.insert(block);
            reserved_bytes_ += bytes;
            return block;
          },
          [this](void* block, size_t bytes) {
            blocks_.erase(block);
            reserved_bytes_ -= bytes;
            free_(block);
          },
          idle_limit)) {}

void Pool::release_all() {
  for (void* block : std::exchange(blocks_, {})) free_(block);
}

Staging::Staging()
    : buffers_([](void** block, size_t bytes) { return acl::allocate_pinned(block, bytes); },
               [](void* block) { acl::free_pinned.checked(block); }, kMaxPinnedBytes) {}

void Staging::upload(void* destination, const void* host, size_t bytes, acl::Stream stream) {
  while (!pending_.empty() && oldest_has_run()) reclaim_oldest();
  if (spare_events_.empty()) {
    acl::Event event = nullptr;
    acl::create_event.checked(&event, acl::kEventTracksProgress);
    spare_events_.push_back(event);
  }
  void* buffer = buffers_.allocate(bytes);
  if (buffer == nullptr) fail<MemoryError>("Ascend", "the host cannot pin ", bytes, " more bytes");
  std::memcpy(buffer, host, bytes);
  try {
    acl::copy_async.checked(destination, bytes, buffer, bytes, acl::CopyKind::HostToDevice, stream);
    acl::record_event.checked(spare_events_.back(), stream);
  } catch (const Error&) {
    // The copy may be queued, and no event will tell when it has run.
    pending_.push_back({buffer, bytes, nullptr});
    pending_bytes_ += bytes;
    throw;
  }
  pending_.push_back({buffer, bytes, spare_events_.back()});
  pending_bytes_ += bytes;
  spare_events_.pop_back();
}

bool Staging::is_full() const {
  return pending_bytes_ >= kMaxPinnedBytes || pending_.size() >= kMaxPendingCopies;
}

bool Staging::oldest_has_run() const {
  acl::EventStatus status = acl::EventStatus::NotReady;
  if (acl::Event done = pending_.front().done) acl::query_event.checked(done, &status);
  return status == acl::EventStatus::Complete;
}

void Staging::reclaim_oldest() {
  const Copy copy = pending_.front();
  pending_.pop_front();
  pending_bytes_ -= copy.bytes;
  if (copy.done != nullptr) spare_events_.push_back(copy.done);
  buffers_.deallocate(copy.buffer, copy.bytes);
}

void Staging::reclaim_all() {
  while (!pending_.empty()) reclaim_oldest();
}

void Staging::close() {
  reclaim_all();
  buffers_.release_all();
  for (acl::Event event : std::exchange(spare_events_, {})) acl::destroy_event.checked(event);
}

}  // namespace sporeling::ascend
