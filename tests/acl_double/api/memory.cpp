// AscendCL: allocation and copies.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/machine.h"

namespace acl_double {
namespace {

constexpr size_t kAlignment = 64;

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

Access range(const void* pointer, size_t size, bool writes) {
  return {address_of(pointer), address_of(pointer) + size, writes};
}

int64_t& used_bytes() { return machine().devices.at(current_context().device).used_bytes; }

size_t free_bytes() { return std::max<int64_t>(machine().settings.capacity - used_bytes(), 0); }

void* add_block(size_t size, bool pinned) {
  Block block;
  block.pinned = pinned;
  block.device = current_context().device;
  block.size = size;
  block.buffer.assign(size + kAlignment, kPoison);
  block.bytes = block.buffer.data() + (kAlignment - address_of(block.buffer.data()) % kAlignment);
  const uintptr_t address = pinned ? address_of(block.bytes) : reserve_addresses(size);
  block.address = address;
  machine().blocks[address] = std::move(block);
  return std::bit_cast<void*>(address);
}

void allocate(void*& pointer, size_t size, size_t reserved, int policy) {
  require(size > 0, Rule::kAllocation, kInvalidParam, "the size is 0");
  require(policy >= 0 && policy <= 5, Rule::kAllocation, kInvalidParam,
          "the policy must be a single aclrtMemMallocPolicy");
  require(std::max(size, reserved) <= free_bytes(), Rule::kNone, kOutOfMemory,
          "out of device memory");
  pointer = add_block(reserved, false);
  used_bytes() += static_cast<int64_t>(reserved);
}

void release(const void* pointer, bool pinned) {
  const auto found = machine().blocks.find(address_of(pointer));
  require(found != machine().blocks.end(), Rule::kAllocation, kInvalidParam,
          "the pointer is not the start of a live allocation");
  const Block& block = found->second;
  require(block.pinned == pinned, Rule::kAllocation, kInvalidParam,
          "the pointer came from the other allocator");
  require(pinned || block.device == current_context().device, Rule::kContext, kRuntimeParamInvalid,
          "the memory belongs to another device");
  require_unused(range(pointer, block.size, true));
  if (!pinned) used_bytes() -= static_cast<int64_t>(block.size);
  machine().blocks.erase(found);
}

// The host-readable bytes behind one end of a copy.
std::byte* resolve(const void* pointer, size_t size, bool asynchronous) {
  const uintptr_t address = address_of(pointer);
  require(pointer != nullptr, Rule::kCopy, kInvalidParam, "a pointer is NULL");
  require(size > 0, Rule::kCopy, kInvalidParam, "the count is 0");
  if (is_device_address(address)) return device_bytes(address, size, Rule::kCopy);
  const Block* pinned = find_block(address);
  require(pinned != nullptr || !asynchronous, Rule::kCopy, kRuntimeParamInvalid,
          "asynchronous work needs pinned host memory");
  require(pinned == nullptr || size <= pinned->size - (address - pinned->address), Rule::kCopy,
          kRuntimeParamInvalid, "the range ends outside the allocation");
  return std::bit_cast<std::byte*>(address);
}

Task copy_task(void* target, size_t room, const void* source, size_t size, CopyKind kind,
               bool asynchronous) {
  const bool from_device = is_device_address(address_of(source));
  const bool to_device = is_device_address(address_of(target));
  const auto actual = static_cast<CopyKind>((from_device ? 2 : 0) + (to_device ? 1 : 0));
  require(kind == actual, Rule::kCopy, kInvalidParam, "the kind does not match the addresses");
  require(size <= room, Rule::kCopy, kInvalidParam, "the count exceeds destMax");
  if (asynchronous) {
    require(kind != CopyKind::kHostToHost, Rule::kCopy, kNotSupported,
            "a host to host copy cannot be asynchronous");
  }
  std::byte* to = resolve(target, size, asynchronous);
  const std::byte* from = resolve(source, size, asynchronous);
  require(!asynchronous || (address_of(target) | address_of(source)) % kAlignment == 0, Rule::kCopy,
          kAddressUnaligned, "an asynchronous copy needs 64-byte aligned addresses");
  const Access written = range(target, size, true);
  const Access read = range(source, size, false);
  require(!written.overlaps(read), Rule::kCopy, kInvalidParam, "the two ranges overlap");
  return {"aclrtMemcpyAsync", {written, read}, [=] { std::memcpy(to, from, size); }};
}

void run_at_once(const Task& task) {
  for (const Access& access : task.accesses) require_unused(access);
  task.run();
}

}  // namespace

extern "C" {

int aclrtMallocAlign32(void** pointer, size_t size, int policy) {
  return call(__func__, Needs::kContext,
              [&] { allocate(result(pointer), size, padded_size(size) - 32, policy); });
}

int aclrtFree(void* pointer) {
  return call(__func__, Needs::kContext, [&] { release(pointer, false); });
}

int aclrtMallocHost(void** pointer, size_t size) {
  return call(__func__, Needs::kContext, [&] {
    require(size > 0, Rule::kAllocation, kInvalidParam, "the size is 0");
    require(size < size_t{1} << 36, Rule::kNone, kOutOfMemory, "out of pinned memory");
    void*& allocated = result(pointer);
    allocated = add_block(size, true);
  });
}

int aclrtFreeHost(void* pointer) {
  return call(__func__, Needs::kContext, [&] { release(pointer, true); });
}

int aclrtMemcpy(void* target, size_t room, const void* source, size_t size, CopyKind kind) {
  return call(__func__, Needs::kContext,
              [&] { run_at_once(copy_task(target, room, source, size, kind, false)); });
}

int aclrtMemcpyAsync(void* target, size_t room, const void* source, size_t size, CopyKind kind,
                     Handle stream) {
  return call(__func__, Needs::kContext, [&] {
    Stream& queue = find_stream(stream);
    enqueue(queue, copy_task(target, room, source, size, kind, true));
  });
}

}  // extern "C"
}  // namespace acl_double
