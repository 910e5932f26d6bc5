#pragma once

namespace sporeling::cpu {

/// Whether AddressSanitizer watches this build. It needs each buffer in a block of its exact size.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

}  // namespace sporeling::cpu
