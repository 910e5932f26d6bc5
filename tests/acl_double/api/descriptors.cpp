// libnnopbase: descriptors.
#include <algorithm>
#include <utility>

#include "core/checks.h"
#include "core/machine.h"

namespace acl_double {
namespace {

using Kind = Descriptor::Kind;

void require_layout(bool condition, const char* message) {
  require(condition, Rule::kLayout, kOperatorParamInvalid, message);
}

template <class T>
Dims copy_array(const T* values, uint64_t size) {
  require(values != nullptr || size == 0, Rule::kArguments, kOperatorNullPointer,
          "an array is NULL");
  return Dims(values, values + size);
}

bool format_fits(Format format, int64_t rank) {
  if (format == Format::kNd || format == format_of_rank(rank)) return true;
  if (format == Format::kNhwc || format == Format::kHwcn) return rank == 4;
  return (format == Format::kNc && rank == 2) || (format == Format::kNdhwc && rank == 5);
}

void check_view(const View& view, const Dims& storage_dims) {
  for (const Dims& numbers : {view.shape, view.strides, storage_dims, Dims{view.offset}}) {
    require_layout(std::ranges::all_of(numbers, [](int64_t number) { return number >= 0; }),
                   "a dim, stride or offset is negative");
  }
  require_layout(item_size(view.dtype) > 0, "unknown dtype");
  require_layout(format_fits(view.format, view.rank()), "the format does not match the rank");
  if (view.size() == 0) return;
  require_layout(view.extent() <= product(storage_dims), "the view ends outside the storage dims");
}

Handle create(const char* function, Kind kind, FunctionRef<void(Descriptor&)> fill) {
  Handle handle = nullptr;
  call(function, Needs::kInit, [&] {
    Descriptor descriptor;
    descriptor.kind = kind;
    fill(descriptor);
    handle = new_handle();
    machine().descriptors[handle] = std::move(descriptor);
  });
  return handle;
}

int destroy(const char* function, Kind kind, Handle handle) {
  return call(function, Needs::kInit, [&] {
    if (handle == nullptr) return;
    const Descriptor& descriptor = find_descriptor(handle, kind);
    require(!descriptor.listed, Rule::kOwnership, kOperatorParamInvalid,
            "the tensor belongs to a list, which destroys it");
    int executors = descriptor.executors;
    for (const Handle member : descriptor.members) {
      executors += find_descriptor(member, Kind::kTensor).executors;
    }
    require(executors == 0, Rule::kOwnership, kOperatorParamInvalid,
            "the descriptor must live until phase two returns");
    for (const Handle member : descriptor.members) machine().descriptors.erase(member);
    machine().descriptors.erase(handle);
  });
}

}  // namespace

extern "C" {

// Creation needs no context, so the data pointer is checked in phase one, against the device.
Handle aclCreateTensor(const int64_t* dims, uint64_t rank, DType dtype, const int64_t* strides,
                       int64_t offset, Format format, const int64_t* storage_dims,
                       uint64_t storage_rank, void* data) {
  return create(__func__, Kind::kTensor, [&](Descriptor& descriptor) {
    require_layout(rank <= 8, "the rank is above 8");
    const Dims storage = copy_array(storage_dims, storage_rank);
    View& view = descriptor.view;
    view.shape = copy_array(dims, rank);
    view.strides = strides == nullptr ? contiguous_strides(view.shape) : copy_array(strides, rank);
    view.offset = offset;
    view.dtype = dtype;
    view.format = format;
    view.address = reinterpret_cast<uintptr_t>(data);
    view.storage_bytes = product(storage) * item_size(dtype);
    view.present = true;
    check_view(view, storage);
  });
}

Handle aclCreateScalar(void* value, DType dtype) {
  return create(__func__, Kind::kScalar, [&](Descriptor& descriptor) {
    require(value != nullptr && !is_device_address(reinterpret_cast<uintptr_t>(value)),
            Rule::kArguments, kOperatorNullPointer, "a scalar needs a host value");
    descriptor.scalar = {load(dtype, value), dtype};
  });
}

Handle aclCreateIntArray(const int64_t* values, uint64_t size) {
  return create(__func__, Kind::kIntArray,
                [&](Descriptor& descriptor) { descriptor.values = copy_array(values, size); });
}

Handle aclCreateBoolArray(const bool* values, uint64_t size) {
  return create(__func__, Kind::kBoolArray,
                [&](Descriptor& descriptor) { descriptor.values = copy_array(values, size); });
}

Handle aclCreateTensorList(const Handle* tensors, uint64_t size) {
  return create(__func__, Kind::kTensorList, [&](Descriptor& list) {
    expect(tensors != nullptr && size > 0, "a tensor list cannot be empty");
    list.members.assign(tensors, tensors + size);
    for (const Handle member : list.members) {
      require(!find_descriptor(member, Kind::kTensor).listed &&
                  std::ranges::count(list.members, member) == 1,
              Rule::kOwnership, kOperatorParamInvalid, "a tensor is listed twice");
    }
    for (const Handle member : list.members) find_descriptor(member, Kind::kTensor).listed = true;
  });
}

int aclDestroyTensor(Handle tensor) { return destroy(__func__, Kind::kTensor, tensor); }
int aclDestroyScalar(Handle scalar) { return destroy(__func__, Kind::kScalar, scalar); }
int aclDestroyIntArray(Handle array) { return destroy(__func__, Kind::kIntArray, array); }
int aclDestroyBoolArray(Handle array) { return destroy(__func__, Kind::kBoolArray, array); }
int aclDestroyTensorList(Handle list) { return destroy(__func__, Kind::kTensorList, list); }

}  // extern "C"
}  // namespace acl_double
