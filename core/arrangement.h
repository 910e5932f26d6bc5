#pragma once

#include "sporeling/core/tensor.h"

// A device may nest the axes of a result in any order, but to the program every result is
// row-major. Whether a reshape is a view, and what `strides` says, go by that *visible* layout.
namespace sporeling::detail {

/// The order of a storage that is not row-major, and the tensors that see it as if it were.
struct Arrangement {
  Shape shape;
  Dims strides;
  DType dtype;
  /// Guards the list. Not the storage's own, under which tensors come and go.
  SpinLock lock;
  /// A list through `next_arranged`.
  TensorImpl* tensors = nullptr;
  /// The same elements row-major, once a view needs them so. It stands in until the first write to
  /// either storage, when all the tensors move there.
  Ref<Storage> twin;

  ~Arrangement() {
    if (twin) twin->twin_of = nullptr;
  }
};

/// Makes the program see `x` as row-major. It must be dense, and the only tensor on its storage.
void hide_layout(const Tensor& x);
inline bool has_hidden_layout(const Tensor& x) { return x.impl()->link_to_arranged != nullptr; }
/// Makes `view` see its storage as `source` does. It must be a view in the visible layout too.
void share_arrangement(const Tensor& source, const Tensor& view);
/// Takes a tensor off its storage's list, if it is on that.
void leave_arrangement(TensorImpl& impl);

/// `x` with its visible strides and offset, for questions about them. Its values mean nothing.
Tensor visible_layout(const Tensor& x);
/// Moves a tensor, under all its handles, to the storage and layout of `place`.
void relocate(TensorImpl& impl, const Tensor& place);

/// Whether the storage has a twin or is one, so that `merge_twins` must come before a write.
inline bool is_twinned(const Storage& storage) {
  return storage.twin_of != nullptr || (storage.arrangement && storage.arrangement->twin);
}
/// Moves the tensors of an arranged storage to its twin.
void merge_twins(Storage& arranged);

}  // namespace sporeling::detail
