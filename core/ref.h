#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace sporeling::detail {

/// A shared pointer whose count lives in the object, as `std::atomic<int32_t> references`.
template <class T>
class Ref {
 public:
  Ref() = default;
  /// Adopts a new object, whose count starts at one.
  explicit Ref(T* object) : object_(object) {}
  /// One more owner of an object that has some.
  static Ref share(T* object) {
    object->references.fetch_add(1, std::memory_order_relaxed);
    return Ref(object);
  }
  Ref(const Ref& other) : object_(other.object_) {
    if (object_) object_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ && (unique() || object_->references.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      T::destroy(object_);
    }
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  bool unique() const { return object_->references.load(std::memory_order_acquire) == 1; }

 private:
  T* object_ = nullptr;
};

}  // namespace sporeling::detail
