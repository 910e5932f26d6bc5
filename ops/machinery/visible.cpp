#include "sporeling/ops/visible.h"

#include "sporeling/ops/copy.h"

namespace sporeling::detail {
namespace {

struct Packed {
  static constexpr std::string_view kName = "Packed";
  static constexpr OpKind kKind = OpKind::View;
  static Tensors run(TensorSpan inputs) { return {visibly_packed(inputs[0])}; }
};

struct SparingAlias {
  static constexpr std::string_view kName = "SparingAlias";
  static constexpr OpKind kKind = OpKind::View;
  static Tensors run(TensorSpan inputs) { return {sparing_alias(inputs[0])}; }
};

/// (target, the sparing alias that it is or views).
struct SpareSource {
  static constexpr std::string_view kName = "SpareSource";
  static constexpr OpKind kKind = OpKind::Memory;
  static Tensors run(TensorSpan inputs) {
    spare_source(inputs[0]);
    return {};
  }
};

Tensor passing_gradient(const Tensor& x, Tensor alias) {
  return record("Identity", x, std::move(alias), [](Backward& b) { return Tensors{b.grad()}; });
}

Ref<Storage> twin_of(Storage& storage) {
  Arrangement& actual = *storage.arrangement;
  if (const std::scoped_lock lock(storage.lock); actual.twin) return actual.twin;
  const Tensor whole = Tensor::over(Ref<Storage>::share(&storage), actual.dtype);
  const NoGrad unrecorded;
  const Tensor copy = row_major_copy(whole.alias(actual.shape, actual.strides, 0));
  const std::scoped_lock lock(storage.lock);
  if (!actual.twin) {
    actual.twin = copy.impl()->storage;
    actual.twin->twin_of = &storage;
  }
  return actual.twin;
}

}  // namespace

Tensor in_visible_layout(const Tensor& x) {
  if (!has_hidden_layout(x)) return x;
  const Tensor layout = visible_layout(x);
  Tensor view = Tensor::over(twin_of(x.storage()), x.dtype())
                    .alias(x.shape(), layout.strides(), layout.offset());
  view.impl()->base = x.root();
  return passing_gradient(x, std::move(view));
}

Tensor visibly_packed(const Tensor& x) {
  if (is_interpreted()) return compute(Packed{}, {x});
  return visible_layout(x).is_contiguous() ? in_visible_layout(x) : row_major_copy(x);
}

void settle(const Tensor& target) {
  if (!is_twinned(target.storage())) [[likely]] {
    return;
  }
  // A kernel on another thread may be reading the tensors that are to move.
  const KernelsHeld held;
  Storage& storage = target.storage();
  if (!is_twinned(storage)) return;
  Storage& arranged = storage.twin_of != nullptr ? *storage.twin_of : storage;
  const Tensor whole = Tensor::over(Ref<Storage>::share(&arranged), arranged.arrangement->dtype);
  Snapshot::prepare_write(whole, unseen_clone);
  merge_twins(arranged);
}

Tensor sparing_alias(const Tensor& x) {
  if (is_interpreted()) return compute(SparingAlias{}, {x});
  Tensor alias = x.alias();
  alias.impl()->base = x.root();
  alias.impl()->spares_source = true;
  return passing_gradient(x, std::move(alias));
}

void spare_source(const Tensor& target) {
  const Tensor root(target.root());
  if (!root.impl()->spares_source) return;
  if (is_interpreted()) {
    apply(SpareSource{}, {target, root});
    return;
  }
  // Its history catches up with its source's, while they are still one.
  autograd::is_tracked(root);
  const NoGrad unrecorded;
  in_visible_layout(root);
  // What a tape has saved may be these very handles.
  prepare_write(root);
  const int64_t start = root.offset() * item_size(root.dtype());
  const Tensor copy = clone(root.alias({root.extent()}, {1}, root.offset()));
  for (const Tensor& x : {target, root}) {
    if (&x.storage() == &copy.storage()) continue;
    const int64_t offset = x.offset() - (start / item_size(x.dtype()));
    relocate(*x.impl(), copy.alias(x.shape(), x.strides(), offset, x.dtype()));
  }
  root.impl()->spares_source = false;
  root.impl()->base = {};
}

}  // namespace sporeling::detail
