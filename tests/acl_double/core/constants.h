// CANN's constants, written apart from the backend's so that the two cannot share a mistake.
#pragma once

namespace acl_double {

// Functions return a plain int, since an injected failure may carry any code.
inline constexpr int kSuccess = 0;
inline constexpr int kInvalidParam = 100000;
inline constexpr int kUninitialized = 100001;
inline constexpr int kRepeatInitialize = 100002;
inline constexpr int kRepeatFinalize = 100037;
inline constexpr int kRuntimeParamInvalid = 107000;
inline constexpr int kInvalidDevice = 107001;
inline constexpr int kContextNull = 107002;
inline constexpr int kStreamContext = 107003;
inline constexpr int kAddressUnaligned = 107008;
inline constexpr int kOperatorNullPointer = 161001;
inline constexpr int kOperatorParamInvalid = 161002;
inline constexpr int kNotSupported = 207000;
inline constexpr int kOutOfMemory = 207001;
inline constexpr int kInternalError = 500000;
inline constexpr int kCoreException = 507015;

enum class DType : int {
  kF32 = 0,
  kF16 = 1,
  kI8 = 2,
  kI32 = 3,
  kU8 = 4,
  kI16 = 6,
  kU16 = 7,
  kU32 = 8,
  kI64 = 9,
  kU64 = 10,
  kF64 = 11,
  kBool = 12,
  kComplex64 = 16,
  kComplex128 = 17,
  kBf16 = 27,
};

enum class Format : int {
  kNchw = 0,
  kNhwc = 1,
  kNd = 2,
  kHwcn = 16,
  kNdhwc = 27,
  kNcdhw = 30,
  kNc = 35,
  kNcl = 47,
};

enum class CopyKind : int {
  kHostToHost = 0,
  kHostToDevice = 1,
  kDeviceToHost = 2,
  kDeviceToDevice = 3,
  kDefault = 4,
};

inline constexpr unsigned kEventSync = 0x1;
inline constexpr unsigned kEventProgress = 0x2;
inline constexpr unsigned kEventTimeline = 0x8;

}  // namespace acl_double
