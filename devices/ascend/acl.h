#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

// The part of AscendCL that the backend uses, found at run time.
namespace sporeling::ascend::acl {

using Status = int32_t;
inline constexpr Status kSuccess = 0;
inline constexpr Status kRepeatInitialize = 100002;
inline constexpr Status kStubLibrary = 100039;
inline constexpr Status kBadAlloc = 200000;
inline constexpr Status kOutOfMemory = 207001;

/// Whether an operator has turned down its arguments, or found no tiling or no kernel for them.
constexpr bool is_refusal(Status status) {
  return status == 161001 || status == 161002 || status == 561002 || status == 561003 ||
         status == 561103;
}

using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
struct Tensor;
struct Scalar;
struct IntArray;
struct BoolArray;
struct TensorList;
struct Executor;

enum class DataType : int {};
enum class Format : int { Nchw = 0, Nd = 2, Ncdhw = 30, Ncl = 47 };
enum class CopyKind : int { HostToDevice = 1, DeviceToHost = 2 };
enum class PagePolicy : int { HugeFirst = 0 };
enum class EventStatus : int { NotReady = 0, Complete = 1 };
enum class OverflowMode : int { InfNan = 1 };
enum class Option : int { Deterministic = 0 };
inline constexpr uint32_t kEventTracksProgress = 0x2;

/// Opens CANN's libraries, or throws an Error that says where it looked.
void load();

/// A function of those libraries, looked up on first use so that a missing one fails alone.
class Symbol {
 public:
  constexpr explicit Symbol(const char* name, const char* suffix = "")
      : name_(name), suffix_(suffix) {}
  std::string name() const { return std::string(name_) + suffix_; }
  bool exists() const { return find() != nullptr; }
  void* address() const;

 private:
  void* find() const;

  const char* name_;
  const char* suffix_;
  mutable std::atomic<void*> address_ = nullptr;
};

/// The outermost op whose kernel this thread is in, for errors to name.
extern constinit thread_local std::string_view current_op;

/// Takes ACL's text for the last failure on this thread.
std::string take_message();
/// Throws an Error with the op, the function, the code and ACL's text, unless `status` is success.
void check(const Symbol& function, Status status);

template <class Signature>
struct Function;

template <class Result, class... Parameters>
struct Function<Result(Parameters...)> : Symbol {
  using Symbol::Symbol;
  Result operator()(Parameters... arguments) const {
    return reinterpret_cast<Result (*)(Parameters...)>(address())(arguments...);
  }
  void checked(Parameters... arguments) const { check(*this, (*this)(arguments...)); }
};

inline Function<Status(const char*)> init("aclInit");
inline Function<Status()> finalize("aclFinalize");
inline Function<const char*()> recent_message("aclGetRecentErrMsg");

inline Function<Status(uint32_t*)> get_device_count("aclrtGetDeviceCount");
inline Function<const char*()> get_chip_name("aclrtGetSocName");
inline Function<Status(int32_t)> set_device("aclrtSetDevice");
inline Function<Status(int32_t)> reset_device("aclrtResetDevice");
inline Function<Status(OverflowMode)> set_overflow_mode("aclrtSetDeviceSatMode");
inline Function<Status(Context*)> get_context("aclrtGetCurrentContext");
inline Function<Status(Context)> set_context("aclrtSetCurrentContext");
inline Function<Status(Option, int64_t)> set_option("aclrtCtxSetSysParamOpt");

inline Function<Status(Stream*)> create_stream("aclrtCreateStream");
inline Function<Status(Stream)> destroy_stream("aclrtDestroyStream");
inline Function<Status(Stream)> synchronize_stream("aclrtSynchronizeStream");

inline Function<Status(Event*, uint32_t)> create_event("aclrtCreateEventExWithFlag");
inline Function<Status(Event)> destroy_event("aclrtDestroyEvent");
inline Function<Status(Event, Stream)> record_event("aclrtRecordEvent");
inline Function<Status(Event, EventStatus*)> query_event("aclrtQueryEventStatus");

inline Function<Status(void**, size_t, PagePolicy)> allocate_unpadded("aclrtMallocAlign32");
inline Function<Status(void*)> free_device("aclrtFree");
inline Function<Status(void**, size_t)> allocate_pinned("aclrtMallocHost");
inline Function<Status(void*)> free_pinned("aclrtFreeHost");
inline Function<Status(void*, size_t, const void*, size_t, CopyKind)> copy("aclrtMemcpy");
inline Function<Status(void*, size_t, const void*, size_t, CopyKind, Stream)> copy_async(
    "aclrtMemcpyAsync");

inline Function<Tensor*(const int64_t*, uint64_t, DataType, const int64_t*, int64_t, Format,
                        const int64_t*, uint64_t, void*)>
    create_tensor("aclCreateTensor");
inline Function<Scalar*(void*, DataType)> create_scalar("aclCreateScalar");
inline Function<IntArray*(const int64_t*, uint64_t)> create_ints("aclCreateIntArray");
inline Function<BoolArray*(const bool*, uint64_t)> create_flags("aclCreateBoolArray");
inline Function<TensorList*(const Tensor* const*, uint64_t)> create_list("aclCreateTensorList");
inline Function<Status(const Tensor*)> destroy_tensor("aclDestroyTensor");
inline Function<Status(const Scalar*)> destroy_scalar("aclDestroyScalar");
inline Function<Status(const IntArray*)> destroy_ints("aclDestroyIntArray");
inline Function<Status(const BoolArray*)> destroy_flags("aclDestroyBoolArray");
inline Function<Status(const TensorList*)> destroy_list("aclDestroyTensorList");

}  // namespace sporeling::ascend::acl
