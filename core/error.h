#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sporeling {

/// The base of every error that Sporeling throws. Python sees it as RuntimeError, and each
/// subclass as the exception of the same name.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct ValueError : Error {
  using Error::Error;
};
struct TypeError : Error {
  using Error::Error;
};
struct IndexError : Error {
  using Error::Error;
};
struct MemoryError : Error {
  using Error::Error;
};

// How values read in a message. Other types add overloads beside their definitions.
inline std::string to_text(std::string_view text) { return std::string(text); }
std::string to_text(double value);
template <std::integral T>
std::string to_text(T value) {
  return std::to_string(value);
}

template <class... Parts>
std::string join_text(const Parts&... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  return text;
}

/// Throws `E` with the message "For '<op>', <parts>.": the rule, then what arrived.
template <class E, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view op, const Parts&... parts) {
  throw E(join_text("For '", op, "', ", parts..., "."));
}

}  // namespace sporeling
