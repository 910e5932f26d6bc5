#pragma once

#include "sporeling/devices/ascend/operators.h"
#include "sporeling/devices/registration.h"
#include "sporeling/ops/basics.h"

// A kernel calls aclnn operators, or composes other ops where none has our meaning.
namespace sporeling::ascend {

using Kernels = KernelFile<DeviceKind::Ascend>;

/// A set of dtypes, a bit for each.
using DTypes = uint32_t;
constexpr DTypes only(DType dtype) { return DTypes{1} << index_of(dtype); }
constexpr bool contains(DTypes dtypes, DType dtype) { return (dtypes & only(dtype)) != 0; }

inline constexpr DTypes kBool = only(DType::Bool);
inline constexpr DTypes kFloat32 = only(DType::Float32);
inline constexpr DTypes kFloat64 = only(DType::Float64);
inline constexpr DTypes kFloats = kFloat32 | only(DType::Float16) | only(DType::BFloat16);
inline constexpr DTypes kReals = kFloats | kFloat64;
inline constexpr DTypes kWideIntegers = only(DType::Int32) | only(DType::Int64);
/// All but the unsigned integers above 8 bits, which the card can only move.
inline constexpr DTypes kComputable =
    kReals | kWideIntegers | kBool | only(DType::Int8) | only(DType::UInt8) | only(DType::Int16);
inline constexpr DTypes kMovable =
    kComputable | only(DType::UInt16) | only(DType::UInt32) | only(DType::UInt64);

/// Whether the ranks of a call are within aclnn's limits.
bool has_supported_ranks(const KernelCall& call);

/// Names the op in the errors of all that its kernel calls.
class InKernel {
 public:
  explicit InKernel(std::string_view op)
      : op_(acl::current_op, acl::current_op.empty() ? op : acl::current_op) {}

 private:
  detail::Scoped<std::string_view> op_;
};

/// Registers `run` for calls whose first input has one of `dtypes`, and that `accepts`, if given.
template <class Op, void (*run)(const Op&, KernelCall&), DTypes dtypes, auto... accepts>
void add_kernel() {
  const auto named = [](KernelCall& call) {
    const InKernel scope(call.op);
    run(*static_cast<const Op*>(call.attributes), call);
  };
  const auto supported = [](const KernelCall& call) {
    return contains(dtypes, call.inputs[0].dtype()) && has_supported_ranks(call) &&
           (accepts(*static_cast<const Op*>(call.attributes), call) && ...);
  };
  register_kernel(detail::definition<Op>, DeviceKind::Ascend, {.run = named, .accepts = supported});
}

/// Uninitialised and row-major, with the dtype and the device of `x`.
inline Tensor blank(const Tensor& x, const Shape& shape) {
  return Tensor::empty(shape, x.dtype(), x.device());
}

/// The dtype to compute in: float32 for halves, and int32 for booleans and narrower integers.
constexpr DType working_dtype(DType dtype) {
  return is_floating(dtype) ? widened(dtype) : item_size(dtype) < 4 ? DType::Int32 : dtype;
}
inline Tensor widen(const Tensor& x) { return cast(x, working_dtype(x.dtype())); }

/// Makes `result`, which no input shares, the next output, with that output's shape and dtype.
void deliver(KernelCall& call, const Tensor& result);

/// A view of each element's low bytes as `dtype`, which is no larger than that of `x`.
Tensor reinterpret(const Tensor& x, DType dtype);
/// `x` as a dtype of its size that the operators which move data accept.
Tensor movable(const Tensor& x);

/// `x` with three axes: those before `axis`, the `count` from there on, and the rest.
Tensor in_three(const Tensor& x, int64_t axis, size_t count = 1);

/// 0, 1, 2... along `axis`, shaped to broadcast against `x`.
Tensor positions_along(const Tensor& x, int64_t axis, DType dtype = DType::Int64);

// These three take positions that are known to be in range. The first two take a vector.
Tensor take_slices(const Tensor& x, int64_t axis, const Tensor& positions);
/// The sums of the slices of `updates` that name each position, along an axis of `size`.
Tensor sum_slices(const Tensor& updates, int64_t axis, const Tensor& positions, int64_t size);
Tensor take_elements(const Tensor& x, int64_t axis, const Tensor& positions);

/// Row-major positions in a tensor of `shape`, for the elements that `positions` picks along
/// `axis`.
Tensor flat_positions(const Shape& shape, int64_t axis, const Tensor& positions);

/// The positions that put `keys` in a stable order along `axis`. No key is NaN or -0. Floats are
/// sorted by the card's AI Core, and integers by its much slower AI CPU.
Tensor order_by(const Tensor& keys, int64_t axis);

}  // namespace sporeling::ascend
