#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <utility>

namespace sporeling {

/// A vector that holds its first `N` elements inline, so that a typical op allocates no list.
template <class T, size_t N>
class SmallVector {
 public:
  using value_type = T;

  // Written out so that value-initialisation does not zero the inline buffer.
  SmallVector() {}  // NOLINT(modernize-use-equals-default)
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  template <class Iterator>
    requires requires(Iterator it) { *it; }
  SmallVector(Iterator first, Iterator last) {
    append(first, last);
  }
  SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
  SmallVector(SmallVector&& other) noexcept { take(other); }
  ~SmallVector() { reset(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      clear();
      append(other.begin(), other.end());
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](size_t i) { return data_[checked(i)]; }
  const T& operator[](size_t i) const { return data_[checked(i)]; }
  T& back() { return data_[checked(size_ - 1)]; }
  const T& back() const { return data_[checked(size_ - 1)]; }

  void push_back(T value) {
    if (size_ == capacity_) [[unlikely]] {
      grow(size_t{2} * capacity_);
    }
    std::construct_at(data_ + size_++, std::move(value));
  }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(*first);
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void insert(size_t position, T value) {
    push_back(std::move(value));
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(size_t position) {
    std::move(begin() + position + 1, end(), begin() + position);
    pop_back();
  }
  void resize(size_t count, const T& value = T()) {
    while (size_ > count) pop_back();
    while (size_ < count) push_back(value);
  }
  void clear() {
    std::destroy_n(data_, size_);
    size_ = 0;
  }
  bool contains(const T& value) const { return std::find(begin(), end(), value) != end(); }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  // AddressSanitizer cannot see a stray index that stays inside the inline buffer.
  size_t checked(size_t i) const {
    assert(i < size_);
    return i;
  }
  T* inline_data() { return reinterpret_cast<T*>(buffer_); }

  [[gnu::noinline]] void grow(size_t capacity) {
    T* larger = std::allocator<T>().allocate(capacity);
    const uint32_t count = size_;
    std::uninitialized_move_n(data_, count, larger);
    reset();
    data_ = larger;
    size_ = count;
    capacity_ = static_cast<uint32_t>(capacity);
  }
  void reset() {
    clear();
    if (data_ != inline_data()) std::allocator<T>().deallocate(data_, capacity_);
    data_ = inline_data();
    capacity_ = N;
  }
  void take(SmallVector& other) {
    if (other.data_ == other.inline_data()) {
      // The second bound keeps the loop inline: a call to memcpy costs more than these few moves.
      for (size_t i = 0; i < other.size_ && i < N; ++i) {
        std::construct_at(data_ + i, std::move(other[i]));
      }
      size_ = other.size_;
      other.clear();
    } else {
      data_ = std::exchange(other.data_, other.inline_data());
      size_ = std::exchange(other.size_, 0);
      capacity_ = std::exchange(other.capacity_, N);
    }
  }

  T* data_ = inline_data();
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
  alignas(T) std::byte buffer_[N * sizeof(T)];
};

}  // namespace sporeling
