#include "sporeling/core/arrangement.h"

#include <mutex>

namespace sporeling::detail {
namespace {

void enlist(TensorImpl& impl) {
  const std::scoped_lock lock(impl.storage->arrangement->lock);
  TensorImpl*& first = impl.storage->arrangement->tensors;
  impl.link_to_arranged = &first;
  impl.next_arranged = std::exchange(first, &impl);
  if (impl.next_arranged != nullptr) impl.next_arranged->link_to_arranged = &impl.next_arranged;
}

Tensor visible_layout(const TensorImpl& impl, Ref<Storage> storage) {
  const Arrangement& actual = *impl.storage->arrangement;
  const Dims order = memory_order(actual.strides);
  const Dims row_major = contiguous_strides(actual.shape);
  const int64_t size = item_size(impl.dtype);
  const int64_t unit = item_size(actual.dtype);
  // A distance in memory is so many steps along each axis, and views keep that true of strides.
  const auto visible = [&](int64_t elements) {
    int64_t rest = elements * size;
    int64_t bytes = 0;
    for (const int64_t axis : order) {
      if (actual.shape[axis] == 1) continue;
      bytes += rest / (actual.strides[axis] * unit) * row_major[axis] * unit;
      rest %= actual.strides[axis] * unit;
    }
    return (bytes + rest) / size;
  };
  Dims strides = impl.strides;
  for (int64_t& stride : strides) stride = visible(stride);
  return Tensor::over(std::move(storage), impl.dtype)
      .alias(impl.shape, std::move(strides), visible(impl.offset));
}

}  // namespace

void hide_layout(const Tensor& x) {
  if (x.is_contiguous()) return;
  x.storage().arrangement = std::make_unique<Arrangement>(x.shape(), x.strides(), x.dtype());
  enlist(*x.impl());
}

void share_arrangement(const Tensor& source, const Tensor& view) {
  if (has_hidden_layout(source)) enlist(*view.impl());
}

void leave_arrangement(TensorImpl& impl) {
  if (!impl.storage->arrangement) return;
  const std::scoped_lock lock(impl.storage->arrangement->lock);
  if (impl.link_to_arranged == nullptr) return;
  *impl.link_to_arranged = impl.next_arranged;
  if (impl.next_arranged != nullptr) impl.next_arranged->link_to_arranged = impl.link_to_arranged;
  impl.link_to_arranged = nullptr;
}

Tensor visible_layout(const Tensor& x) {
  return has_hidden_layout(x) ? visible_layout(*x.impl(), x.impl()->storage) : x;
}

void relocate(TensorImpl& impl, const Tensor& place) {
  leave_arrangement(impl);
  impl.storage = place.impl()->storage;
  impl.strides = place.strides();
  impl.offset = place.offset();
  impl.contiguous = place.is_contiguous();
}

void merge_twins(Storage& arranged) {
  const Ref<Storage> kept = Ref<Storage>::share(&arranged);
  const Ref<Storage> twin = std::move(arranged.arrangement->twin);
  twin->twin_of = nullptr;
  while (TensorImpl* impl = arranged.arrangement->tensors) {
    relocate(*impl, visible_layout(*impl, twin));
  }
}

}  // namespace sporeling::detail
