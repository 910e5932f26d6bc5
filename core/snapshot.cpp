#include "sporeling/core/snapshot.h"

namespace sporeling::detail {

void Snapshot::take(Tensor value) {
  value_ = std::move(value);
  if (value_.is_literal()) return;
  source_ = value_.impl()->storage;
  const std::scoped_lock lock(source_->lock);
  link_to_this_ = &source_->snapshots;
  next_ = std::exchange(source_->snapshots, this);
  if (next_ != nullptr) next_->link_to_this_ = &next_;
}

Tensor Snapshot::value() const {
  if (!source_) return value_;
  const std::scoped_lock lock(source_->lock);
  return value_;
}

void Snapshot::unlink() {
  *link_to_this_ = next_;
  if (next_ != nullptr) next_->link_to_this_ = link_to_this_;
  link_to_this_ = nullptr;
}

void Snapshot::release() {
  if (source_) {
    const std::scoped_lock lock(source_->lock);
    if (link_to_this_ != nullptr) unlink();
  }
  source_ = {};
  value_ = {};
}

void Snapshot::prepare_write(const Tensor& target, Tensor (*clone)(const Tensor&)) {
  Storage& storage = target.storage();
  const std::scoped_lock lock(storage.lock);
  ++storage.version;
  if (storage.snapshots == nullptr) return;

  // A weight that was saved at every time step is copied once, not once per snapshot.
  const auto capacity = static_cast<int64_t>(storage.bytes);
  int64_t wanted = 0;
  for (const Snapshot* s = storage.snapshots; s != nullptr && wanted <= capacity; s = s->next_) {
    wanted += s->value_.nbytes();
  }
  const DType part = part_type(target.dtype());
  const Tensor whole = wanted > capacity
                           ? clone(target.alias({capacity / item_size(part)}, {1}, 0, part))
                           : Tensor();

  while (Snapshot* s = storage.snapshots) {
    const Tensor& old = s->value_;
    s->value_ = whole.defined() ? whole.alias(old.shape(), old.strides(), old.offset(), old.dtype())
                                : clone(old);
    s->unlink();
  }
}

void Snapshot::move_singly(Storage& storage, Tensor (*clone)(const Tensor&)) {
  std::unique_lock lock(storage.lock);
  while (storage.snapshots != nullptr) {
    const Tensor old = storage.snapshots->value_;
    lock.unlock();
    const Tensor copy = clone(old);
    lock.lock();
    for (Snapshot* s = storage.snapshots; s != nullptr; s = s->next_) {
      if (!s->value_.is_same(old)) continue;
      s->value_ = copy;
      s->unlink();
    }
  }
}

}  // namespace sporeling::detail
