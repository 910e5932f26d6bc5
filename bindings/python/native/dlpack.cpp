// Memory to and from other libraries, through DLPack capsules.

#include <dlpack/dlpack.h>

#include "bind.h"
#include "sporeling/ops/copy.h"
#include "sporeling/ops/loan.h"

namespace sporeling::python {
namespace {

template <class Managed>
constexpr bool kVersioned = std::same_as<Managed, DLManagedTensorVersioned>;
/// A consumer renames the capsule, and so takes over the duty to call the deleter.
template <class Managed>
constexpr const char* kFresh = kVersioned<Managed> ? "dltensor_versioned" : "dltensor";
template <class Managed>
constexpr const char* kUsed = kVersioned<Managed> ? "used_dltensor_versioned" : "used_dltensor";

DLDataType describe(DType dtype) {
  // In the order of DType.
  static constexpr std::array<uint8_t, kDTypeCount> kCodes = {
      kDLBool, kDLInt,   kDLInt,    kDLInt,   kDLInt,   kDLUInt,    kDLUInt,   kDLUInt,
      kDLUInt, kDLFloat, kDLBfloat, kDLFloat, kDLFloat, kDLComplex, kDLComplex};
  return {kCodes[index_of(dtype)], static_cast<uint8_t>(8 * item_size(dtype)), 1};
}

DType dtype_of(DLDataType type) {
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const DLDataType ours = describe(static_cast<DType>(i));
    if (type.code == ours.code && type.bits == ours.bits && type.lanes == 1) {
      return static_cast<DType>(i);
    }
  }
  fail<TypeError>("from_dlpack", "the elements must be booleans or numbers, but got type code ",
                  int{type.code}, " with ", int{type.bits}, " bits");
}

template <class Managed>
struct ManagedLoan : detail::Loan {
  using Loan::Loan;
  Managed managed;
};

template <class Managed>
void end_export(Managed* managed) {
  delete static_cast<ManagedLoan<Managed>*>(managed->manager_ctx);
}

template <class Managed>
Object export_as(const Tensor& x, bool copied) {
  auto held = std::make_unique<ManagedLoan<Managed>>(x);
  Managed& managed = held->managed;
  managed.dl_tensor = {.data = held->tensor().data(),
                       .device = {kDLCPU, 0},
                       .ndim = static_cast<int32_t>(x.rank()),
                       .dtype = describe(x.dtype()),
                       .shape = const_cast<int64_t*>(held->tensor().shape().data()),
                       .strides = const_cast<int64_t*>(held->tensor().strides().data())};
  managed.deleter = end_export<Managed>;
  if constexpr (kVersioned<Managed>) {
    managed.version = {DLPACK_MAJOR_VERSION, 0};
    managed.flags = copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0;
  }
  Object capsule(PyCapsule_New(&managed, kFresh<Managed>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kFresh<Managed>) == 0) return;
    end_export(static_cast<Managed*>(PyCapsule_GetPointer(self, kFresh<Managed>)));
  }));
  managed.manager_ctx = held.release();
  return capsule;
}

Object to_dlpack(const Tensor& x, bool versioned, bool copied) {
  if (!x.device().is_cpu()) {
    fail<ValueError>("to_dlpack", "the tensor must be on the CPU, but got ", x.device().name());
  }
  return versioned ? export_as<DLManagedTensorVersioned>(x, copied)
                   : export_as<DLManagedTensor>(x, copied);
}

/// Shares the memory, unless it runs backwards.
Tensor view_of(const DLTensor& source, std::shared_ptr<void> owner) {
  if (source.device.device_type != kDLCPU) {
    fail<ValueError>("from_dlpack", "the memory must be the CPU's, but got device type ",
                     int{source.device.device_type});
  }
  const DType dtype = dtype_of(source.dtype);
  const Shape shape(source.shape, source.shape + source.ndim);
  if (element_count("from_dlpack", shape) == 0) return Tensor::empty(shape, dtype, cpu_device());
  Dims strides = source.strides != nullptr ? Dims(source.strides, source.strides + source.ndim)
                                           : contiguous_strides(shape);
  std::byte* lowest = static_cast<std::byte*>(source.data) + source.byte_offset;
  if (reinterpret_cast<uintptr_t>(lowest) % item_size(part_type(dtype)) != 0) {
    fail<ValueError>("from_dlpack", "the elements must be aligned to their size. Copy them first");
  }
  Dims reversed;
  for (int32_t axis = 0; axis < source.ndim; ++axis) {
    if (strides[axis] >= 0) continue;
    lowest += (shape[axis] - 1) * strides[axis] * item_size(dtype);
    strides[axis] = -strides[axis];
    reversed.push_back(axis);
  }
  const Tensor shared = Tensor::borrow(lowest, shape, std::move(strides), dtype, std::move(owner));
  return reversed.empty() ? shared : flip(shared, reversed);
}

template <class Managed>
Tensor import_as(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFresh<Managed>));
  PyCapsule_SetName(capsule, kUsed<Managed>);
  const std::shared_ptr<Managed> owner(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
  if constexpr (kVersioned<Managed>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      fail<ValueError>("from_dlpack", "the major version must be ", DLPACK_MAJOR_VERSION,
                       ", but got ", managed->version.major);
    }
    if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
      return clone(view_of(managed->dl_tensor, owner));
    }
  }
  return view_of(managed->dl_tensor, owner);
}

Tensor from_dlpack(PyObject* capsule) {
  const Autocast as_given(std::nullopt);
  if (PyCapsule_IsValid(capsule, kFresh<DLManagedTensorVersioned>) != 0) {
    return import_as<DLManagedTensorVersioned>(capsule);
  }
  if (PyCapsule_IsValid(capsule, kFresh<DLManagedTensor>) == 0) {
    Argument{"from_dlpack", "dlpack"}.reject("an array, or a capsule not yet used", capsule);
  }
  return import_as<DLManagedTensor>(capsule);
}

}  // namespace

void bind_dlpack(PyObject* module) {
  def<to_dlpack>(module, "to_dlpack", "tensor, versioned, copied");
  def<from_dlpack>(module, "from_dlpack", "dlpack");
}

}  // namespace sporeling::python
