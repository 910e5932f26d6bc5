// HCCL: the collectives. Each is checked at once, and queued on a stream.
#include <cmath>
#include <cstring>

#include "hccl/group.h"

namespace acl_double::hccl {
namespace {

using Everyones = const std::vector<std::string>&;

enum class Reduction : int { kSum = 0, kProduct = 1, kMax = 2, kMin = 3 };

// These are not the numbers of aclDataType.
DType dtype_of(int type) {
  using enum DType;
  constexpr std::array kTypes = {kI8,  kI16, kI32, kF16, kF32, kI64,
                                 kU64, kU8,  kU16, kU32, kF64, kBf16};
  require(type >= 0 && type < std::ssize(kTypes), Rule::kArguments, kParameter, "unknown type");
  return kTypes.at(type);
}

struct Buffer {
  Buffer(const void* pointer, uint64_t count, int type) : dtype(dtype_of(type)) {
    require(pointer != nullptr, Rule::kArguments, kPointer, "a buffer is NULL");
    require(count > 0, Rule::kArguments, kParameter, "a count of 0 is not known to work");
    address = reinterpret_cast<uintptr_t>(pointer);
    size = count * item_size(dtype);
    require(address % item_size(dtype) == 0, Rule::kPadding, kParameter,
            "a buffer is not aligned to its elements");
    bytes = reinterpret_cast<char*>(device_bytes(address, size, Rule::kLayout));
  }
  [[nodiscard]] Access access(bool writes) const { return {address, address + size, writes}; }

  DType dtype;
  uintptr_t address;
  size_t size;
  char* bytes;
};

template <class... Numbers>
std::string described(const char* function, Numbers... numbers) {
  return (std::string(function) + ... + (" " + std::to_string(static_cast<int64_t>(numbers))));
}

void queue(Group& group, Handle stream, const char* function, const std::string& call,
           const Buffer& sent, const Buffer& received, Group::Finish finish) {
  require(stream != nullptr, Rule::kArguments, kPointer, "the stream is NULL");
  require(!sent.access(false).overlaps(received.access(true)), Rule::kOutputs, kParameter,
          "the two buffers overlap");
  group.queue(stream, {function, {sent.access(false), received.access(true)}, {}}, call,
              {sent.bytes, sent.size}, std::move(finish));
}

// What HCCL does with an integer's overflow, or a NaN in a comparison, is not known.
Number combine(Number a, Number b, Reduction reduction, DType dtype) {
  if (reduction == Reduction::kMax || reduction == Reduction::kMin) {
    require(!std::isnan(a) && !std::isnan(b), Rule::kDeviceFault, kInternal, "compares a NaN");
    return reduction == Reduction::kMax ? std::max(a, b) : std::min(a, b);
  }
  const Number exact = reduction == Reduction::kSum ? a + b : a * b;
  require(category(dtype) == Category::kFloat || convert(exact, dtype) == exact, Rule::kDeviceFault,
          kInternal, "an integer overflows");
  return convert(exact, dtype);
}

int reduce(const char* function, bool scatter, const void* send, void* receive, uint64_t count,
           int type, Reduction reduction, Handle communicator, Handle stream) {
  return call(function, Needs::kContext, [&] {
    using enum DType;
    Group& group = find_group(communicator);
    const Buffer sent(send, scatter ? count * group.size() : count, type);
    const Buffer received(receive, count, type);
    const DType dtype = sent.dtype;
    require(reduction >= Reduction::kSum && reduction <= Reduction::kMin, Rule::kArguments,
            kParameter, "unknown reduction");
    // The header of 2024 has no int64, and no int16 for ReduceScatter.
    const bool is_narrow = dtype == kBf16 || (dtype == kI16 && !scatter);
    require(dtype == kF32 || dtype == kF16 || dtype == kI8 || dtype == kI32 ||
                (is_narrow && reduction != Reduction::kProduct),
            Rule::kArguments, kUnsupported, "this reduction does not take this type");
    const size_t first = scatter ? group.rank() * received.size : 0;
    queue(group, stream, function, described(function, count, type, reduction), sent, received,
          [=](Everyones everyones) {
            Values values(count);
            for (size_t i = 0; i < count; ++i) {
              const size_t at = first + (i * item_size(dtype));
              values[i] = load(dtype, &everyones[0][at]);
              for (size_t rank = 1; rank < everyones.size(); ++rank) {
                values[i] = combine(values[i], load(dtype, &everyones[rank][at]), reduction, dtype);
              }
            }
            View view;
            view.shape = {std::ssize(values)};
            view.strides = {1};
            view.dtype = dtype;
            view.storage = reinterpret_cast<std::byte*>(received.bytes);
            view.present = true;
            view.write(values);
          });
  });
}

// Fills `received` with an equal share of each rank's bytes, from `first` on.
Group::Finish joining(const Buffer& received, size_t first) {
  return [=](Everyones everyones) {
    const size_t share = received.size / everyones.size();
    for (size_t rank = 0; rank < everyones.size(); ++rank) {
      everyones[rank].copy(received.bytes + (rank * share), share, first);
    }
  };
}

}  // namespace

extern "C" {

int HcclAllReduce(void* send, void* receive, uint64_t count, int type, Reduction reduction,
                  Handle communicator, Handle stream) {
  return reduce(__func__, false, send, receive, count, type, reduction, communicator, stream);
}

int HcclReduceScatter(void* send, void* receive, uint64_t count, int type, Reduction reduction,
                      Handle communicator, Handle stream) {
  return reduce(__func__, true, send, receive, count, type, reduction, communicator, stream);
}

int HcclAllGather(void* send, void* receive, uint64_t count, int type, Handle communicator,
                  Handle stream) {
  const char* function = __func__;
  return call(function, Needs::kContext, [&] {
    Group& group = find_group(communicator);
    const Buffer received(receive, count * group.size(), type);
    queue(group, stream, function, described(function, count, type), {send, count, type}, received,
          joining(received, 0));
  });
}

int HcclAlltoAll(const void* send, uint64_t count, int type, const void* receive,
                 uint64_t receive_count, int receive_type, Handle communicator, Handle stream) {
  const char* function = __func__;
  return call(function, Needs::kContext, [&] {
    Group& group = find_group(communicator);
    require(count == receive_count && type == receive_type, Rule::kArguments, kParameter,
            "the two counts and the two types must be equal");
    const Buffer received(receive, count * group.size(), type);
    queue(group, stream, function, described(function, count, type),
          {send, count * group.size(), type}, received,
          joining(received, group.rank() * (received.size / group.size())));
  });
}

int HcclBroadcast(void* data, uint64_t count, int type, uint32_t root, Handle communicator,
                  Handle stream) {
  const char* function = __func__;
  return call(function, Needs::kContext, [&] {
    Group& group = find_group(communicator);
    require(root < group.size(), Rule::kArguments, kParameter, "the root is no rank");
    require(stream != nullptr, Rule::kArguments, kPointer, "the stream is NULL");
    const Buffer buffer(data, count, type);
    group.queue(stream, {function, {buffer.access(root != group.rank())}, {}},
                described(function, count, type, root), {buffer.bytes, buffer.size},
                [=](Everyones everyones) { everyones[root].copy(buffer.bytes, buffer.size); });
  });
}

}  // extern "C"
}  // namespace acl_double::hccl
