#include "sporeling/ops/booleans.h"

#include <cstring>

#include "sporeling/ops/copy.h"
#include "sporeling/ops/view.h"

namespace sporeling::detail {
namespace {

std::span<uint8_t> bytes_of(const Tensor& x) {
  return {reinterpret_cast<uint8_t*>(x.data()), static_cast<size_t>(x.extent())};
}

bool is_plain(std::span<const uint8_t> bytes) {
  uint64_t bits = 0;
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    bits |= word;
  }
  for (const uint8_t byte : bytes) bits |= byte;
  return (bits & ~uint64_t{0x0101010101010101}) == 0;
}

}  // namespace

bool has_stray_bytes(const Tensor& x) {
  if (x.dtype() != DType::Bool || !x.storage().is_exposed() || x.numel() == 0) return false;
  // Elements that lie far apart cost less to copy than all that is between them costs to read.
  constexpr int64_t kWidestGap = 64;
  return x.extent() / kWidestGap > x.numel() || !is_plain(bytes_of(x));
}

Tensor plain_booleans(const Tensor& x) {
  if (!has_stray_bytes(x)) return x;
  return cast(reinterpreted(x, DType::UInt8), DType::Bool);
}

void make_booleans_plain(const Tensor& x) {
  if (x.dtype() != DType::Bool || x.numel() == 0 || is_plain(bytes_of(x))) return;
  for (uint8_t& byte : bytes_of(x)) byte = byte != 0 ? 1 : 0;
}

}  // namespace sporeling::detail
